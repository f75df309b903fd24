"""Whole runs of this checkout and of an earlier commit, which take turns.

Both use this environment's libraries, with compiled bytecode and kernels, in fresh warehouses.
"""

import argparse
import compileall
import io
import subprocess
import sys
import tarfile
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

import duckdb

from bdl_assets.nets.cores import usable_cores
from benchmarks.tables import Target, print_table, print_targets
from benchmarks.whole_run import timed_command

ROOT = Path(__file__).parents[1]
TINY = """name = "tiny"
replicates = 2
data = [{ orders = [3], noises = ["gaussian"], snr_db = [20] }]
grid = { widths = [6, 10], depths = [1, 2] }
"""
_WARM_UP = TINY.replace("[6, 10]", "[6, 80]")  # which compiles the sparse kernel too
_SHARE, _REPORT = "coarse, % that is not training", "million, MB of report"


def checked_out(commit: str, folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def measured(name: str, text: str, source: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, study = Path(scratch), Path(scratch, "study.toml")
        study.write_text(text)
        command = folder, "run", str(study), "--device", "cpu"
        seconds, megabytes = timed_command(*command, source=source)
        found = {f"{name}, seconds": seconds}
        if name == "tiny":
            found["tiny again, seconds"] = timed_command(*command, source=source)[0]
        if name == "coarse":
            with duckdb.connect(folder / "warehouse" / "bdl.duckdb", read_only=True) as database:
                [(training,)] = database.sql("SELECT sum(seconds) FROM fits").fetchall()
            found[_SHARE] = 100 * (1 - training / usable_cores() / seconds)
        if name == "million":
            found[_REPORT] = (folder / "warehouse/reports/million/index.html").stat().st_size / 1e6
            found["million, peak MB"] = megabytes
        return found


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.runs", description=__doc__)
    parser.add_argument("commit", help="to compare with")
    parser.add_argument("--studies", nargs="+", default=["tiny", "coarse", "million"])
    parser.add_argument("--replicates", type=int, default=100, help="of million, which has 1000")
    parser.add_argument("--turns", type=int, default=5, help="of tiny; the median counts")
    options = parser.parse_args()
    million = (ROOT / "benchmarks" / "million.toml").read_text()
    texts = {"tiny": TINY, "million": million.replace("= 1000", f"= {options.replicates}")}
    texts["coarse"] = (ROOT / "benchmarks" / "coarse.toml").read_text()
    turns: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    with tempfile.TemporaryDirectory() as scratch:
        sources = checked_out(options.commit, Path(scratch)), ROOT
        for source in sources:
            compileall.compile_dir(source / "bdl_assets", quiet=1)
            measured("warm-up", _WARM_UP, source)
        for name in options.studies:
            for _ in range(options.turns if name == "tiny" else 1):
                for side, source in enumerate(sources):
                    for what, value in measured(name, texts[name], source).items():
                        turns[what][side].append(value)
    pairs = {what: tuple(map(median, sides)) for what, sides in turns.items()}
    rows = [(what, before, now, now / before) for what, (before, now) in pairs.items()]
    print_table("bdl run", ["", options.commit, "now", "ratio"], rows)
    ratios = {"tiny, seconds": 1 / 2, "tiny again, seconds": 1 / 3, "million, seconds": 1 / 2}
    bounds = {_SHARE: 25, _REPORT: 5}
    return print_targets(
        [Target(f"{w}, ratio", r, ratios[w], at_most=True) for w, *_, r in rows if w in ratios]
        + [Target(w, now, bounds[w], at_most=True) for w, _, now, _ in rows if w in bounds]
    )


if __name__ == "__main__":
    sys.exit(main())

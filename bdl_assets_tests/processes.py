"""Real processes for tests. Each leads a group of its own, which is ended by its id."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from bdl_assets.kinds import parse_study
from bdl_assets_tests.studies import compute, rows

SCORES = "FROM scores WHERE study = 'slow' ORDER BY ALL"


def slow_study(name="slow", steps=20_000, top="replicates = 2"):
    """Eight batches that take long enough to be interrupted, and only one figure to draw."""
    return f"""name = "{name}"\n{top}\nensemble_size = 4
[[experiment]]
kind = "training_time"
data = [{{ signal = "sine", train_size = 64, validation_size = 32, test_size = 32, ood_size = 8 }}]
grid = {{ widths = [16, 20], depths = [2, 3] }}
training = {{ steps = [{steps}, {2 * steps}] }}
"""


def undisturbed(folder, **changes):
    """Writes slow.toml, and gives its scores from a warehouse of their own."""
    (folder / "slow.toml").write_text(text := slow_study(**changes))
    compute(parse_study(text), folder / "undisturbed")
    return rows(folder / "undisturbed", SCORES)


@contextmanager
def started(folder, program, *arguments, ctrl_c=signal.SIG_DFL, **environment):
    with (folder / f"{program}-{time.time_ns()}.log").open("w") as log:
        process = subprocess.Popen(
            [Path(sys.executable).with_name(program), *map(str, arguments)],
            cwd=folder,
            env=os.environ | environment,
            stdout=log,
            stderr=log,
            start_new_session=True,
            # A shell that started the tests in the background has them ignore Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, ctrl_c),
        )
    process.output = Path(log.name).read_text
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_until(condition, process, seconds=240, pause=0.005):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert process.poll() is None and time.monotonic() < deadline, process.output()
        time.sleep(pause)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def batches(folder):
    return set(folder.glob("warehouse/shards/fits/*/*/*.parquet"))

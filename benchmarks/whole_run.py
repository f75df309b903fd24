"""The time and memory of one `bdl` command, in the warehouse of a folder."""

import os
import subprocess
import sys
import time
from pathlib import Path


def timed_command(folder: Path, *arguments: str, source: Path | None = None) -> tuple[float, float]:
    """Seconds of wall time, and the peak resident memory of its largest process in MB.

    `source` is another checkout to run.
    """
    bdl, log = str(Path(sys.executable).with_name("bdl")), folder / "log"
    command = [bdl, *arguments, "--warehouse", str(folder / "warehouse")]
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    start = time.perf_counter()
    with (
        log.open("w") as file,
        subprocess.Popen(command, stdout=file, stderr=file, env=environment) as child,
    ):
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"bdl {arguments[0]} failed:\n{log.read_text()}")
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6

"""Running Dagster's code server, daemon and web server, as a deployment does."""

import json
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bdl_assets.core.errors import RunError
from bdl_assets.defs.instance import LOCATION

_STOPPING_SECONDS = 60
_Services = dict[str, subprocess.Popen[bytes]]


def serve(host: str, port: int) -> None:
    """Runs until Ctrl-C or SIGTERM. The environment names the warehouse and Dagster's home."""
    # A script's background job ignores Ctrl-C, and so would the services that it starts.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with socket.create_server((host, 0)) as free:
        code_port = free.getsockname()[1]
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        services: _Services = {}

        def start(name: str, *command: object) -> None:
            services[name] = stack.enter_context(_running([sys.executable, *map(str, command)]))

        # With one code server, a reload in the UI reaches the daemon too.
        workspace = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "workspace.yaml"
        server = {"host": host, "port": code_port, "location_name": LOCATION}
        workspace.write_text(json.dumps({"load_from": [{"grpc_server": server}]}))
        options = "-m", LOCATION, "-h", host, "-p", code_port, "--log-level", "warning"
        start("code server", "-c", _script("dagster"), "code-server", "start", *options)
        while not _listens(host, code_port):
            _watch(services)
        start("daemon", "-c", _script("dagster-daemon"), "run", "-w", workspace)
        start("web server", "-m", "bdl_assets.defs.webserver", workspace, host, port)
        while True:
            _watch(services)


def _script(name: str) -> str:
    """The code that runs one of Dagster's commands, which need not be on the PATH."""
    found = f"entry_points(group='console_scripts')['{name}']"
    return f"from importlib.metadata import entry_points; {found}.load()()"


@contextmanager
def _running(command: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(command)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(_STOPPING_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()


def _listens(host: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def _watch(services: _Services) -> None:
    time.sleep(0.2)
    for name, process in services.items():
        if process.poll() is not None:
            raise RunError(f"Dagster's {name} ended with status {process.returncode}.")

"""`bdl ui`."""

import os
import signal
import socket
import sys

import click

from bdl_assets.cli.options import scheduler_option, warehouse_option
from bdl_assets.core.errors import InputError

_HOST = "127.0.0.1"


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@scheduler_option
@warehouse_option
def ui(port: int, scheduler: str | None, warehouse: str | None) -> None:
    """Start Dagster's UI and daemon on this machine."""
    from bdl_assets.defs.instance import dagster_home, open_instance
    from bdl_assets.store.layout import Layout

    layout = Layout.at(warehouse)
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"Port {port}: {reason}. Choose another with --port.") from error
    open_instance(layout).dispose()
    environment = os.environ | {
        "BDL_WAREHOUSE": str(layout.root),
        "BDL_SCHEDULER": scheduler or "",
        "DAGSTER_HOME": str(dagster_home(layout)),
        "DAGSTER_DISABLE_TELEMETRY": "1",
    }
    click.echo(f"http://{_HOST}:{port}")
    command = f"-m dagster dev -m bdl_assets.definitions --host {_HOST} --port {port}".split()
    # A script's background job ignores Ctrl-C, and Dagster would then ignore `kill` as well.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execve(sys.executable, [sys.executable, *command], environment)

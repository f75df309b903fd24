"""`bdl ui`."""

import os
import socket

import click

from bdl_assets.cli.options import scheduler_option, warehouse_option
from bdl_assets.core.errors import InputError

_HOST = "127.0.0.1"


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@scheduler_option
@warehouse_option
def ui(port: int, scheduler: str | None, warehouse: str | None) -> None:
    """Start Dagster's UI and daemon on this machine, and serve the reports."""
    from bdl_assets.defs.instance import dagster_home, open_instance
    from bdl_assets.defs.services import serve
    from bdl_assets.store.layout import Layout

    layout = Layout.at(warehouse)
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"Port {port}: {reason}. Choose another with --port.") from error
    open_instance(layout).dispose()
    os.environ |= {
        "BDL_WAREHOUSE": str(layout.root),
        "BDL_SCHEDULER": scheduler or "",
        "DAGSTER_HOME": str(dagster_home(layout)),
        "DAGSTER_DISABLE_TELEMETRY": "1",
    }
    address = f"http://{_HOST}:{port}"
    click.echo(address)
    click.echo(f"Your studies: {address}/assets?asset-selection=tag:mine")
    click.echo(f"Reports:      {address}/reports/")
    serve(_HOST, port)

"""Running Dagster's web server, daemon and code server, as `dagster dev` does."""

import signal
from collections.abc import Sequence
from subprocess import Popen
from typing import Any
from unittest.mock import patch

from dagster._cli import dev
from dagster._cli.workspace.cli_target import WorkspaceOpts
from dagster_shared.ipc import open_ipc_subprocess

from bdl_assets.defs.instance import LOCATION

# The modules that start in the place of Dagster's own.
_REPLACED = {
    "dagster_webserver": "bdl_assets.defs.webserver",
    "dagster._daemon": "bdl_assets.defs.services",
}
# A backfill goes on to its next asset only when the daemon looks, by default every 30 s.
_BACKFILL_POLL_SECONDS = 3


def serve(host: str, port: int) -> None:
    """Runs until Ctrl-C or SIGTERM. The environment names the warehouse and Dagster's home."""
    # A script's background job ignores Ctrl-C, and Dagster would then ignore `kill` as well.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with patch.object(dev, "open_ipc_subprocess", _start_service):
        dev.dev_command_impl(
            code_server_log_level="warning",
            log_level="info",
            log_format="colored",
            port=str(port),
            host=host,
            use_legacy_code_server_behavior=False,
            shutdown_pipe=None,
            verbose=False,
            workspace_opts=WorkspaceOpts(module_name=(LOCATION,)),
        )


def _start_service(command: Sequence[str], **options: Any) -> Popen[Any]:
    return open_ipc_subprocess([_REPLACED.get(part, part) for part in command], **options)


if __name__ == "__main__":
    from dagster._daemon import controller
    from dagster._daemon.cli import main

    controller.DEFAULT_DAEMON_INTERVAL_SECONDS = _BACKFILL_POLL_SECONDS
    main()

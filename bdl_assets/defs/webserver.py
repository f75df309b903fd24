"""Dagster's web app, with the warehouse's reports on the same port.

Dagster has no setting for further routes, nor a public way to make its app. So this adapter is the
one module that imports from its internals.
"""

import sys
from contextlib import suppress
from pathlib import Path

import dagster as dg
import uvicorn
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import WorkspaceFileTarget
from dagster_webserver.app import create_app_from_workspace_process_context
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from bdl_assets.store.layout import Layout

_NO_REPORT = "There is no such report yet. Materialise a study's `report`, or use `bdl run`."


class ReportFiles(StaticFiles):
    """The files of a folder that may not exist yet, and that any run may rewrite."""

    async def check_config(self) -> None:
        """Starlette's own check refuses a missing folder."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        try:
            response = await super().get_response(path, scope)
        except HTTPException as error:
            if error.status_code != 404:
                raise
            response = PlainTextResponse(_NO_REPORT, status_code=404)
        response.headers["Cache-Control"] = "no-store"
        return response


def with_reports(app: Starlette, folder: Path) -> Starlette:
    # Dagster's last route answers every path, so these go first.
    app.router.routes[:0] = [
        Route("/reports", RedirectResponse("/reports/")),
        Mount("/reports", ReportFiles(directory=folder, html=True, check_dir=False)),
    ]
    return app


def main(workspace: str, host: str, port: str) -> None:
    target = WorkspaceFileTarget(paths=[workspace])
    with (
        dg.DagsterInstance.get() as instance,
        WorkspaceProcessContext(instance, target, version=dg.__version__) as context,
    ):
        app = with_reports(create_app_from_workspace_process_context(context), Layout.at().reports)
        uvicorn.run(app, host=host, port=int(port), log_level="warning")


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main(*sys.argv[1:])

"""Dagster's web server, which here also serves the warehouse's reports on the same port."""

from pathlib import Path

import dagster_webserver.app
import dagster_webserver.cli
from dagster_webserver.webserver import DagsterWebserver
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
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


def report_routes(folder: Path) -> list[BaseRoute]:
    return [
        Route("/reports", RedirectResponse("/reports/")),
        Mount("/reports", ReportFiles(directory=folder, html=True, check_dir=False)),
    ]


class WebserverWithReports(DagsterWebserver):
    def build_routes(self) -> list[BaseRoute]:
        # Dagster's last route answers every path, so these go first.
        return [*report_routes(Layout.at().reports), *super().build_routes()]


if __name__ == "__main__":
    # Dagster has no setting for further routes.
    dagster_webserver.app.DagsterWebserver = WebserverWithReports  # type: ignore[misc]
    dagster_webserver.cli.main()

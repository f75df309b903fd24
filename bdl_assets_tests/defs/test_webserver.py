"""The reports, as `bdl ui` serves them."""

import gc
import socket
from http.client import HTTPConnection
from threading import Thread
from unittest.mock import Mock

import pytest
import uvicorn
from dagster_webserver.webserver import DagsterWebserver

from bdl_assets.core.files import write_atomically
from bdl_assets.defs.webserver import with_reports


@pytest.fixture
def get(tmp_path):
    """Asks the web server of an empty warehouse for a path, and gives the response and its text."""
    gc.collect()  # earlier tests' SQLite connections must not be closed in the server's thread
    app = with_reports(DagsterWebserver(Mock()).create_asgi_app(), tmp_path / "reports")
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))

    def get(path):
        connection = HTTPConnection(*listener.getsockname(), timeout=30)
        connection.request("GET", path, headers={"Host": "localhost:8123"})  # as through a tunnel
        response = connection.getresponse()
        text = response.read().decode()
        connection.close()
        return response, text

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        yield get
        server.should_exit = True
        thread.join()


def test_a_report_is_served_once_it_is_there_and_never_from_a_cache(get, tmp_path):
    missing, text = get("/reports/")
    assert missing.status == 404 and "no such report yet" in text
    for written in ("old", "new"):
        write_atomically(tmp_path / "reports" / "mine" / "index.html", written.encode())
        page, text = get("/reports/mine/index.html")
        assert text == written
        assert page.headers["Cache-Control"] == missing.headers["Cache-Control"] == "no-store"
    assert "Content-Security-Policy" not in page.headers  # Dagster's would stop the explorer
    write_atomically(tmp_path / "reports" / "index.html", b"index")
    assert get("/reports/")[1] == "index"
    assert get("/reports")[0].headers["Location"] == "/reports/"
    assert get("/reports/mine")[0].headers["Location"] == "http://localhost:8123/reports/mine/"
    assert "dagster_version" in get("/server_info")[1]


def test_nothing_outside_the_reports_is_served(get, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    (tmp_path / "reports").mkdir()
    (tmp_path / "reports" / "link.txt").symlink_to(tmp_path / "private.txt")
    for path in ("../private.txt", "%2e%2e%2fprivate.txt", "link.txt", "a%00b"):
        assert get(f"/reports/{path}")[0].status == 404

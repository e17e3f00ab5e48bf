import http.server
import json
import logging
import math
import os
import shutil
import threading
import uuid
from importlib.metadata import version

import fsspec
import pytest
import sqlalchemy as sa

from merge_pipeline.columns import arrays, loops
from merge_pipeline.spec import environment
from merge_pipeline_tests.helpers import ROOT
from merge_pipeline_tests.project import Project
from merge_pipeline_tests.server import free_port
from merge_pipeline_tests.steward import at_the_console

# Compiled code checks no bounds unless it is told to. It is then slower, so it gets a cache of its own.
os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(ROOT / ".pytest_cache" / f"numba {version('numba')}"))


@pytest.fixture(params=["uncompiled", "compiled"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(loops, "COMPILE_AFTER", 0 if request.param == "compiled" else math.inf)
    if request.param == "compiled":  # as a large day is, which also runs on threads
        monkeypatch.setattr(arrays, "WORTH_A_THREAD", 0)


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    for name in ("DAGSTER_HOME", "MERGE_PIPELINE_STORE", "MERGE_PIPELINE_SPECS"):
        monkeypatch.delenv(name, raising=False)
    # Or one test's database user, such as root, would be masked in the paths of the next test's messages.
    monkeypatch.setattr(environment, "_hidden", {})


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def steward(project):
    project.write("overrides.yaml", "")
    with at_the_console(project.spec_file, project.store_location) as steward:
        yield steward


@pytest.fixture
def inbox(monkeypatch):
    """The messages that reach a webhook on loopback, whose Apprise URL is in the environment as HOOK."""
    messages = []

    class Webhook(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Webhook) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        monkeypatch.setenv("HOOK", f"json://127.0.0.1:{server.server_port}/hook")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield messages
        server.shutdown()


@pytest.fixture
def page():
    """A tab of a real browser. A script's error fails the test."""
    from playwright.sync_api import sync_playwright

    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
        chromium = playwright.chromium.launch(executable_path=browser, args=quiet)
        page, errors = chromium.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert errors == []


@pytest.fixture(params=["sqlite", "duckdb", "postgresql", "mariadb"])
def database(request, tmp_path, monkeypatch):
    """An empty database, whose URL is in the environment as TEST_DATABASE."""
    servers = {"postgresql": "TEST_POSTGRES_URL", "mariadb": "TEST_MARIADB_URL"}
    url = new_database(servers[request.param]) if request.param in servers else f"{request.param}:///{tmp_path}/test.db"
    monkeypatch.setenv("TEST_DATABASE", url)
    return sa.create_engine(url, poolclass=sa.NullPool)


@pytest.fixture
def postgres_url():
    return new_database("TEST_POSTGRES_URL")


def new_database(variable):
    if not (server := os.environ.get(variable)):
        pytest.skip(f"needs {variable}, which .ci/run sets")
    name = f"test_{uuid.uuid4().hex}"
    with sa.create_engine(server, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT").connect() as connection:
        connection.exec_driver_sql(f"create database {name}")
    return sa.make_url(server).set(database=name).render_as_string(hide_password=False)


@pytest.fixture(scope="session")
def s3_server():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    yield f"http://127.0.0.1:{port}"
    server.stop()


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """The URL of an empty bucket on a local S3 server."""
    settings = {"ENDPOINT_URL": s3_server, "ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test"}
    for name, value in (settings | {"EC2_METADATA_DISABLED": "true", "DEFAULT_REGION": "us-east-1"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    fsspec.filesystem("s3").mkdir(name := uuid.uuid4().hex)
    return f"s3://{name}"

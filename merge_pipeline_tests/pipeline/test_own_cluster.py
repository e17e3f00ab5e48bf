"""A scheduler and two workers that were started apart from the run, and that share only an S3 store with it."""

import contextlib
import random
import subprocess
import sys

import distributed
import pytest

from merge_pipeline_tests.identity.test_ids import write_random_history
from merge_pipeline_tests.pipeline.test_dask import TABLES, switch_to
from merge_pipeline_tests.server import free_port


@pytest.fixture
def scheduler_address(bucket, tmp_path_factory):
    """Each process starts in an empty folder of its own."""
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    on_loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    scheduler = ["scheduler", "--port", str(port), *on_loopback]
    worker = ["worker", address, "--nthreads", "1", "--no-nanny", *on_loopback]
    with contextlib.ExitStack() as running:
        for arguments in (scheduler, worker, worker):
            command = [sys.executable, "-m", "dask", *arguments]
            process = running.enter_context(subprocess.Popen(command, cwd=tmp_path_factory.mktemp("machine")))
            running.callback(process.kill)
        with distributed.Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address


def test_two_days_give_identical_tables(project, bucket, scheduler_address):
    write_random_history(project.define("ab", {"coalesce": {"use_latest": ["price"]}}), random.Random(0), wild=True)
    project.run(1, 2)
    embedded = [project.table(2, table) for table in TABLES]

    switch_to(project, {"run_on": scheduler_address, "shard_rows": 10})
    project.store_location = f"{bucket}/store"
    project.run(1, 2)
    assert [project.table(2, table) for table in TABLES] == embedded
    assert project.store.folder.everything("tmp") == {}

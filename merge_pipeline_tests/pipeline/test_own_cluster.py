"""A scheduler and two workers that were started apart from the run, and that share only an S3 store with it."""

import contextlib
import functools
import os
import pickle
import shutil
import subprocess
import sys
import uuid
from dataclasses import dataclass

import pytest

from merge_pipeline_tests.helpers import ROOT
from merge_pipeline_tests.pipeline.test_dask import BLOCKS, TABLES, switch_to, write_similar_people
from merge_pipeline_tests.server import free_port

NAMES = ("run", "scheduler", "worker1", "worker2")  # the first also has the S3 server

# It kills the worker that holds a similarity tier's whole day, just when the shards need their parts of it.
KILLER = """
import os, distributed

class Killer(distributed.SchedulerPlugin):
    def __init__(self, scheduler):
        self.scheduler, self.has_killed = scheduler, False

    def transition(self, key, start, finish, *more, **named):
        if str(key).startswith("_cut_for_shard") and finish == "processing" and not self.has_killed:
            self.has_killed = True
            os.kill(int(self.scheduler.tasks[key].processing_on.name), 9)

def dask_setup(scheduler):
    scheduler.add_plugin(Killer(scheduler))
"""
RUN = """
import pathlib, pickle, sys, distributed, fsspec
from merge_pipeline_tests.project import Project

folder, spec, address, *tables = sys.argv[1:]
with distributed.Client(address, timeout=60, set_as_default=False) as client:
    client.wait_for_workers(2, timeout=60)
fsspec.filesystem("s3").mkdir("bucket")
project = Project(pathlib.Path(folder))
project.write("spec.yaml", spec)
project.store_location = "s3://bucket/store"
project.run(1)
assert project.store.folder.everything("tmp") == {}
(project.folder / "tables").write_bytes(pickle.dumps([project.table(1, table) for table in tables]))
"""


@dataclass
class Machine:
    address: str = "127.0.0.1"
    prefix: tuple = ()  # of a command that runs on it


def ip(command):
    subprocess.run(["ip", *command.split()], check=True, capture_output=True)


@contextlib.contextmanager
def in_namespaces(hidden):
    """Machines on a bridge of their own, with no way out. Only the first sees the `hidden` folder."""
    spaces = [f"merge-{uuid.uuid4().hex[:8]}" for _ in NAMES]
    hiding = ("sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', str(hidden))
    with contextlib.ExitStack() as made:
        for number, space in enumerate(spaces):
            ip(f"netns add {space}")
            made.callback(ip, f"netns delete {space}")
            if number:
                ip(f"-n {space} link add eth0 type veth peer name port{number} netns {spaces[0]}")
                ip(f"-n {spaces[0]} link set port{number} master eth0 up")
            else:
                ip(f"-n {space} link add eth0 type bridge")
            ip(f"-n {space} address add 10.0.0.{number + 1}/24 dev eth0")
            ip(f"-n {space} link set eth0 up")
            ip(f"-n {space} link set lo up")
        yield [
            Machine(f"10.0.0.{number + 1}", ("ip", "netns", "exec", space, *(hiding if number else ())))
            for number, space in enumerate(spaces)
        ]


@functools.cache
def can_make_namespaces():
    with contextlib.suppress(subprocess.CalledProcessError), contextlib.ExitStack() as made:
        if shutil.which("ip"):
            machines = made.enter_context(in_namespaces(ROOT))
            return not subprocess.run([*machines[1].prefix, "true"], check=False).returncode
    return False


def assert_same_when_a_worker_is_killed(project, machines, elsewhere):
    tiers = [["phone"], {"similar": ["given_name", "surname", "street", "born"]} | BLOCKS]
    write_similar_people(project.define({"a": {"id": "n"}, "b": {}}, {"match_on": tiers}), seed=0)
    project.run(1)
    embedded = [project.table(1, table) for table in TABLES]

    run, scheduler, *workers = machines
    s3_port, port = str(free_port()), str(free_port())
    address = f"tcp://{scheduler.address}:{port}"
    switch_to(project, {"run_on": address, "shard_rows": 200})
    spec = project.spec_file.read_text()
    s3 = {"ENDPOINT_URL": f"http://{run.address}:{s3_port}", "ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test"}
    s3 |= {"EC2_METADATA_DISABLED": "true", "DEFAULT_REGION": "us-east-1"}
    environment = os.environ | {f"AWS_{name}": value for name, value in s3.items()} | {"no_proxy": "*"}
    (elsewhere / "killer.py").write_text(KILLER)

    with contextlib.ExitStack() as running:

        def start(machine, *command):
            process = subprocess.Popen([*machine.prefix, *command], cwd=elsewhere, env=environment)
            running.enter_context(process)
            running.callback(process.kill)
            return process

        def dask(machine, *arguments):
            quiet = ["--host", machine.address, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            return [sys.executable, "-m", "dask", *arguments, *quiet]

        start(run, sys.executable, "-m", "moto.server", "--host", run.address, "--port", s3_port)
        start(scheduler, *dask(scheduler, "scheduler", "--port", port, "--preload", "killer.py"))
        named_by_its_pid = ("sh", "-c", 'exec "$@" --name $$', "sh")
        working = [
            start(one, *named_by_its_pid, *dask(one, "worker", address, "--nthreads", "1", "--no-nanny"))
            for one in workers
        ]
        command = [*run.prefix, sys.executable, "-c", RUN, project.folder, spec, address, *TABLES]
        subprocess.run(command, cwd=ROOT, env=environment, check=True, timeout=300)
        assert {process.poll() for process in working} == {None, -9}
    assert pickle.loads((project.folder / "tables").read_bytes()) == embedded


def test_each_in_its_own_network_namespace(project, tmp_path_factory):
    if not can_make_namespaces():
        pytest.skip("needs `ip`, and the right to make network namespaces")
    with in_namespaces(hidden=project.folder) as machines:
        assert_same_when_a_worker_is_killed(project, machines, tmp_path_factory.mktemp("elsewhere"))


def test_all_on_loopback(project, tmp_path_factory):
    if can_make_namespaces():
        pytest.skip("the test in namespaces covers it")
    assert_same_when_a_worker_is_killed(project, [Machine()] * len(NAMES), tmp_path_factory.mktemp("elsewhere"))

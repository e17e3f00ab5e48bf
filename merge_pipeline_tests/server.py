"""The real webserver and daemon on loopback, driven through the GraphQL API that the UI uses."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request

REPOSITORY = {"repositoryLocationName": "merge_pipeline", "repositoryName": "__repository__"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(probe, seconds=180):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if found := probe():
                return found
        time.sleep(0.5)
    raise TimeoutError(f"not within {seconds} s")


class Server:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def ask(self, query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        request = urllib.request.Request(f"{self.url}/graphql", body, {"Content-Type": "application/json"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as response:
            [answer] = json.load(response)["data"].values()
        return answer

    def runs(self):
        return [run["status"] for run in self.ask("{runsOrError {... on Runs {results {status}}}}")["results"]]

    def finished_runs(self, count, seconds=180):
        eventually(lambda: sum(status in ("SUCCESS", "FAILURE") for status in self.runs()) >= count, seconds)
        return self.runs()

    def default_config(self, job):
        """What the Launchpad starts with."""
        query = """query($job: PipelineSelector!) {
            runConfigSchemaOrError(selector: $job) {... on RunConfigSchema {rootDefaultYaml}}}"""
        return self.ask(query, job=REPOSITORY | {"pipelineName": job})["rootDefaultYaml"]

    def reload(self):
        return self.ask('mutation {reloadRepositoryLocation(repositoryLocationName: "merge_pipeline") {__typename}}')

    def launch(self, job, day, config="{}"):
        tags = [{"key": "dagster/partition", "value": day}]
        run = {"selector": REPOSITORY | {"jobName": job}, "runConfigData": config, "executionMetadata": {"tags": tags}}
        return self.ask("mutation($run: ExecutionParams!) {launchRun(executionParams: $run) {__typename}}", run=run)

    def backfill(self, assets, days):
        backfill = {"assetSelection": [{"path": path} for path in assets], "partitionNames": days}
        query = "mutation($it: LaunchBackfillParams!) {launchPartitionBackfill(backfillParams: $it) {__typename}}"
        return self.ask(query, it=backfill)


@contextlib.contextmanager
def serving(specs, *options):
    port = free_port()
    command = [sys.executable, "-m", "merge_pipeline", "ui", specs, *options, "--port", str(port)]
    process = subprocess.Popen(command, start_new_session=True)
    try:
        server = Server(port)
        eventually(lambda: server.ask("{assetNodes {id}}"))
        yield server
    finally:
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(20)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

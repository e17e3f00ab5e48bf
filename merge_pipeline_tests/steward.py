"""The real console on loopback, in a thread, and a steward who uses its API."""

import contextlib
import socket
import threading

import requests
import uvicorn

from merge_pipeline.stewardship.console.access import Access
from merge_pipeline.stewardship.console.server import build_console

SIGNED = {"reason": "I asked", "author": "a steward"}


class Steward:
    def __init__(self, url, name):
        self.url, self.name, self.session = url, name, requests.Session()
        self.session.trust_env = False

    def send(self, method, path, **options):
        return self.session.request(method, self.url + path, timeout=60, **options)

    def ask(self, method, path, status=200, **options):
        response = self.send(method, f"/api/{self.name}{path}", **options)
        assert response.status_code == status, response.text
        return response.json()

    def get(self, path="", status=200, day="latest", **query):
        return self.ask("GET", f"/{day}{path}", status, params=query)

    def post(self, path, body, status=200, day="latest"):
        return self.ask("POST", f"/{day}{path}", status, json=body)

    def items(self, **query):
        pages = range(1, self.get("/review", **query)["pages"] + 1)
        return [item for page in pages for item in self.get("/review", page=page, **query)["items"]]

    def decide(self, status=200, day="latest", **request):
        """Gives the decision's id, or else the error."""
        answer = self.post("/decisions", SIGNED | request, status, day)
        return answer.get("id") or answer["error"]

    def choose(self, item, label, **more):
        [key] = [key for key, offered in item["choices"].items() if label in offered]
        return self.decide(item=item["item"], choice=key, **more)

    def undo(self, decision, status=200):
        return self.ask("DELETE", f"/decisions/{decision}", status)


@contextlib.contextmanager
def at_the_console(specs, store, name="cars", **access):
    config = uvicorn.Config(build_console(specs, store, Access(**access)), log_config=None, lifespan="off", ws="none")
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield Steward(f"http://127.0.0.1:{listener.getsockname()[1]}", name)
        finally:
            server.should_exit = server.force_exit = True
            thread.join()

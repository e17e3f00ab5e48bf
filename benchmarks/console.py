"""How long the console's pages take."""

import socket
import statistics
import threading
import time
import urllib.request
from pathlib import Path

from merge_pipeline.stewardship.console.guard import Access
from merge_pipeline.stewardship.console.server import build_console, serve


def time_pages(spec: Path, store: Path, golden_id: str, vin: str) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, args=[build_console(spec, store, Access()), listener], daemon=True).start()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def seconds(page: str) -> float:
        started = time.perf_counter()
        opener.open(f"http://127.0.0.1:{listener.getsockname()[1]}/specs/vehicles/latest{page}").read()
        return time.perf_counter() - started

    print(f"| opening the day, and a first search | {seconds('') + seconds(f'/search?q={vin}'):.1f} s |")
    for what, page in {
        "a search for a VIN, up to its entity's page": f"/search?q={vin}",
        "a search for two words that most entities have": "/search?q=model+3",
        "an entity's page": f"/entities/{golden_id}",
        "a page of the review queue": "/review",
    }.items():
        print(f"| {what} | {statistics.median(seconds(page) for _ in range(5)):.2f} s |", flush=True)

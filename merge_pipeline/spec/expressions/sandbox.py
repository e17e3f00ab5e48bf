"""Running DuckDB within limits on memory and time.

DuckDB's own limits do not reach into one call of a function, such as `range(400000000)`, and nothing interrupts one. So
it runs in a process of its own (worker.py), which is watched, and stopped if it takes too much. The next request starts
another.
"""

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from merge_pipeline.errors import TransientError

MOST_BYTES = 1 << 30
SECONDS = 5.0  # of the processor's time, so that a busy machine refuses no more than an idle one
_SECONDS_BETWEEN_LOOKS = 0.02
_TOO_LARGE = f"it needs over {MOST_BYTES >> 30} GB of memory, which is the limit for an expression"


class QueryError(Exception):
    """With DuckDB's own message."""


class LimitError(Exception):
    """With a message for the expression's author."""


def ask(request: str, *arguments: object, seconds: float = SECONDS) -> Any:
    """Call one of the worker's functions. Threads take turns, so the limits hold for all of them together."""
    with _turn:
        worker = _workers.pop(os.getpid(), None)
        if not worker or worker.process.poll() is not None:
            worker = _Worker()
        try:
            kind, answer = worker.ask(request, arguments, seconds)
        except BaseException:
            worker.stop()
            raise
        _workers[os.getpid()] = worker
    if kind == "error":
        raise QueryError(answer)
    return answer


class _Worker:
    def __init__(self) -> None:
        program = [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(program, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment)
        self.talking = ThreadPoolExecutor(1)

    def ask(self, request: str, arguments: object, seconds: float) -> tuple[str, Any]:
        _, used_before = self._usage()
        exchange = self.talking.submit(self._exchange, request, arguments)
        while not wait([exchange], _SECONDS_BETWEEN_LOOKS).done:
            memory, used = self._usage()
            if memory > MOST_BYTES:
                raise LimitError(_TOO_LARGE)
            if used - used_before > seconds:
                raise LimitError(f"it takes over {seconds:.0f} seconds, which is the limit for this many rows")
        if exchange.exception():
            raise TransientError(f"the process that runs expressions has ended, with code {self.process.wait()}.")
        kind, answer = exchange.result()
        if kind == "memory":
            raise LimitError(_TOO_LARGE)
        return kind, answer

    def stop(self) -> None:
        self.process.kill()
        self.talking.shutdown()
        with contextlib.suppress(OSError), self.process:  # which closes its pipes, and waits
            pass

    def _exchange(self, request: str, arguments: object) -> tuple[str, Any]:
        assert self.process.stdin and self.process.stdout
        pickle.dump((request, arguments), self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)

    def _usage(self) -> tuple[int, float]:
        """Bytes and seconds. On Windows, a virtual environment's Python runs the real one as its child."""
        import psutil

        with contextlib.suppress(psutil.NoSuchProcess):
            own = psutil.Process(self.process.pid)
            processes = [own, *(own.children() if os.name == "nt" else ())]
            return sum(one.memory_info().rss for one in processes), sum(sum(one.cpu_times()[:2]) for one in processes)
        return 0, 0


_turn = threading.Lock()
_workers: dict[int, _Worker] = {}  # by the process that started it, since a forked one must not share its parent's


@atexit.register
def _stop() -> None:
    if worker := _workers.pop(os.getpid(), None):
        worker.stop()

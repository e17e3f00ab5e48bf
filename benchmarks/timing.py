"""Timing whole processes."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

DATA = Path(__file__).parents[2] / "shared" / "data"
# A child's peak memory starts at its parent's, so a small process starts it.
_GO_BETWEEN = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float  # peak resident memory of the largest process


def timed(*arguments: object, before: Callable[[], object] = lambda: None, repeats: int = 1) -> Timing:
    """The median of running `python -m ARGUMENTS`."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    seconds, kilobytes = [], []
    for _ in range(repeats):
        before()
        os.sync()
        started = time.perf_counter()
        command = [sys.executable, "-c", _GO_BETWEEN, sys.executable, "-m", *map(str, arguments)]
        kilobytes.append(int(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout))
        seconds.append(time.perf_counter() - started)
    return Timing(statistics.median(seconds), max(kilobytes) / 1e6)


def timed_run(spec: Path, store: Path, *arguments: object, fresh: bool = True, repeats: int = 1) -> Timing:
    """`merge-pipeline run`, by default on an empty store."""
    before = (lambda: shutil.rmtree(store, ignore_errors=True)) if fresh else (lambda: None)
    return timed("merge_pipeline", "run", spec, "--store", store, *arguments, before=before, repeats=repeats)


def show(what: str, timing: Timing, against: Timing | None = None, note: str = "") -> Timing:
    ratio = f"{timing.seconds / against.seconds:.2f}x" if against else ""
    print(f"| {what} | {timing.seconds:.1f} s | {f'{ratio} {note}'.strip()} | {timing.gigabytes:.1f} GB |", flush=True)
    return timing


def megabytes(*folders: Path) -> float:
    """A hard link counts once."""
    files = {
        stat.st_ino: stat.st_size for folder in folders for f in folder.rglob("*") if f.is_file() for stat in [f.stat()]
    }
    return sum(files.values()) / 1e6

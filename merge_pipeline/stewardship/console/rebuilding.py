"""Rebuilding days through Dagster, in a process of their own, and how far that has got."""

import datetime as dt
import itertools
import re
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from merge_pipeline.errors import ConflictError


class Rebuilder:
    def __init__(self, spec_file: Path, store_location: str) -> None:
        self._command = [sys.executable, "-m", "merge_pipeline", "run", str(spec_file), "--store", store_location]
        self._starting = threading.Lock()
        self._thread: threading.Thread | None = None
        self.days: list[dt.date] = []
        self._done: set[str] = set()
        self._lines: list[str] = []
        self._has_failed = False

    def start(self, days: list[dt.date]) -> None:
        with self._starting:
            if self._is_running:
                raise ConflictError("a rebuild is running. Start another once it has ended.")
            self.days = days
            self._done = set()
            self._lines = []
            self._has_failed = False
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()

    def progress(self) -> dict[str, Any]:
        state = "running" if self._is_running else "failed" if self._has_failed else "done" if self._thread else "idle"
        return {"state": state, "days": len(self.days), "done": len(self._done), "log": self._lines[-200:]}

    @property
    def _is_running(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    def _run(self) -> None:
        """A run for each unbroken range, so that no day is built that never was."""
        for _, numbered in itertools.groupby(enumerate(self.days), lambda one: one[1].toordinal() - one[0]):
            days = [str(day) for _, day in numbered]
            command = [*self._command, "--outdated", "--with-children", "--date", days[0], "--to", days[-1]]
            with subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
            ) as run:
                for line in run.stdout or ():
                    self._lines.append(line.rstrip())
                    self._done.update(re.findall(r"^\d{4}-\d\d-\d\d", line))
            self._has_failed |= run.returncode != 0
            self._done.update(days)

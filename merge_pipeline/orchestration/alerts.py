"""Telling someone once when a day goes wrong, and once when it is mended.

    06:00  2 March fails                  "cars: 2026-03-02 has failed"     the mark alerts/2026-03-02.failed is made
    07:00  it fails again                 nothing, since the mark is there
    09:00  the file comes, and it works   "cars: 2026-03-02 is mended"      the mark is deleted

The marks are in the store, so that `run` and the daemon do not repeat each other.
"""

import contextlib
import datetime as dt
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from merge_pipeline.destinations import messages
from merge_pipeline.errors import MergeError
from merge_pipeline.orchestration.links import console_url
from merge_pipeline.records import paths
from merge_pipeline.records.days import Manifest
from merge_pipeline.spec.environment import without_secrets
from merge_pipeline.store.folder import Folder
from merge_pipeline.wording import counted

_log = logging.getLogger(__name__)
_FAILED, _NO_FILE, _BROKEN = "failed", "no_file", "broken"
_IN_YAML = re.compile(r"(?m)^(.+?\.ya?ml)(:\d+)?: .*")


@dataclass(frozen=True)
class Alerts:
    name: str
    file: Path | None  # the spec's
    urls: Sequence[str]
    store_location: str
    run_log: logging.Logger | None = None  # Dagster's, which a terminal does not show

    def day_failed(self, day: dt.date, causes: Sequence[str]) -> None:
        self._raise(day, _FAILED, f"{day} has failed", "\n".join(dict.fromkeys(causes)))

    def spec_is_broken(self, errors: str) -> None:
        self._raise(None, _BROKEN, "the spec has errors", f"{errors}\nNo day is built until they are corrected.")

    def day_published(self, manifest: Manifest) -> None:
        day = manifest.day
        published = f"{day} is published, with {counted(manifest.golden_rows, 'golden row')}."
        if manifest.clusters.has_no_file:
            self._raise(day, _NO_FILE, f"no file arrived for {day}", f"{published} They are all from earlier days.")
            self._unmark([paths.alert(day, _FAILED)])
        elif self._clear(day, [paths.alert(day, _FAILED), paths.alert(day, _NO_FILE)], f"{day} is mended", published):
            self._unmark([paths.alert(None, _BROKEN)])  # which needs no message of its own then
        self._clear(day, [paths.alert(None, _BROKEN)], "the spec is mended", published)

    def _raise(self, day: dt.date | None, trouble: str, title: str, cause: str) -> None:
        """If it cannot be sent, the next run that meets the trouble tries again."""
        mark = paths.alert(day, trouble)
        if self.urls and self._is_first(mark) and not self._send(day, title, self._fit_to_send(cause), is_bad=True):
            self._unmark([mark])

    def _clear(self, day: dt.date, marks: list[str], title: str, body: str) -> bool:
        is_told = bool(self.urls) and any(map(self._folder.exists, marks)) and self._send(day, title, body, False)
        self._unmark(marks if is_told else [])
        return is_told

    def _is_first(self, mark: str) -> bool:
        """The store itself may be the trouble. Then twice is better than never."""
        with contextlib.suppress(MergeError, OSError):
            return self._folder.create_once(mark, b"")
        return True

    def _unmark(self, marks: list[str]) -> None:
        for mark in marks if self.urls else ():
            with contextlib.suppress(MergeError, OSError):
                self._folder.delete(mark)

    def _fit_to_send(self, cause: str) -> str:
        """An error in an overrides file may quote a private value, so only the spec's own are given in full."""

        def located(error: re.Match[str]) -> str:
            is_own = self.file and Path(error[1]).name == self.file.name
            return error[0] if is_own else f"{error[1]}{error[2] or ''} has an error. `validate` shows it."

        return messages.as_plain(without_secrets(_IN_YAML.sub(located, cause)))

    def _send(self, day: dt.date | None, title: str, body: str, is_bad: bool) -> bool:
        """Whether it reached anyone."""
        link = console_url(self.file.parent if self.file else Path.cwd(), self.store_location, self.name, day)
        reached = False
        for url in self.urls:
            try:
                messages.send(url, f"{self.name}: {title}", f"{body}\n{link}", is_bad)
                reached = True
            except MergeError as error:
                for log in filter(None, (self.run_log, _log)):
                    log.warning(f"The message '{self.name}: {title}' was not sent: {error}")
        return reached

    @property
    def _folder(self) -> Folder:
        return Folder(f"{self.store_location}/{self.name}")

"""Each day's status from a few listings, for sensors that ask every minute.

Finding a status reads several of the day's records, and on an object store each read is a request. So `status.json`
remembers the answers. One holds while the day's inputs, and its records' entries in the listing, stay the same.
"""

import contextlib
import datetime as dt
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from merge_pipeline.pipeline.dependencies import Inputs
from merge_pipeline.pipeline.snapshots.timeline import Checkpoint
from merge_pipeline.pipeline.status import DayStatus, status_of
from merge_pipeline.records import Record, fingerprint, paths
from merge_pipeline.records.sources import Checksums
from merge_pipeline.sources.reading.file_systems import stamp_in
from merge_pipeline.store.folder import Folder, Info

_READS_AT_ONCE = 16
SECONDS_A_TICK = 15


class Remembered(Record):
    by_basis: dict[str, DayStatus] = {}


def tried_statuses(inputs: Inputs, days: Sequence[dt.date]) -> dict[str, DayStatus]:
    """Of days that have been tried, each under a fingerprint of all that it rests on. Damage is not looked for."""
    folder = inputs.store.folder
    records: dict[str, dict[str, Info]] = {}
    for name, info in (folder.everything(paths.MANIFESTS) | folder.everything(paths.NOTES)).items():
        records.setdefault(paths.day_of(name), {})[name] = info
    bases = {day: _basis(inputs, day, records.get(str(day), {})) for day in days}
    known = _read(folder)
    unknown = [day for day in days if bases[day] not in known]
    with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
        found = {bases[status.day]: status for status in pool.map(lambda day: status_of(inputs, day), unknown)}
    _remember(folder, known, found)
    return {basis: found.get(basis) or known[basis] for basis in bases.values()}


def remember_status(inputs: Inputs, day: dt.date) -> DayStatus:
    """For the end of a day's run, so that no sensor has to read what a long backfill wrote."""
    inputs, folder = inputs.up_to(day), inputs.store.folder
    records = folder.everything(paths.notes(day))
    with contextlib.suppress(FileNotFoundError):
        records[paths.manifest(day)] = folder.fs.info(folder.path(paths.manifest(day)))
    basis = _basis(inputs, day, records)
    status = status_of(inputs, day)
    _remember(folder, _read(folder), {basis: status})
    return status


def _basis(inputs: Inputs, day: dt.date, records: Mapping[str, Info]) -> str:
    return fingerprint(
        day,
        inputs.attempt(day),
        [checkpoint and (checkpoint.content, bool(checkpoint.refused)) for checkpoint in _checkpoints(inputs, day)],
        inputs.spec.publish and inputs.spec.publish.version,
        sorted((name, stamp_in(info)) for name, info in records.items()),
        *(one.is_scheduled for one in inputs.spec.ancestors),
    )


def _checkpoints(inputs: Inputs, day: dt.date) -> list[Checkpoint | None]:
    """Those of its parents too, whose day can turn out current without being built again."""
    own = [inputs.of(name, day).checkpoint for name in inputs.timelines]
    return own + [one for parent in inputs.parents.values() for one in _checkpoints(parent, day)]


def _read(folder: Folder) -> dict[str, DayStatus]:
    return (folder.read_cached(paths.STATUSES, Remembered) or Remembered()).by_basis


def _remember(folder: Folder, known: dict[str, DayStatus], found: dict[str, DayStatus]) -> None:
    """A failure's message may quote a value, which `erase` would not look for here. A lost write costs only time."""
    new = {basis: status for basis, status in found.items() if status.state in ("current", "out of date")}
    if new:
        days = {status.day for status in found.values()}
        others = {basis: status for basis, status in known.items() if status.day not in days}
        with contextlib.suppress(OSError):
            folder.write(paths.STATUSES, Remembered(by_basis=others | new))


def note_checksums(inputs: Inputs, until: dt.date) -> bool:
    """Noting the checksums of input files that were touched, as by a chmod, so that a sensor reads each only once.

    Whether all are known. If not, the next call goes on.
    """
    deadline = time.monotonic() + SECONDS_A_TICK
    is_done = True
    for history in (timeline.history for timeline in inputs.timelines.values()):
        touched = {history.checksum_key(file): (date, file) for date, files in history.unrecorded() for file in files}
        before = dict(history.checksums) if touched else {}
        for key, (date, file) in touched.items():
            if date <= until and key not in before and is_done:
                history.checksum_of(file)
                is_done = time.monotonic() < deadline
        if touched and (noted := {key: one for key, one in history.checksums.items() if key in touched}) != before:
            with contextlib.suppress(OSError):  # A lost write costs only time.
                inputs.store.folder.write(paths.checksums(history.source.name), Checksums(by_file=noted))
    return is_done

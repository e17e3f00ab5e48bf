"""Each day's status from a few listings, for sensors that ask every minute.

Finding a status reads several of the day's records, and on an object store each read is a request. So `status.json`
remembers the answers. One holds while the day's inputs, and its records' entries in the listing, stay the same.
"""

import contextlib
import datetime as dt
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from merge_pipeline.inputs.day_inputs import Inputs
from merge_pipeline.inputs.fingerprints import target_version
from merge_pipeline.reading.file_systems import stamp_in
from merge_pipeline.records import Record, fingerprint
from merge_pipeline.store.folder import Folder, Info
from merge_pipeline.upkeep.status import DayStatus, status_of

_FILE = "status.json"
_READS_AT_ONCE = 16


class Remembered(Record):
    by_basis: dict[str, DayStatus] = {}


def tried_statuses(inputs: Inputs, days: Sequence[dt.date]) -> dict[str, DayStatus]:
    """Of days that have been tried, each under a fingerprint of all that it rests on. Damage is not looked for."""
    folder = inputs.store.folder
    records: dict[str, dict[str, Info]] = {}
    for name, info in (folder.everything("manifests") | folder.everything("days")).items():
        records.setdefault(name.split("/")[1][:10], {})[name] = info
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
    records = folder.everything(f"days/{day}")
    with contextlib.suppress(FileNotFoundError):
        records[f"manifests/{day}.json"] = folder.fs.info(folder.path(f"manifests/{day}.json"))
    basis = _basis(inputs, day, records)
    status = status_of(inputs, day)
    _remember(folder, _read(folder), {basis: status})
    return status


def _basis(inputs: Inputs, day: dt.date, records: Mapping[str, Info]) -> str:
    steps = [inputs.of(name, day).step for name in inputs.timelines]
    return fingerprint(
        day,
        inputs.attempt(day),
        [step and (step.content, bool(step.refused)) for step in steps],
        inputs.spec.publish and target_version(inputs.spec.publish),
        sorted((name, stamp_in(info)) for name, info in records.items()),
    )


def _read(folder: Folder) -> dict[str, DayStatus]:
    return (folder.read_cached(_FILE, Remembered) or Remembered()).by_basis


def _remember(folder: Folder, known: dict[str, DayStatus], found: dict[str, DayStatus]) -> None:
    """A failure's message may quote a value, which `erase` would not look for here. A lost write costs only time."""
    new = {basis: status for basis, status in found.items() if status.state in ("current", "out of date")}
    if new:
        days = {status.day for status in found.values()}
        others = {basis: status for basis, status in known.items() if status.day not in days}
        with contextlib.suppress(OSError):
            folder.write(_FILE, Remembered(by_basis=others | new))

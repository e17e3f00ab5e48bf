"""The way in, for one snapshot: read, clean, check, accept or refuse, apply."""

import dataclasses
import datetime as dt
import functools
import logging
from dataclasses import dataclass

import pyarrow as pa

from merge_pipeline.carrying.apply import apply_snapshot, undated_state
from merge_pipeline.columns.arrays import Rows, read_all
from merge_pipeline.days.checking import check_snapshot
from merge_pipeline.engines.engine import Apply, Engine, Reading
from merge_pipeline.errors import MergeError, TransientError
from merge_pipeline.inputs.history import Snapshot, SnapshotFile
from merge_pipeline.inputs.intake import Intake
from merge_pipeline.quality.results import CheckResult, Earlier, describe_blocking
from merge_pipeline.quality.shape import why_misshapen
from merge_pipeline.quality.sources import as_earlier
from merge_pipeline.reading.headers import respelled
from merge_pipeline.spec.environment import without_secrets
from merge_pipeline.store.arrow_files import put_table
from merge_pipeline.store.copies import Copy
from merge_pipeline.store.records import Refusal, State

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Taken:
    result: State | Refusal | None  # None for an empty version that gives way to an older one
    copies: dict[str, Copy]
    heeds_other_names: bool = True  # whether a rule that names another field could change the result


def take_snapshot(
    engine: Engine, intake: Intake, before: State | None, snapshot: Snapshot, files: list[SnapshotFile], has_older: bool
) -> Taken:
    date = snapshot.date
    intake = intake.on(date)
    spec = intake.spec
    source = intake.source
    earlier = as_earlier(before.snapshot, before.counts, before.previous) if before else None

    log.info("reading %s", source.name)
    try:
        reading = engine.read(intake, files, earlier.filled if earlier else ())
    except TransientError:
        raise
    except MergeError as error:
        return Taken(Refusal(date=date, message=without_secrets(str(error))), {})
    if has_older and not reading.cleaned.counts.usable + reading.cleaned.counts.erased:
        return Taken(None, reading.cleaned.copies)

    if not snapshot.was_accepted and (cause := why_misshapen(spec, source, date, reading.cleaned.counts, earlier)):
        return Taken(Refusal(date=date, message=cause), reading.cleaned.copies)
    checks = engine.call(check_snapshot, spec, source, date, reading.cleaned, earlier)
    if message := describe_blocking(checks):
        return Taken(Refusal(date=date, message=message, checks=checks), reading.cleaned.copies)

    apply = functools.partial(apply_snapshot, spec, source, _last_with_rows(before), date)
    state = _applied(engine, intake, apply, before, reading, date, checks, earlier)
    lost_a_column = earlier is not None and not state.counts.filled.keys() >= earlier.filled.keys()
    return Taken(
        state, reading.cleaned.copies, lost_a_column or bool(respelled(spec, source, reading.cleaned.counts.headers))
    )


def take_stand_in(engine: Engine, intake: Intake, day: dt.date, files: list[SnapshotFile]) -> Taken:
    """A live source on a past day that has no snapshot yet. History is not invented for one without dates."""
    reading = engine.read(dataclasses.replace(intake, date=day), files, ())
    if not (reading.cleaned.counts.has_last_seen or intake.source.static):
        return Taken(None, reading.cleaned.copies)
    as_of_day = functools.partial(undated_state, intake.spec, intake.source, day)
    state = _applied(engine, intake, lambda _, rows: as_of_day(rows), None, reading, day, [], None)
    return Taken(state, reading.cleaned.copies)


def _applied(
    engine: Engine,
    intake: Intake,
    apply: Apply,
    before: State | None,
    reading: Reading,
    date: dt.date,
    checks: list[CheckResult],
    earlier: Earlier | None,
) -> State:
    counts = reading.cleaned.counts
    if before and not counts.filled:  # a file without even a header does not excuse the next from any column
        counts = counts.model_copy(update={"filled": dict.fromkeys(before.counts.filled, 0)})
    carried = reading.carry(apply, before)
    return State(
        rows=carried.rows,
        departed=carried.departed,
        moves=carried.moves,
        snapshot=date,
        erasures=len(intake.erasures),
        rejects_file=engine.call(_put_rejects, intake, reading.cleaned.rejects, carried.rejects),
        counts=counts,
        checks=checks,
        previous=earlier,
        last_with_rows=None if counts.usable + counts.erased else _last_with_rows(before),
    )


def _last_with_rows(state: State | None) -> dt.date | None:
    """An empty file does not say which rows are current, so a corrected key is looked for in the one before it."""
    return (state.last_with_rows or state.snapshot) if state else None


def _put_rejects(intake: Intake, of_files: Rows, of_whole_rows: pa.Table) -> str:
    in_order = of_whole_rows.sort_by([(name, "ascending") for name in ("file", "row", "field")])
    rejects = pa.concat_tables([read_all(of_files), in_order]) if in_order.num_rows else read_all(of_files)
    return put_table(intake.folder, intake.state_prefix, ".rejects", rejects)

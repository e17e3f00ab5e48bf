"""Columns that go or empty from one snapshot to the next.

    email,may_email        email,MayMail
    ann@example.org,no     ann@example.org,no

Taken as it is, the second file would publish Ann without her opt-out. So a likely renaming is refused, and so is a
match field that has emptied. Any other column that goes or empties is a warning. A feed of changes is never
refused for this.
"""

import datetime as dt

from merge_pipeline.quality.results import Finding
from merge_pipeline.records.checks import Earlier
from merge_pipeline.records.sources import SnapshotCounts
from merge_pipeline.sources.reading.paths import path_on
from merge_pipeline.spec import Source, Spec
from merge_pipeline.wording import counted

ENOUGH_KEYS = 10


def why_misshapen(
    spec: Spec, source: Source, date: dt.date, counts: SnapshotCounts, earlier: Earlier | None
) -> str | None:
    """Why the snapshot is refused, if it is."""
    if source.sends_changes or not earlier:
        return None
    lost = {field: count for field, count in _lost(counts, earlier).items() if not source.may_lack(field)}
    gone = [field for field in lost if field not in counts.filled]
    new = [field for field in counts.filled if field not in earlier.last_filled]
    if gone and new:
        return (
            f"{path_on(source, date)}: {_listed(gone)} has gone and {_listed(new)} has come, so a column was probably "
            f"renamed. If so, give source '{source.name}' `columns: {{{gone[0]}: {new[0]}}}`, and for its older files "
            f"`before: {{{date}: {{optional: [{gone[0]}]}}}}`. "
            f"If not, set `optional: [{', '.join(gone)}]`."
        )
    for field in (field for field in spec.merge.compared_fields if lost.get(field, 0) >= ENOUGH_KEYS):
        return (
            f"{path_on(source, date)}: the match field '{field}' has no value, and it had {lost[field]:,} in the "
            f"snapshot before. Send the file again. If source '{source.name}' may lack it, set `optional: [{field}]`."
        )
    return None


def columns_remain(source: Source, counts: SnapshotCounts, earlier: Earlier | None) -> Finding:
    lost = _lost(counts, earlier) if earlier else {}
    if source.sends_changes:  # The few rows that have changed may well leave a column empty.
        lost = {field: count for field, count in lost.items() if field not in counts.filled}
    sentences = [
        f"{field} {'is empty' if field in counts.filled else 'has gone'}, and it had {counted(count, 'value')}."
        for field, count in lost.items()
    ]
    return Finding(not lost, " ".join(sentences) or "No column has gone or emptied.", len(lost))


def _lost(counts: SnapshotCounts, earlier: Earlier) -> dict[str, int]:
    """The fields that have no value now, each with the number that it had."""
    had = earlier.last_filled if counts.rows else {}
    return {field: count for field, count in had.items() if count and not counts.filled.get(field)}


def _listed(fields: list[str]) -> str:
    return " and ".join(f"'{field}'" for field in fields[:5])

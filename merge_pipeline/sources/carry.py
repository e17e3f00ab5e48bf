"""A source's rows from one snapshot to the next. The result, its state, is always in member order."""

import datetime as dt
import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import TEXT, Ints, day_number, day_numbers, whole, with_columns
from merge_pipeline.columns.widen import column_or_nulls, stack, stack_tables
from merge_pipeline.sources import keys
from merge_pipeline.sources.layout import BORN, BORN_AT, CORRECTED, FIRST_SEEN, LAST_SEEN, ORIGIN, SNAPSHOT
from merge_pipeline.sources.origins import mint_origins
from merge_pipeline.sources.replace import Replacement, age, replace
from merge_pipeline.spec import Source, Spec


def advance(
    spec: Spec, source: Source, previous: dt.date | None, day: dt.date, old: pa.Table | None, new: pa.Table
) -> pa.Table:
    """The state after `new`, the snapshot of `day`. The snapshot before it was that of `previous`."""
    snapshot = arrays.dates(np.full(new.num_rows, day_number(day), np.int32))
    new = with_columns(new, {SNAPSHOT: snapshot, LAST_SEEN: pc.min_element_wise(new[LAST_SEEN], snapshot)})
    if old is None or previous is None:
        return _first_state(spec, source, new)
    old = _remembered(source, old, day - dt.timedelta(1))
    old = old.drop_columns([CORRECTED] if CORRECTED in old.column_names else [])
    replacement = replace(spec, source, old, new, day_numbers(old[SNAPSHOT]) == day_number(previous))
    new = with_columns(new, _inherited_identity(spec, source, old, new, replacement))
    new = with_columns(new, _inherited_keys(spec, old, new, replacement) | _corrections(old, new, replacement))
    carried = _remembered(source, old.take(np.flatnonzero(~replacement.gone)), day)
    return _in_member_order(stack_tables([new, carried]))


def between_snapshots(source: Source, snapshot: dt.date, day: dt.date, state: pa.Table) -> pa.Table:
    """On a later day, a static source's last snapshot still holds, and other rows may have been forgotten."""
    if source.static:
        current = pc.equal(state[SNAPSHOT], pa.scalar(snapshot))
        state = _in_member_order(
            with_columns(state, {LAST_SEEN: pc.if_else(current, pa.scalar(day), state[LAST_SEEN])})
        )
    return _remembered(source, state, day)


def _first_state(spec: Spec, source: Source, rows: pa.Table) -> pa.Table:
    """A live source's rows date from when they were seen, so it makes no difference on which day they were read."""

    def with_dates(some: pa.Table) -> pa.Table:
        first_seen = some[LAST_SEEN]
        if source.static and spec.start_date > dt.date.min:
            first_seen = pc.min_element_wise(first_seen, pa.scalar(spec.start_date))
        return with_columns(some, {FIRST_SEEN: first_seen, BORN: first_seen if source.is_live else some[SNAPSHOT]})

    order = _member_order(rows)
    ordered, origins = arrays.both(
        lambda: _reordered(rows, order), lambda: mint_origins(spec, source, with_dates(rows))
    )
    return with_columns(with_dates(ordered), {ORIGIN: origins if order is None else origins[order]})


def undated_state(spec: Spec, source: Source, day: dt.date, rows: pa.Table) -> pa.Table:
    """Rows that are no day's snapshot, as far as they had been seen by `day`."""
    today = pa.scalar(day, pa.date32())
    if pc.greater(whole(rows[LAST_SEEN]), today).true_count:
        rows = rows.filter(pc.less_equal(rows[LAST_SEEN], today).fill_null(True))
    last_seen = rows[LAST_SEEN].fill_null(today)
    return _first_state(spec, source, with_columns(rows, {LAST_SEEN: last_seen, SNAPSHOT: last_seen}))


def _remembered(source: Source, state: pa.Table, day: dt.date) -> pa.Table:
    """The state without the rows that are forgotten by `day`."""
    if source.forget_after is None:
        return state
    is_recent = day_number(day) - day_numbers(state[LAST_SEEN]) <= source.forget_after
    keep = is_recent | (day_numbers(state[SNAPSHOT]) == day_number(day))
    return state if keep.all() else state.filter(keep)


def _predecessors(old: pa.Table, count: int, olds: list[Ints], news: list[Ints]) -> Ints:
    """For each new row, the oldest of the rows paired with it, or -1."""
    old_rows, new_rows = np.concatenate(olds), np.concatenate(news)
    return np.append(old_rows, -1)[groups.argmin(new_rows, age(old)[old_rows], count)]


def _inherited_identity(
    spec: Spec, source: Source, old: pa.Table, new: pa.Table, replacement: Replacement
) -> dict[str, pa.Array]:
    pairs = replacement.pairs
    predecessor = _predecessors(old, new.num_rows, [p.old for p in pairs], [p.new for p in pairs])
    newborn = np.flatnonzero(predecessor < 0)
    origins = np.append(whole(old[ORIGIN]).to_numpy(), np.uint64(0))[predecessor]
    origins[newborn] = mint_origins(spec, source, with_columns(new, {BORN: new[SNAPSHOT]}).take(newborn))
    return {
        FIRST_SEEN: arrays.dates(np.minimum(replacement.first_seen, day_numbers(new[LAST_SEEN]))),
        BORN: pc.coalesce(arrays.pick(whole(old[BORN]), predecessor), new[SNAPSHOT]),
        BORN_AT: pc.coalesce(arrays.pick(whole(old[BORN_AT]), predecessor), new[BORN_AT]),
        ORIGIN: pa.array(origins),
    }


def _inherited_keys(spec: Spec, old: pa.Table, new: pa.Table, replacement: Replacement) -> dict[str, pa.Array]:
    columns = {}
    for name, codes in replacement.codes.items():
        pairs = [p for p in replacement.pairs if spec.field(name).sticky or name in p.higher_fields]
        dropped = [(codes[p.old] >= 0) & (codes[old.num_rows + p.new] < 0) for p in pairs]
        if any(some.any() for some in dropped):
            olds, news = zip(*((p.old[some], p.new[some]) for p, some in zip(pairs, dropped, strict=True)), strict=True)
            giver = _predecessors(old, new.num_rows, list(olds), list(news))
            rows = np.where(giver >= 0, giver, old.num_rows + np.arange(new.num_rows))
            columns[name] = stack([old[name], column_or_nulls(new, name)]).take(rows)
    return columns


def _corrections(old: pa.Table, new: pa.Table, replacement: Replacement) -> dict[str, pa.Array]:
    descriptions: list[pa.Array] = []
    position = np.full(new.num_rows, -1)
    for pairs in replacement.pairs:
        changed = np.zeros(len(pairs.old), bool)
        for name in pairs.higher_fields:
            before, after = replacement.codes[name][pairs.old], replacement.codes[name][old.num_rows + pairs.new]
            changed |= (before >= 0) & (after >= 0) & (before != after)
        if changed.any():
            position[pairs.new[changed]] = sum(len(some) for some in descriptions) + np.arange(changed.sum())
            replaced = old.take(pairs.old[changed])
            descriptions.append(keys.describe(list(replacement.codes), functools.partial(column_or_nulls, replaced)))
    return {CORRECTED: arrays.pick(whole(pa.chunked_array(descriptions, TEXT)), position)} if descriptions else {}


def _in_member_order(rows: pa.Table) -> pa.Table:
    return _reordered(rows, _member_order(rows))


def _member_order(rows: pa.Table) -> Ints | None:
    """Newest last_seen first, or None if it is so. Newer snapshots, then file order, break ties."""
    last_seen = day_numbers(rows[LAST_SEEN])
    if (last_seen[1:] <= last_seen[:-1]).all():
        return None
    staleness = last_seen.max() - last_seen
    # NumPy has a radix sort for small integers.
    return np.argsort(staleness.astype(np.min_scalar_type(staleness.max())), kind="stable")


def _reordered(rows: pa.Table, order: Ints | None) -> pa.Table:
    if order is None:
        return rows
    columns = arrays.in_parallel(lambda column: pc.take(whole(column), order, boundscheck=False), rows.columns)
    return pa.table(columns, rows.column_names)

"""Following the rows that a steward saw to another day, before that day is matched.

seen on day 1            day 2                    the decision
crm 7, ann@              crm 7, ann@new           follows: an id always tells a row
list, Oak Avenue, ...    list, Oak Ave, ...       follows: carrying has found it to be the same row
mail 12, Uwe, Kiel       mail 12, Ann, Oslo       lapses: the key is the same, but most of its values are not
"""

import datetime as dt
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property

import numpy as np

from merge_pipeline.columns import arrays, groups, lookup
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask, day_number, end_to_end
from merge_pipeline.identity.same_rows import by_origin_and_place
from merge_pipeline.matching.selecting import as_seen, certain_fields, has_a_key, is_certain, same_values, select
from merge_pipeline.records.decisions import Followed, Named
from merge_pipeline.records.tables import MISSING
from merge_pipeline.sources import keys
from merge_pipeline.sources.carrying.earlier import bare_hashes
from merge_pipeline.sources.members import Members
from merge_pipeline.sources.moved_keys import moved_between
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import Override, Selector, values_in

_SAMPLE = 2000  # rows of a source, from which to learn what most of them keep
_MOST_LOOKALIKES = 6


def at_first_sight(spec: Spec, members: Members, day: dt.date, overrides: Sequence[Override]) -> dict[str, Followed]:
    """For overrides whose `seen` is this day, and for those that go by values alone."""
    selectors = [selector for override in overrides for selector in _to_follow(override)]
    found = as_seen(spec, members, selectors)
    named = []
    for rows, key in zip(found, _best_keys(spec, members, found), strict=True):
        origins = members.origin[rows].tolist()
        named.append(Named(found=origins, seen=origins, key=key, key_since=day))
    named = _with_lookalikes(spec, members, selectors, named, lambda: np.ones(members.count, bool))
    blank = {one.fingerprint: Followed(keeps_key=one.action in ("link", "set")) for one in overrides}
    return _with_named(overrides, blank, iter(named))


def follow(
    spec: Spec,
    then: Members,
    members: Members,
    day: dt.date,
    overrides: Sequence[Override],
    with_same_files: Collection[str] = (),
) -> dict[str, Followed]:
    """For overrides that `then.followed` has. Those members may be of an earlier day or of a later one."""
    selectors = [selector for override in overrides for selector in _to_follow(override)]
    before = [named for override in overrides for named in then.followed[override.fingerprint].named]
    is_plain = [_goes_by_values(spec, selector) for selector in selectors]
    by_values = iter(select(spec, members, [one for one, plain in zip(selectors, is_plain, strict=True) if plain]))
    others = [pair for pair, plain in zip(zip(selectors, before, strict=True), is_plain, strict=True) if not plain]
    following = _Following(spec, then, members, with_same_files)
    by_origin = following.named(others)
    named = [
        one.model_copy(update={"found": members.origin[next(by_values)].tolist()}) if plain else next(by_origin)
        for one, plain in zip(before, is_plain, strict=True)
    ]
    named = _with_lookalikes(spec, members, selectors, named, following.is_newcomer)

    found = members.with_origins([one.found for one in named])
    for i, key in enumerate(_best_keys(spec, members, found)):
        if len(found[i]) and key != named[i].key:
            named[i] = named[i].model_copy(update={"key": key, "key_since": day})
    return _with_named(overrides, then.followed, iter(named))


class _Following:
    def __init__(self, spec: Spec, then: Members, now: Members, with_same_files: Collection[str]) -> None:
        self.with_same_files = with_same_files
        self.spec = spec
        self.then = then
        self.now = now
        self._samples: dict[int, tuple[Ints, dict[str, np.ndarray]]] = {}

    def named(self, names: Sequence[tuple[Selector, Named]]) -> Iterator[Named]:
        were = self.then.with_origins([named.seen for _, named in names])
        seen = [self._origins_now(named.seen, rows) for (_, named), rows in zip(names, were, strict=True)]
        present = self.now.with_origins(seen)
        is_same = same_values(self.spec, self.now, [selector for selector, _ in names], present)
        for i, (selector, named) in enumerate(names):
            rows = present[i]
            kept = named.kept
            is_told = np.ones(len(rows), bool)
            if not is_certain(self.spec, selector):
                kept = self._kept(selector, named, were[i])
                is_steady = [kept.get(field, 1) > 0.5 for field, _ in values_in(selector)]
                is_told = 2 * is_same[i][is_steady].sum(axis=0) >= sum(is_steady)
                is_told &= ~self._has_lost_its_key(named, rows)
            doubtful = self.now.origin[rows[~is_told]].tolist() if len(rows) else named.doubtful
            found = self.now.origin[rows[is_told]].tolist()
            yield named.model_copy(update={"found": found, "seen": seen[i], "doubtful": doubtful, "kept": kept})

    def is_newcomer(self) -> Mask:
        return ~groups.marked(self._same_row, self.now.count)

    @cached_property
    def _same_row(self) -> Ints:
        return by_origin_and_place(self.then, self.now, self.with_same_files)

    def _origins_now(self, origins: list[int], rows: Ints) -> list[int]:
        """An edited spec can give a row another origin. One that is gone keeps its own, since it may come back."""
        rows = rows[self._same_row[rows] != NONE] if len(rows) else rows
        now = dict(zip(self.then.origin[rows].tolist(), self.now.origin[self._same_row[rows]].tolist(), strict=True))
        return [now.get(origin, origin) for origin in origins]

    def _kept(self, selector: Selector, named: Named, were: Ints) -> dict[str, float]:
        """Judged by the source's other rows, or a lone row's every change would look usual."""
        if not len(were):
            return named.kept
        sample, is_kept = self._sample_of(int(self.then.source[were[0]]))
        others = ~np.isin(sample, were)
        shares = {field: named.kept.get(field, 1.0) for field, _ in values_in(selector)}
        for field in shares.keys() & is_kept.keys() if others.any() else ():
            shares[field] *= float(is_kept[field][others].mean())
        return {field: round(share, 6) for field, share in shares.items() if share < 1}

    def _sample_of(self, source: int) -> tuple[Ints, dict[str, np.ndarray]]:
        """Some rows that the source still sends, and by field whether each has kept its value."""
        if source not in self._samples:
            rows = np.arange(*self.then.starts[source : source + 2])
            rows = rows[self._same_row[rows] != NONE]
            rows = rows[~arrays.mask(self.now.column(MISSING))[self._same_row[rows]]]
            rows = rows[:: max(1, len(rows) // _SAMPLE)]
            chosen, position = np.unique(self._same_row[rows], return_inverse=True)
            then = self.then.take(rows)
            now = self.now.take(chosen)
            is_kept = {
                field: bare_hashes(then.as_written(field)) == bare_hashes(now.as_written(field))[position]
                for field in then.fields
            }
            self._samples[source] = rows, is_kept
        return self._samples[source]

    def _has_lost_its_key(self, named: Named, rows: Ints) -> np.ndarray:
        """A row that is known by its key describes someone else once that key has moved."""
        key = np.full(len(rows), named.key, np.uint64)
        since = np.full(len(rows), day_number(named.key_since or dt.date.max))
        last_seen = self.now.last_seen[rows]
        return moved_between(self.now.moves, key, since, np.maximum(last_seen, since))


def _to_follow(override: Override) -> Sequence[Selector]:
    is_by_id = any("golden_id" in selector for selector in override.selectors)
    return override.all_selectors if override.seen and not is_by_id else ()


def _goes_by_values(spec: Spec, selector: Selector) -> bool:
    """An id or a permanent key does, unless further values had to tell the row from another with the same."""
    fields = certain_fields(spec, selector)
    return bool(fields) and all(name in fields for name, _ in values_in(selector))


def _with_named(
    overrides: Sequence[Override], records: dict[str, Followed], named: Iterator[Named]
) -> dict[str, Followed]:
    return {
        one.fingerprint: records[one.fingerprint].model_copy(update={"named": [next(named) for _ in _to_follow(one)]})
        for one in overrides
    }


def _best_keys(spec: Spec, members: Members, found: Sequence[Ints]) -> list[int]:
    """That of the first of each list of members, or 0."""
    firsts = np.array([rows[0] if len(rows) else NONE for rows in found], np.int64)
    chosen = np.unique(firsts[firsts != NONE])
    best: Hashes = np.zeros(len(chosen) + 1, np.uint64)
    few = members.take(chosen)
    for tier in reversed(spec.merge.tiers):
        hashes = np.append(keys.key_hashes(spec, tier.fields, few.as_written), np.uint64(0))
        best = np.where(hashes != 0, hashes, best)
    return list(best[lookup.index_in(firsts, chosen)].tolist())


def _with_lookalikes(
    spec: Spec, members: Members, selectors: Sequence[Selector], named: list[Named], may_be_it: Callable[[], Mask]
) -> list[Named]:
    """A row without a key that is lost may be one that has the most of its values: two or more, and at least half."""
    lost = [i for i, one in enumerate(named) if not (one.found or one.doubtful or is_certain(spec, selectors[i]))]
    lost = [i for i in lost if not has_a_key(spec, selectors[i])]
    if not lost:
        return named
    eligible = np.flatnonzero(may_be_it())
    few = members.take(eligible)
    named = list(named)
    sources = [{name: value for name, value in selectors[i].items() if name == "source"} for i in lost]
    asked = [
        source | dict([value]) for i, source in zip(lost, sources, strict=True) for value in values_in(selectors[i])
    ]
    holders = iter(select(spec, few, asked))
    for i in lost:
        rows, count = np.unique(end_to_end(next(holders) for _ in values_in(selectors[i])), return_counts=True)
        is_best = (count == count.max(initial=0)) & (count >= max(2, len(values_in(selectors[i])) / 2))
        origins = members.origin[eligible[rows[is_best][:_MOST_LOOKALIKES]]]
        named[i] = named[i].model_copy(update={"doubtful": origins.tolist()})
    return named

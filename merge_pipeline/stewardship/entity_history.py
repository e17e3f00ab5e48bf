"""What happened to one entity from each published day to the next, who or what caused it, and why it came out so.

2 March   It was merged with Ex. Mills.
          city: Austin -> Denver. crm sent a new value. crm's address was updated most recently, on 1 March.
3 March   price: 12 -> (empty). No file arrived from prices. Only a value that was sent on this day counts.
"""

import datetime as dt
import functools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns import lookup
from merge_pipeline.columns.arrays import NONE, Hashes, Ints
from merge_pipeline.columns.text import texts
from merge_pipeline.records.tables import ORIGIN, SOURCE
from merge_pipeline.stewardship.captions import caption
from merge_pipeline.store.explain import Json, explain_clusters, masked_entity
from merge_pipeline.store.publication import Publication
from merge_pipeline.store.store import Store
from merge_pipeline.wording import counted, listed

_DECISIONS = {
    "link": "said that these rows are one entity",
    "keep_apart": "said that it differs from another entity",
    "separate": "set a row apart",
    "take_out": "took a row out",
    "master": "chose its master row",
}


@dataclass(frozen=True)
class _State:
    """The entity on one day."""

    publication: Publication
    cluster: Ints  # a list of one, or of none

    @functools.cached_property
    def entity(self) -> Json:
        day = self.publication
        return explain_clusters(day.key_spec, day.merged, day.day, self.cluster)[0]

    @functools.cached_property
    def values(self) -> dict[str, str | None]:
        return {name: field["value"] for name, field in self.entity["fields"].items()} if len(self.cluster) else {}

    @functools.cached_property
    def sources(self) -> dict[int, str]:
        """By the origin of each member."""
        clusters = self.publication.merged.clusters
        few = clusters.members.only_columns([ORIGIN, SOURCE]).take(
            np.flatnonzero(np.isin(clusters.cluster, self.cluster))
        )
        return dict(zip(few.origin.tolist(), map(str, texts(few.source_names)), strict=True))

    def clusters_of(self, origins: Hashes) -> Ints:
        clusters = self.publication.merged.clusters
        return np.append(clusters.cluster, NONE)[lookup.index_in(origins, clusters.members.origin)]


def versions(store: Store, days: Sequence[dt.date], golden_id: str, private: Collection[str] = ()) -> list[Json]:
    """Of those of these published days on which anything happened to it, oldest first."""

    def on(publication: Publication) -> _State:
        return _State(publication, publication.merged.clusters.with_id(golden_id))

    before = store.manifest_before(days[0]) if days else None
    then = on(Publication(store, before)) if before else None
    is_pruned_before = bool(days) and any(pruned < days[0] for pruned in store.pruned_days())
    found = []
    for day in days:
        now = on(Publication.open(store, day))
        if version := _version(then, now, private, is_oldest_kept=is_pruned_before and not then):
            found.append({"date": str(day), "fields": {}, "events": []} | version)
        then = now
    return found


def _version(then: _State | None, now: _State, private: Collection[str], is_oldest_kept: bool) -> Json | None:
    was_there = then is not None and len(then.cluster) > 0
    if not len(now.cluster):
        return (
            {"change": "removed", "events": list(_rows_that_left(then, now, private))} if then and was_there else None
        )

    shown = masked_entity(now.entity, now.publication.merged.recipe, private)["fields"]
    if not (then and was_there):
        fields = {name: {"old": None, "new": one["value"]} for name, one in shown.items() if one["value"] is not None}
        if is_oldest_kept:
            return {"change": "oldest", "fields": fields, "events": ["The days before this one have been pruned."]}
        sources = listed(now.sources.values())
        events = list(_rows_that_came(then, now, private)) if then else [f"It began with rows of {sources}."]
        return {"change": "added", "fields": fields, "events": [*events, *_decisions(then, now)]}

    before = masked_entity(then.entity, then.publication.merged.recipe, private)["fields"]
    fields = {
        name: {
            "old": before.get(name, {}).get("value"),
            "new": shown.get(name, {}).get("value"),
            "cause": _cause(then, now, name),
            "why": shown.get(name, {}).get("why"),
        }
        for name in {**then.values, **now.values}
        if then.values.get(name) != now.values.get(name)
    }
    moves = [*_rows_that_came(then, now, private), *_rows_that_left(then, now, private)]
    events = list(dict.fromkeys([*moves, *_decisions(then, now)]))
    return {"change": "changed", "fields": fields, "events": events} if fields or events else None


def _rows_that_came(then: _State, now: _State, private: Collection[str]) -> Iterator[str]:
    for cluster, rows in _moved(now, then):
        if cluster == NONE:
            yield f"{rows} {'joined it' if len(then.cluster) else 'began it'}."
        elif then.publication.merged.clusters.ids[cluster] in now.publication.merged.clusters.ids:
            yield f"{rows} {'came over' if len(then.cluster) else 'split off'} from {_name(then, cluster, private)}."
        else:
            yield f"It was merged with {_name(then, cluster, private)}, which brought {rows}."


def _rows_that_left(then: _State, now: _State, private: Collection[str]) -> Iterator[str]:
    for cluster, rows in _moved(then, now):
        if cluster == NONE:
            yield f"{rows} left: deleted, filtered out or forgotten."
        elif not len(now.cluster):
            yield f"It was merged into {_name(now, cluster, private)}."
        else:
            yield f"{rows} split off, to {_name(now, cluster, private)}."
            yield from _decisions(then, _State(now.publication, np.array([cluster])))


def _moved(here: _State, there: _State) -> Iterator[tuple[int, str]]:
    """The entity's rows that it does not have on the other day, in words, by the cluster that has them there."""
    origins = np.array([origin for origin in here.sources if origin not in there.sources], np.uint64)
    clusters = there.clusters_of(origins) if len(origins) else np.zeros(0, np.int32)
    for cluster in dict.fromkeys(clusters.tolist()):
        sources = [here.sources[origin] for origin in origins[clusters == cluster].tolist()]
        yield cluster, f"{counted(len(sources), 'row')} of {listed(sources)}"


def _name(state: _State, cluster: int, private: Collection[str]) -> str:
    day = state.publication
    return caption(day.key_spec, day.merged, cluster, private)


def _decisions(then: _State | None, now: _State) -> Iterator[str]:
    def of(state: _State | None) -> list[tuple[str, str | None, str]]:
        overrides = state.entity["overrides"] if state and len(state.cluster) else ()
        return [(one["action"], one["author"], one["reason"]) for one in overrides if one["action"] in _DECISIONS]

    for action, author, reason in (one for one in dict.fromkeys(of(now)) if one not in of(then)):
        yield f"{author or 'A steward'} {_DECISIONS[action]}: {reason}."


def _cause(then: _State, now: _State, name: str) -> str | None:
    """What was different on the day. None, where the sentence on why the value won says it all."""
    old, new = (state.entity["fields"].get(name) for state in (then, now))
    manifests = (then.publication.manifest, now.publication.manifest)
    if new and new["rule"] == "override":
        return None
    if old and old["rule"] == "override":
        return "The steward's decision no longer holds."
    if not (old and new) or (old["rules"], old["expression"]) != (new["rules"], new["expression"]):
        return "The spec was changed."

    was, has = (dict(zip(state.sources, state.entity["members"], strict=True)) for state in (then, now))
    both = [(was[origin], has[origin]) for origin in has if origin in was]
    changed = [(one, other) for one, other in both if one["values"].get(name) != other["values"].get(name)]
    if reference := next(
        (other["references"][name] for one, other in changed if _has_same_cell(one, other, name)), None
    ):
        return f"The cell is the same, but {reference['spec']} has changed."
    if changed:
        is_emptied = all(other["values"][name] is None for _, other in changed)
        return f"{listed(other['source'] for _, other in changed)} sent {'no' if is_emptied else 'a new'} value."
    if stale := [one["source"] for one in new["candidates"] if one["outcome"] == "stale"]:
        missing = [one.source for one in manifests[1].clusters.sources if not one.arrived and one.source in stale]
        return f"No file arrived from {listed(missing)}." if missing else f"{listed(stale)} did not send its row."
    if any(one["values"].get(name) for origin, one in has.items() if origin not in was):
        return "A row that is new to it has a value."
    if any(one["values"].get(name) for origin, one in was.items() if origin not in has):
        return "A row that had a value has left it."
    return "The spec was changed." if manifests[0].clusters.spec != manifests[1].clusters.spec else None


def _has_same_cell(one: Json, other: Json, field: str) -> bool:
    cells = [member["references"].get(field, {}).get("cell") for member in (one, other)]
    return cells[0] is not None and cells[0] == cells[1]

"""How a day's entities hang together with each other's and with other specs': links, referrers and trees."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from merge_pipeline.columns.arrays import NONE, Ints
from merge_pipeline.errors import NotFoundError
from merge_pipeline.matching.clusters import id_text
from merge_pipeline.records.recipe import hierarchy_columns
from merge_pipeline.spec.consistency import GOLDEN_ID_FORM
from merge_pipeline.stewardship.console.desk import Desk
from merge_pipeline.stewardship.console.open_day import OpenDay

_ANCESTORS_SHOWN = 8
_SIBLINGS_SHOWN = 5
_LEVELS_BELOW = 3
_CHILDREN_SHOWN = 10  # of one entity
_DESCENDANTS_SHOWN = 60


@dataclass(frozen=True)
class Link:
    spec: str
    golden_id: str
    name: str | None  # none, if its spec does not have that id on the day


@dataclass(frozen=True)
class Referrers:
    spec: str
    field: str
    clusters: Ints


@dataclass
class Node:
    """An entity in the drawing of a tree."""

    link: Link
    children: list["Node"] = field(default_factory=list)
    hidden_children: int = 0
    hidden_levels: int = 0  # between it and its child


class Relations:
    def __init__(self, desks: Mapping[str, Desk], name: str, day: OpenDay, reveals: bool) -> None:
        self._desks = desks
        self._name = name
        self._day = day
        self._reveals = reveals
        self._open: dict[str, OpenDay | None] = {name: day}
        self.hierarchies = [one for one, to in day.merged.recipe.references.items() if to.spec == name]
        self._spec_of_field = day.links | {hierarchy_columns(one)[0]: name for one in self.hierarchies}

    def links_in(self, field: str, value: str | None) -> list[Link]:
        """None for a field that holds no golden ids. A collected one has several."""
        spec = self._spec_of_field.get(field)
        return [self.link_to(spec, one) for one in re.findall(GOLDEN_ID_FORM, value or "")] if spec else []

    def in_words(self, field: str, value: str | None) -> str:
        """The value, with names in place of golden ids."""
        return ", ".join(link.name or link.golden_id for link in self.links_in(field, value)) or value or ""

    def with_names(self, spec: str, sentence: str) -> str:
        """Ids in quotes are what a cell held, and stay."""
        return re.sub(f"(?<!'){GOLDEN_ID_FORM}", lambda found: self.link_to(spec, found[0]).name or found[0], sentence)

    def links(self, spec: str, clusters: Ints) -> list[Link]:
        day = self._day_of(spec)
        assert day
        names = day.captions(self._private(spec, day)).take(clusters).to_pylist()
        ids = id_text(day.merged.clusters.ids[clusters]).to_pylist()
        return [Link(spec, golden_id, name) for golden_id, name in zip(ids, names, strict=True)]

    def referrers(self, golden_id: str) -> list[Referrers]:
        """In every spec that is served. A private reference does not show from this end either."""
        found = []
        for name, desk in self._desks.items():
            is_related = self._name in (name, *(parent.name for parent in desk.spec().parents))
            if is_related and (day := self._day_of(name)):
                fields = (one for one, to in day.links.items() if to == self._name)
                shown = (one for one in fields if one not in self._private(name, day))
                found += [Referrers(name, one, day.referring_to(golden_id, one)) for one in shown]
        return [one for one in found if len(one.clusters)]

    def trees(self, cluster: int) -> dict[str, Node]:
        """By field, for each hierarchy in which the entity is not alone."""
        shown = (one for one in self.hierarchies if one not in self._private(self._name, self._day))
        trees = {one: self._tree(one, cluster) for one in shown}
        return {one: tree for one, tree in trees.items() if tree.children or tree.hidden_children}

    def _tree(self, field: str, cluster: int) -> Node:
        """Its ancestors, and its first siblings and descendants. A circle is drawn once."""
        hierarchy = self._day.hierarchy(field)
        line = [cluster]
        while len(line) <= _ANCESTORS_SHOWN and (parent := int(hierarchy.parent[line[-1]])) not in (NONE, *line):
            line.append(parent)
        root = int(hierarchy.top[cluster])
        if is_cut := root not in line and hierarchy.parent[root] == NONE:
            line.append(root)

        nodes = [Node(link) for link in self.links(self._name, np.array(line))]
        for below, above, place in zip(nodes, nodes[1:], line[1:], strict=False):
            siblings = np.setdiff1d(np.flatnonzero(hierarchy.parent == place), line, assume_unique=True)
            shown = siblings[: _SIBLINGS_SHOWN * (place == line[1])]
            above.children = [below, *map(Node, self.links(self._name, shown))]
            above.hidden_children = len(siblings) - len(shown)
        if is_cut:
            nodes[-1].hidden_levels = int(hierarchy.depth[line[-2]]) - 1
        self._add_descendants(nodes[0], hierarchy.parent, line)
        return nodes[-1]

    def _add_descendants(self, node: Node, parent: Ints, line: list[int]) -> None:
        room = _DESCENDANTS_SHOWN
        waiting = [(node, line[0], 0)]
        for above, place, level in waiting:  # which grows, a level at a time
            children = np.setdiff1d(np.flatnonzero(parent == place), line, assume_unique=True)
            shown = children[: min(room, _CHILDREN_SHOWN) * (level < _LEVELS_BELOW)]
            above.children = [Node(link) for link in self.links(self._name, shown)]
            above.hidden_children = len(children) - len(shown)
            room -= len(shown)
            waiting += [(child, one, level + 1) for child, one in zip(above.children, shown.tolist(), strict=True)]

    def link_to(self, spec: str, golden_id: str) -> Link:
        day = self._day_of(spec)
        found = self.links(spec, day.merged.clusters.with_id(golden_id)) if day else []
        return found[0] if found else Link(spec, golden_id, None)

    def _day_of(self, spec: str) -> OpenDay | None:
        if spec not in self._open:
            self._open[spec] = None
            with contextlib.suppress(KeyError, NotFoundError):
                self._open[spec] = self._desks[spec].day(str(self._day.day))
        return self._open[spec]

    def _private(self, spec: str, day: OpenDay) -> frozenset[str]:
        return frozenset(() if self._reveals else self._desks[spec].private(day))

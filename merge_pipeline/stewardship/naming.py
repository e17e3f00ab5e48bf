"""Naming rows in an override, so that it means just those rows, on later days too and in any order.

A row is named by what its source knows it by from day to day:

    its id                      {source: crm, contact_id: C7}
    or its best key             {source: orders, vin: null, von: O7}     null, lest a later car with O7 be meant
    or else all its values      {source: list, given: samuel, surname: ryan, born: 1961-04-02}

Where other rows fit that too, fields are added that tell it from them.
"""

from collections.abc import Collection

import numpy as np

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.columns.text import texts
from merge_pipeline.errors import MergeError
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.members import keys
from merge_pipeline.members.selection import select
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import NOT_FIELDS
from merge_pipeline.survivorship.recipe import Recipe

Selector = dict[str, str | None]


class Names:
    """For some members at once, since finding what else fits a name reads whole columns."""

    def __init__(self, spec: Spec, clusters: Clusters, recipe: Recipe, members: Ints) -> None:
        self.clusters = clusters
        self.recipe = recipe
        chosen = np.unique(members)
        self._values = dict(zip(chosen.tolist(), _values_to_name_by(spec, clusters, chosen), strict=True))
        self._short = {member: self._by_identity(values) for member, values in self._values.items()}
        self._fitting = dict(zip(self._short, select(spec, clusters.members, list(self._short.values())), strict=True))
        alike = np.unique(np.concatenate([chosen, *self._fitting.values()]))
        few = clusters.members.take(alike)
        self._place = {member: i for i, member in enumerate(alike.tolist())}
        # Keys and text say more lastingly which row is meant than a price or a date does.
        fields = sorted(few.fields, key=lambda f: (f not in recipe.compared_fields, not arrays.is_text(few.type_of(f))))
        self._compared = {field: texts(keys.comparable(few.column(field), spec.field(field))) for field in fields}

    def of_entity(self, member: int, meant: Collection[int]) -> Selector:
        """Names the member, and at most other rows of its entity. Twins of it must be in the entities of `meant`."""
        cluster = self.clusters.cluster
        fitting = self._fitting[member]
        selector, twins = self._told_from(member, fitting[cluster[fitting] != cluster[member]].tolist())
        return _unless_twins(selector, not np.isin(cluster[twins], cluster[list(meant)]).all())

    def of_row(self, member: int, meant: Collection[int]) -> Selector:
        """Names the member alone. Twins of it must be among `meant`."""
        selector, twins = self._told_from(
            member, [other for other in self._fitting[member].tolist() if other != member]
        )
        return _unless_twins(selector, not set(twins) <= set(meant))

    def _by_identity(self, values: Selector) -> Selector:
        source = {"source": values["source"]}
        if values.get(id_field := self.recipe.source_ids.get(str(values["source"]), "")):
            return source | {id_field: values[id_field]}
        lacking: Selector = {}
        for fields in self.recipe.exact_tiers:
            if all(values.get(field) for field in fields):
                return source | lacking | {field: values[field] for field in fields}
            lacking |= {field: values[field] for field in fields if field in values}
        return {
            field: value for field, value in values.items() if value is not None or field in self.recipe.compared_fields
        }

    def _told_from(self, member: int, others: list[int]) -> tuple[Selector, list[int]]:
        selector = dict(self._short[member])
        values = self._values[member]
        for field, column in self._compared.items():
            same = [other for other in others if column[self._place[other]] == column[self._place[member]]]
            if len(same) < len(others) and field in values:
                selector[field] = values[field]
                others = same
        return selector, others


def _values_to_name_by(spec: Spec, clusters: Clusters, chosen: Ints) -> list[Selector]:
    """Each member's source and values, without any by which it would not be found again."""
    few = clusters.members.take(chosen)
    values: list[Selector] = [{"source": source} for source in texts(few.source_names)]
    for field in (field for field in few.fields if field not in NOT_FIELDS):
        written = texts(few.column(field))
        distinct = list(dict.fromkeys(written))
        found = dict(zip(distinct, select(spec, few, [{field: value} for value in distinct]), strict=True))
        for i in (i for i, value in enumerate(written) if i in found[value]):
            values[i][field] = written[i]
    return values


def _unless_twins(selector: Selector, has_twins: bool) -> Selector:
    if has_twins or not any(value for field, value in selector.items() if field != "source"):
        raise MergeError(
            f"a row of {selector['source']} has the same values as another, so no override can tell them apart. "
            "Give that source an `id`."
        )
    return selector

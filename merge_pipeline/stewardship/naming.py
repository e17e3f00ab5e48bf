"""Naming rows in an override, so that on the day that the steward saw, it means just those rows.

A row is named by what its source knows it by from day to day:

    its id                      {source: crm, contact_id: C7}
    or its best key             {source: mail, email: null, phone: 555-0101, name: Ann Alder, city: Oslo}
    or else all its values      {source: list, given: samuel, surname: ryan, born: 1961-04-02}

A key that is not permanent may pass to someone else, so some of the row's other values go with it. Where other rows
fit the name too, fields are added that tell it from them.
"""

from collections.abc import Collection

import numpy as np

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.columns.text import texts
from merge_pipeline.errors import MergeError
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.selecting import is_certain, select
from merge_pipeline.records.recipe import Recipe
from merge_pipeline.sources import keys
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import NOT_FIELDS, values_in

Selector = dict[str, str | None]
_MOST_VALUES_TO_TELL_BY = 6


class Names:
    """For some members at once, since finding what else fits a name reads whole columns."""

    def __init__(self, spec: Spec, clusters: Clusters, recipe: Recipe, members: Ints) -> None:
        self.spec = spec
        self.clusters = clusters
        self.recipe = recipe
        chosen = np.unique(members)
        self._values = dict(zip(chosen.tolist(), _values_to_name_by(spec, clusters, chosen), strict=True))
        self._short = {member: self._by_identity(values) for member, values in self._values.items()}
        self._fitting = dict(zip(self._short, select(spec, clusters.members, list(self._short.values())), strict=True))
        by_key = {member: self._by_permanent_key(values) for member, values in self._values.items()}
        self._permanent = {member: key for member, key in by_key.items() if key}
        holders = select(spec, clusters.members, list(self._permanent.values()))
        self._holders = dict(zip(self._permanent, holders, strict=True))
        self._constants = [name for source in spec.sources for name in (*source.constants, source.source_column)]
        alike = np.unique(np.concatenate([chosen, *self._fitting.values()]))
        few = clusters.members.take(alike)
        self._place = {member: i for i, member in enumerate(alike.tolist())}
        # Keys and text say more lastingly which row is meant than a price or a date does.
        fields = sorted(few.fields, key=lambda f: (f not in recipe.compared_fields, not arrays.is_text(few.type_of(f))))
        self._compared = {field: texts(keys.comparable(few.as_written(field), spec.field(field))) for field in fields}

    def of_entity(self, member: int, meant: Collection[int]) -> Selector:
        """By the member's permanent key, if no other entity has that. It outlasts any one row."""
        cluster = self.clusters.cluster
        if member in self._holders and (cluster[self._holders[member]] == cluster[member]).all():
            return self._permanent[member]
        return self.of_member(member, meant)

    def of_member(self, member: int, meant: Collection[int]) -> Selector:
        """Names the member, its twins, and at most other rows of its entity.

        A twin is the same in every value. It must be in an entity of `meant`, or have only twins beside it.
        """
        cluster = self.clusters.cluster
        fitting = self._fitting[member]
        selector, twins = self._told_from(member, fitting[cluster[fitting] != cluster[member]].tolist())
        elsewhere = np.setdiff1d(cluster[twins], cluster[list(meant)])
        if len(elsewhere) and not np.isin(np.flatnonzero(groups.among(cluster, elsewhere)), twins).all():
            raise _cannot_tell(selector, "Give that source an `id`.")
        return self._with_telling_values(member, selector)

    def of_row(self, member: int, meant: Collection[int]) -> Selector:
        """Names the member alone. Twins of it must be among `meant`."""
        others = [other for other in self._fitting[member].tolist() if other != member]
        selector, twins = self._told_from(member, others)
        if not set(twins) <= set(meant):
            raise _cannot_tell(selector, "Give that source an `id`, or take them out together.")
        return self._with_telling_values(member, selector)

    def _with_telling_values(self, member: int, selector: Selector) -> Selector:
        """Words say more of who is meant than numbers do."""
        if not values_in(selector):
            raise _cannot_tell(selector, "Give that source an `id`.")
        if is_certain(self.spec, selector):
            return selector
        values = [one for one in values_in(self._values[member]) if one[0] not in (*selector, *self._constants)]
        values.sort(key=lambda one: not any(map(str.isalpha, str(one[1]))))
        return selector | dict(values[:_MOST_VALUES_TO_TELL_BY])

    def _by_permanent_key(self, values: Selector) -> Selector | None:
        tiers = (fields for number, fields in enumerate(self.recipe.exact_tiers) if self.spec.is_permanent(number))
        return next(({name: values[name] for name in fields} for fields in tiers if all(map(values.get, fields))), None)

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
        written = texts(few.as_written(field))
        distinct = list(dict.fromkeys(written))
        found = dict(zip(distinct, select(spec, few, [{field: value} for value in distinct]), strict=True))
        for i in (i for i, value in enumerate(written) if i in found[value]):
            values[i][field] = written[i]
    return values


def _cannot_tell(selector: Selector, remedy: str) -> MergeError:
    return MergeError(
        f"a row of {selector['source']} has the same values as another, so no override can tell them apart. {remedy}"
    )

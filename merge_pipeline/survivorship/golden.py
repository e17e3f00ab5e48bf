"""Building the golden table: first each cluster's master, then each field."""

import datetime as dt
import functools
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import TEXT, Ints, Mask
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.sources.convert import ARROW_TYPES
from merge_pipeline.spec import Spec
from merge_pipeline.survivorship import overrides, rules, verdicts
from merge_pipeline.survivorship.aggregates import aggregate
from merge_pipeline.survivorship.candidates import Candidates
from merge_pipeline.survivorship.golden_rows import GoldenRows, golden_table, seen_dates
from merge_pipeline.survivorship.merged import Merged
from merge_pipeline.survivorship.policies import Policy, master_rules, policies
from merge_pipeline.survivorship.recipe import MASTER, Decision, Recipe
from merge_pipeline.survivorship.verdicts import Verdicts


class GoldenBuilder:
    def __init__(self, spec: Spec, clusters: Clusters, day: dt.date) -> None:
        self.spec, self.clusters, self.day, self.members = spec, clusters, day, clusters.members
        named = [field for _, field in spec.field_uses()]
        named += [field for one in spec.overrides_on(day) for field in one.set or ()]
        self.fields = tuple(dict.fromkeys([*spec.merge.compared_fields, *self.members.fields, *named]))
        self.policies = policies(spec.merge, self.fields)
        self.columns: dict[str, pa.Array] = {}
        self.verdicts: dict[str, Verdicts] = {}

    @cached_property
    def is_master(self) -> Mask:
        verdict = self.verdicts[MASTER] = np.zeros(self.members.count, np.uint8)
        everyone = self._candidates(self.fields, np.arange(self.members.count), self._column)
        left = verdicts.narrow(everyone, master_rules(self.spec.merge), rules.MASTER_RULES, verdict)
        verdicts.choose_first(left, verdict)
        overrides.pin_masters(self.clusters, verdict)
        return verdict == verdicts.WON

    def decide(self, step: str | None = None) -> list[str]:
        """Decide the fields of one step, or all that are left. Gives their names."""
        waiting = [p for p in self.policies if step in (None, p.step) and p.fields[0] not in self.columns]
        arrays.in_parallel(functools.partial(self._apply, is_master=self.is_master), waiting)
        return [field for policy in waiting for field in policy.fields]

    @cached_property
    def corrected(self) -> dict[str, pa.Array]:
        """Every field, with the values that overrides set."""
        self.decide()
        decided = (field for field in self.fields if field in self.columns)
        return {f: overrides.set_values(self.spec, self.clusters.corrections, f, self.columns[f]) for f in decided}

    def finish(self) -> Merged:
        recipe = Recipe(
            tiers=[tier.fields for tier in self.spec.merge.match_on],
            fields=self.fields,
            normalized={name: field.normalize for name, field in self.spec.fields.items() if field.normalize},
            not_decisive=[tier.label for tier in self.spec.merge.tiers if not tier.decisive],
            master_rules=[rule.name for rule in master_rules(self.spec.merge)],
            decisions=[Decision(fields=p.fields, rules=[rule.name for rule in p.rules]) for p in self.policies],
        )
        if not self.policies:
            self.decide()
            masters = pa.table(self.verdicts)
            return Merged(self.clusters, GoldenRows(self.clusters, masters, recipe), masters, recipe)
        fields, dates = arrays.both(lambda: self.corrected, lambda: seen_dates(self.clusters))
        golden = golden_table(self.clusters, fields, dates)
        return Merged(self.clusters, golden, pa.table(dict(sorted(self.verdicts.items()))), recipe)

    def _column(self, field: str) -> pa.Array:
        column = self.members.column(field)
        if pa.types.is_null(column.type):
            return pa.nulls(len(column), ARROW_TYPES.get(self.spec.field(field).type or "", TEXT))
        return column

    def _candidates(
        self, fields: tuple[str, ...], seats: Ints, column: Callable[[str], pa.Array], is_master: Mask | None = None
    ) -> Candidates:
        cluster = self.clusters.roster.cluster[seats]
        return Candidates(self.spec, self.day, fields, self.clusters, seats, cluster, column, is_master)

    def _apply(self, policy: Policy, is_master: Mask) -> None:
        column = functools.cache(self._column)
        verdict = np.zeros(self.members.count, np.uint8)
        has_value = np.logical_or.reduce([arrays.filled(column(field)) for field in policy.fields])
        has_value = arrays.reorder(has_value, self.clusters.roster.member)
        seats = self._eligible(policy, has_value, is_master, verdict)
        candidates = self._candidates(policy.fields, seats, column, is_master)
        if policy.aggregate:
            left = verdicts.narrow(candidates, policy.rules[:-1], rules.COLUMN_RULES, verdict, ["other_column_equals"])
            left = left.where(has_value[left.seats])
            verdict[left.seats] = verdicts.WON
            self.columns[policy.fields[0]] = aggregate(policy.aggregate, left)
        else:
            # The first candidate is chosen anyway, so a closing `priority` need not run.
            chain = policy.rules[:-1] if policy.rules[-1].name == "priority" else policy.rules
            winners = verdicts.choose_first(verdicts.narrow(candidates, chain, rules.COLUMN_RULES, verdict), verdict)
            self.columns.update({field: arrays.pick(column(field), winners) for field in policy.fields})
        self.verdicts[policy.fields[0]] = verdict

    def _eligible(self, policy: Policy, has_value: Mask, is_master: Mask, verdict: Verdicts) -> Ints:
        eligible = has_value
        if policy.keep_empty or policy.rules[0].name == "from_master":
            columns = (rows.schema.names for rows in self.members.sources.values())
            by_source = np.array([not set(names).isdisjoint(policy.fields) for names in columns])
            has_column = by_source[self.clusters.roster.source]
            eligible = has_column if policy.keep_empty else has_value | (has_column & is_master)
        if policy.evict_stale:
            is_stale = self.clusters.roster.last_seen != arrays.day_number(self.day)
            verdict[eligible & is_stale] = verdicts.STALE
            eligible = eligible & ~is_stale
        return np.flatnonzero(eligible)

"""Learning which source to trust for each field."""

import datetime as dt
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Mask
from merge_pipeline.errors import MergeError
from merge_pipeline.spec import Merge, Spec
from merge_pipeline.stewardship.trust.truth import Verified, is_equal, score_values
from merge_pipeline.survivorship.choosing import choose_values
from merge_pipeline.survivorship.merged import Merged
from merge_pipeline.survivorship.policies import stated_policies

FOLDS = 5
PRIOR_RECORDS = 2  # a source's accuracy on a field starts from this many records' worth of its accuracy on all


@dataclass(frozen=True)
class Lesson:
    field: str
    accuracy: dict[str, tuple[int, int]]  # for each source: right, and known
    rules: list[Any]
    known: int
    right_before: int
    right_after: int  # each record judged by rules that were learned without it


def learn(spec: Spec, merged: Merged, verified: Verified, day: dt.date) -> list[Lesson]:
    if len(verified.clusters) < FOLDS:
        raise MergeError(f"learning needs {FOLDS} or more verified entities, and found {len(verified.clusters)}.")
    small = merged.only(verified.clusters)
    grouped = {
        field
        for policy in stated_policies(spec.merge)
        if len(policy.fields) > 1 or policy.aggregate
        for field in policy.fields
    }
    truth = {f: arrays.whole(verified.values[f]) for f in verified.values.column_names if f not in grouped}
    if not truth:
        raise MergeError("every field of the truth file is a sum or in a group, so no one source decides it.")
    evidence = Evidence(small, truth)
    fold = np.arange(len(verified.clusters)) % FOLDS

    after = dict.fromkeys(truth, 0)
    for number in range(FOLDS):
        golden = _golden_with(spec, small, day, evidence.rules(fold != number))
        for field, true in truth.items():
            after[field] += int(is_equal(arrays.whole(golden[field]), true)[fold == number].sum())
    rules = evidence.rules(fold >= 0)
    published = score_values(merged, verified)
    return [
        Lesson(f, evidence.counts(f), rules[f], known, right, after[f])
        for f, (right, known) in published.items()
        if f in truth
    ]


class Evidence:
    """Which members have the true value, by field."""

    def __init__(self, small: Merged, truth: dict[str, pa.Array]) -> None:
        members = small.clusters.members
        self.cluster = small.clusters.cluster
        self.names = members.source_names.dictionary.to_pylist()
        self.source = members.source_names.indices.to_numpy()
        pairs = {field: (members.column(field), true.take(self.cluster)) for field, true in truth.items()}
        self.known = {field: arrays.filled(ours) & arrays.filled(true) for field, (ours, true) in pairs.items()}
        self.right = {field: is_equal(ours, true) for field, (ours, true) in pairs.items()}

    def _by_source(self, flags: Mask) -> NDArray[Any]:
        return np.bincount(self.source, flags, len(self.names))

    def counts(self, field: str) -> dict[str, tuple[int, int]]:
        right = self._by_source(self.right[field])
        known = self._by_source(self.known[field])
        return {name: (int(right[i]), int(known[i])) for i, name in enumerate(self.names) if known[i]}

    def rules(self, training: Mask) -> dict[str, list[Any]]:
        """A vote in which a source weighs its odds of being right, so a sound one outvotes many that copy an error."""
        used = training[self.cluster]
        right, known = (
            {f: self._by_source(flags & used) for f, flags in side.items()} for side in (self.right, self.known)
        )
        overall = (sum(right.values()) + 1) / (sum(known.values()) + 2)
        rules = {}
        for field in right:
            accuracy = (right[field] + PRIOR_RECORDS * overall) / (known[field] + PRIOR_RECORDS)
            odds = accuracy / (1 - accuracy)
            weights = {self.names[i]: float(f"{odds[i]:.3g}") for i in np.argsort(-odds, kind="stable")}
            rules[field] = [{"weighted_vote": {"weights": weights}}]
        return rules


def _golden_with(spec: Spec, small: Merged, day: dt.date, rules: dict[str, list[Any]]) -> pa.Table:
    """By the real engine, so that the gain that is reported is that of the rules as they are printed."""
    evicted = {"evict_stale": [field for field in spec.merge.coalesce.evict_stale if field in rules]}
    merge = Merge.model_validate({"match_on": spec.merge.match_on, "column_selection": rules, "coalesce": evicted})
    return choose_values(spec.model_copy(update={"merge": merge}), small.clusters, day).golden

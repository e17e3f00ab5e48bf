"""One day, merged. A fresh merge and a stored publication are both this, and every table derives from it."""

from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Ints, Mask, Rows
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.survivorship.golden_rows import GoldenRows, clusters_with_verdicts
from merge_pipeline.survivorship.recipe import MASTER, Recipe
from merge_pipeline.survivorship.verdicts import WON, Verdicts


@dataclass(frozen=True)
class Merged:
    clusters: Clusters
    golden: Rows  # a row for each cluster, in their order
    verdicts: Rows  # a row for each place in the roster. A column for the master, and for each policy's first field
    recipe: Recipe

    def verdict(self, field: str) -> Verdicts:
        return arrays.whole(self.verdicts.column(self.recipe.rules_of(field).fields[0])).to_numpy()

    def has_value(self, field: str) -> Mask:
        return arrays.filled(self.golden.column(field))

    @property
    def is_master(self) -> Mask:
        """By member."""
        flags = np.zeros(self.clusters.members.count, bool)
        flags[self.clusters.roster.member[self.verdict(MASTER) == WON]] = True
        return flags

    def only(self, chosen: Ints) -> "Merged":
        """A few clusters, which must be in rising order, as a small merged day of their own."""
        if len(chosen) == self.clusters.count:
            return self
        if isinstance(self.golden, GoldenRows):
            few = self.golden.only(chosen)
            return Merged(few.clusters, few, few.verdicts, self.recipe)
        clusters, verdicts = clusters_with_verdicts(self.clusters, self.verdicts, chosen)
        return Merged(clusters, self.golden.take(chosen), verdicts, self.recipe)

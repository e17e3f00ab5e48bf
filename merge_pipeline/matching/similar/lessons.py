"""Learning from answers, and choosing what to ask next."""

from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns.arrays import Floats, Ints, Mask
from merge_pipeline.matching.similar.by_fields import FieldScorer
from merge_pipeline.matching.similar.by_text import TextScorer
from merge_pipeline.matching.similar.scorer import probability
from merge_pipeline.matching.similar.taught import Trait, traits
from merge_pipeline.spec.weights import Taught


@dataclass(frozen=True)
class Examples:
    names: list[Trait]
    traits: Floats
    start: Floats

    @classmethod
    def of(cls, scorer: FieldScorer | TextScorer, left: Ints, right: Ints, strengths: Floats) -> "Examples":
        found = traits(scorer, left, right, strengths)
        return cls(list(found), np.stack(list(found.values()), axis=1), strengths)

    def take(self, chosen: Ints) -> "Examples":
        return Examples(self.names, self.traits[chosen], self.start[chosen])


@dataclass(frozen=True)
class Lesson:
    names: list[Trait]
    shifts: Floats

    @classmethod
    def of(cls, answered: Examples, is_same: Mask) -> "Lesson":
        shifts = np.zeros(len(answered.names))
        x = answered.traits
        for _ in range(50):
            p = probability(answered.start + x @ shifts)
            shifts += np.linalg.solve(np.eye(len(shifts)) + x.T @ x / 4, x.T @ (is_same - p) - shifts)
        return cls(answered.names, shifts)

    def probabilities(self, examples: Examples) -> Floats:
        return probability(examples.start + examples.traits @ self.shifts)

    def best_questions(self, examples: Examples, about: Ints, count: int) -> list[int]:
        return list(np.argsort(np.abs(self.probabilities(examples) - 0.5), kind="stable")[:count].tolist())

    def as_taught(self, same: int, different: int) -> Taught:
        bits: dict[str | None, dict[str, float]] = {}
        for (field, name), shift in zip(self.names, self.shifts.round(2).tolist(), strict=True):
            bits.setdefault(field, {})[name] = shift
        fields = {field: own for field, own in bits.items() if field}
        return Taught(same=same, different=different, pair=bits[None], fields=fields)

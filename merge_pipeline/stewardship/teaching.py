"""Teaching a similarity tier: which pairs to ask a steward about, and the model that the answers give.

    teaching = Teaching(spec, publication, tier)
    [question] = teaching.questions(spec, 1)                 Little Stars, 12 Mill Ln  |  Little Stars II, 14 Mill Ln
    entries = teaching.decision(question.members, False)     a keep_apart, for the overrides file
    save_model(spec, tier, teaching.taught(spec))            with the spec as it is once that is written

The answers are the spec's overrides, so nothing is kept between two calls but the day's pairs and how alike they are.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Floats, Ints, Mask
from merge_pipeline.errors import MergeError
from merge_pipeline.matching.matcher import source_steps, start_matching
from merge_pipeline.matching.placement import Placement
from merge_pipeline.matching.similar import blocking
from merge_pipeline.matching.similar.learning import score_candidates
from merge_pipeline.matching.similar.lessons import Examples, Lesson
from merge_pipeline.matching.similar.rows import ComparedRows
from merge_pipeline.matching.similar.tier import match_similar, pair_finder, unique_sources
from merge_pipeline.spec import Spec
from merge_pipeline.spec.merge import SimilarTier
from merge_pipeline.spec.weights import TierModel
from merge_pipeline.steps import Context
from merge_pipeline.stewardship.answers import Decided, Labelled
from merge_pipeline.stewardship.choices import Entry
from merge_pipeline.stewardship.model_file import models_in, write_models
from merge_pipeline.stewardship.naming import Names
from merge_pipeline.store.publication import Publication

_MOST_PAIRS = 100_000  # to choose the questions from
_SPARE_QUESTIONS = 5  # in case that no override can name the rows of some


@dataclass(frozen=True)
class Answers:
    same: int
    different: int


@dataclass(frozen=True)
class Question:
    members: tuple[int, int]
    probability: float  # that they are one entity, by the answers so far


def teachable_tiers(spec: Spec) -> list[int]:
    """Their numbers in `match_on`."""
    return [n for n, tier in enumerate(spec.merge.match_on) if isinstance(tier, SimilarTier) and not tier.threshold]


class Teaching:
    """Making one takes about as long as the day's matching did. Its methods are quick."""

    def __init__(self, spec: Spec, publication: Publication, tier: int) -> None:
        self._spec = spec
        self._tier = _teachable(spec, tier)
        self._day = publication.day
        self._recipe = publication.merged.recipe
        self._clusters = publication.merged.clusters
        if list(self._clusters.members.sources) != [source.name for source in spec.sources] or not any(
            set(model.similar) == set(self._tier.fields) for model in self._clusters.models
        ):
            raise MergeError(f"{self._day} was built with other sources or tiers. Run it again first.")
        placement = _placed_before(spec, publication, tier)
        self._by_keys = placement.cluster.copy()
        rows = ComparedRows.of(spec, self._tier, placement.members, placement.cluster)
        self._row = rows.row[np.argsort(rows.member)]  # for each member
        blocks = blocking.blocks(spec, placement.members, self._tier, rows.member, placement.review)
        # What a frozen model was taught before plays no part, or the same answers would count again.
        frozen = spec.frozen_models.get(tier)
        scored = score_candidates(rows, pair_finder(rows, blocks), unique_sources(placement, rows), self._tier, frozen)
        self._scored = scored

        left, right = (rows.member[rows.first_place[side]] for side in (scored.left, scored.right))
        chosen = np.flatnonzero(np.isfinite(scored.strengths) & (self._by_keys[left] != self._by_keys[right]))
        placement.put_back(self._clusters.cluster)
        one, other = (placement.cluster[side[chosen]] for side in (left, right))
        may_be_one = one == other
        may_be_one[one != other] = ~placement.clash(one[one != other], other[one != other], tier)
        chosen = chosen[may_be_one]
        chosen = chosen[np.argsort(np.abs(scored.strengths[chosen]), kind="stable")[:_MOST_PAIRS]]
        self._left = left[chosen]
        self._right = right[chosen]
        self._pairs = Examples.of(scored.scorer, scored.left[chosen], scored.right[chosen], scored.strengths[chosen])

    def answers(self, spec: Spec, entities: Ints | None = None) -> Answers:
        """`entities` has each member's true one, or NONE, from a truth file."""
        return _count(self._labelled(self._decided(spec), entities).is_same)

    def questions(self, spec: Spec, count: int) -> list[Question]:
        """The best first. There are fewer than `count` once few pairs are left to ask about."""
        decided = self._decided(spec)
        lesson = self._lesson(self._labelled(decided))
        is_open = ~decided.settles(self._left, self._right, self._by_keys, self._clusters.cluster)
        members = np.stack([self._left[is_open], self._right[is_open]], axis=1)
        pairs = self._pairs.take(np.flatnonzero(is_open))
        best = np.array(lesson.best_questions(pairs, self._clusters.cluster[members], count + _SPARE_QUESTIONS), int)
        if not len(best):
            return []
        names = Names(spec, self._clusters, self._recipe, members[best].ravel())
        found = zip(members[best].tolist(), lesson.probabilities(pairs.take(best)).tolist(), strict=True)
        return [Question((one, other), p) for (one, other), p in found if _can_name(names, (one, other))][:count]

    def decision(self, members: tuple[int, int], is_same: bool) -> list[Entry]:
        """The overrides that give this answer, without their reason."""
        if members[0] == members[1] or not all(0 <= one < len(self._row) for one in members):
            raise MergeError(f"those are not two rows of {self._day}. Load the page again.")
        names = Names(self._spec, self._clusters, self._recipe, np.array(members))
        return [{"link" if is_same else "keep_apart": _selectors(names, members), "seen": self._day}]

    def taught(self, spec: Spec, entities: Ints | None = None) -> TierModel:
        """Without any answer, it is the model that the tier has by itself."""
        labelled = self._labelled(self._decided(spec), entities)
        answers = _count(labelled.is_same)
        taught = self._lesson(labelled).as_taught(answers.same, answers.different) if len(labelled.left) else None
        return self._scored.model(self._tier, taught)

    def _decided(self, spec: Spec) -> Decided:
        return Decided.of(spec, self._clusters.members, self._day, self._mates_of)

    def _mates_of(self, members: Ints) -> Ints:
        """Once they have been taken out, the publication no longer shows which those were."""
        scored = self._scored
        own = self._row[members]
        likely = (scored.strengths >= 0) & (np.isin(scored.left, own) | np.isin(scored.right, own))
        is_mate = np.isin(self._row, np.append(scored.left[likely], scored.right[likely]))
        for cluster in (self._by_keys, self._clusters.cluster):
            is_mate |= groups.among(cluster, cluster[members])
        return np.flatnonzero(is_mate)

    def _labelled(self, decided: Decided, entities: Ints | None = None) -> Labelled:
        labelled = decided.labelled(self._strengths)
        if entities is None:
            return labelled
        one, other = entities[self._left], entities[self._right]
        known = (one >= 0) & (other >= 0)
        return labelled.followed_by(Labelled(self._left[known], self._right[known], (one == other)[known]))

    def _strengths(self, left: Ints, right: Ints) -> Floats:
        return self._scored.scorer.strengths(self._row[left], self._row[right])

    def _lesson(self, labelled: Labelled) -> Lesson:
        strengths = self._strengths(labelled.left, labelled.right)
        usable = np.isfinite(strengths)  # the tier could never join the others, whatever it is taught
        left, right = (self._row[side[usable]] for side in (labelled.left, labelled.right))
        return Lesson.of(Examples.of(self._scored.scorer, left, right, strengths[usable]), labelled.is_same[usable])


def with_model(spec: Spec, tier: int, model: TierModel) -> Spec:
    """The spec as it would be once the model is saved."""
    _teachable(spec, tier)
    return spec.with_frozen_model(tier, model)


def save_model(spec: Spec, tier: int, model: TierModel) -> Path:
    """To the file that the tier names, or else the default one. The models of other tiers stay in it."""
    if not (path := spec.model_file(_teachable(spec, tier))):
        raise MergeError("a spec that is not a file has no place for a model. Give the tier a `model`.")
    others = [one for one in models_in(path) if set(one.similar) != set(model.similar)]
    write_models(path, [*others, model], f"The weights of the similarity tiers of {spec.name}.")
    return path


def _teachable(spec: Spec, number: int) -> SimilarTier:
    if number not in teachable_tiers(spec):
        raise MergeError("only a similarity tier without a threshold can be taught.")
    return spec.merge.similar_tiers[number - len(spec.merge.tiers)]


def _placed_before(spec: Spec, publication: Publication, tier: int) -> Placement:
    """The clusters that the tier starts from. A publication has only those that all the steps gave."""
    context = Context(spec, publication.day)
    matching = start_matching(context, publication.merged.clusters.members)
    for step in (step for source in range(len(spec.sources)) for step in source_steps(spec, source)):
        matching = step.work(context, matching)
    matching.placement.place_keyless()
    for number, earlier in zip(range(len(spec.merge.tiers), tier), spec.merge.similar_tiers, strict=False):
        match_similar(matching.placement, earlier, number)
    return matching.placement


def _count(is_same: Mask) -> Answers:
    return Answers(int(is_same.sum()), int((~is_same).sum()))


def _selectors(names: Names, members: tuple[int, int]) -> list[dict[str, str | None]]:
    """Each names just its row, since the two may be in one entity, and the answer is about these two."""
    return [names.of_row(member, [member]) for member in members]


def _can_name(names: Names, members: tuple[int, int]) -> bool:
    try:
        _selectors(names, members)
    except MergeError:
        return False
    return True

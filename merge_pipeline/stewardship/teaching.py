"""Teaching a similarity tier: which pairs to ask a steward about, and the model that the answers give.

    teaching = Teaching(spec, publication, tier)
    [question] = teaching.questions(spec, 1)                 Little Stars, 12 Mill Ln  |  Little Stars II, 14 Mill Ln
    entries = teaching.decision(question.members, False)     a keep_apart, for the overrides file
    save_model(spec, tier, teaching.taught(spec))            with the spec as it is once that is written

The answers are the spec's overrides, so nothing is kept between two calls but the day's pairs and how alike they are.
"""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import NONE, Floats, Ints, Mask
from merge_pipeline.errors import MergeError
from merge_pipeline.matching.matcher import source_steps, start_matching
from merge_pipeline.matching.placement import Placement
from merge_pipeline.matching.separating import KeptApart
from merge_pipeline.matching.similar.candidates import Candidates, Found
from merge_pipeline.matching.similar.learning import score_candidates
from merge_pipeline.matching.similar.lessons import Lesson
from merge_pipeline.matching.similar.search import Search
from merge_pipeline.matching.similar.taught import OUT_OF_REACH, Traits
from merge_pipeline.matching.similar.tier import match_similar
from merge_pipeline.spec import Spec
from merge_pipeline.spec.merge import SimilarTier
from merge_pipeline.spec.weights import Taught, TierModel
from merge_pipeline.steps import Context
from merge_pipeline.stewardship.answers import Decided, Labelled
from merge_pipeline.stewardship.choices import Entry
from merge_pipeline.stewardship.model_file import add_models
from merge_pipeline.stewardship.naming import Names, Selector
from merge_pipeline.store.publication import Publication

_MOST_PAIRS = 100_000  # to choose the questions from
_MOST_TRIES = 20  # to find questions whose rows an override can name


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
        self._number = tier
        self._tier = _teachable(spec, tier)
        self._day = publication.day
        self._recipe = publication.merged.recipe
        self._clusters = publication.merged.clusters
        if list(self._clusters.members.sources) != [source.name for source in spec.sources] or not any(
            set(model.similar) == set(self._tier.fields) for model in self._clusters.models
        ):
            raise MergeError(f"{self._day} was built with other sources or tiers. Run it again first.")
        placement = _placed_before(spec, publication, tier)
        self._keys = placement.keys
        self._before = placement.cluster  # for each member
        self._search = Search.of(spec, self._tier, placement.members, placement.review)
        rows = self._search.rows
        self._row = rows.row[np.argsort(rows.member)]  # for each member
        # This leaves out what a frozen model was taught before, or the same answers would count twice.
        scored = score_candidates(self._search, spec.frozen_models.get(tier))
        self._scored = scored

        members = rows.member[rows.first_place[np.stack([scored.left, scored.right], axis=1)]]
        is_apart = self._before[members[:, 0]] != self._before[members[:, 1]]
        chosen = np.flatnonzero(is_apart & (scored.strengths > OUT_OF_REACH))
        chosen = chosen[self._may_be_one(members[chosen], self._clusters.cluster)]
        chosen = chosen[np.argsort(np.abs(scored.strengths[chosen]), kind="stable")[:_MOST_PAIRS]]
        self._traits = Traits.of(scored.scorer, scored.left[chosen], scored.right[chosen], scored.strengths[chosen])
        self._pairs = members[chosen[self._traits.pair]]  # the two members of each

    def answers(self, spec: Spec, entities: Ints | None = None) -> Answers:
        """`entities` is from a truth file. It has a code for each member's true entity, or NONE."""
        return _count(self._labelled(self._decided(spec), entities))

    def questions(self, spec: Spec, count: int) -> list[Question]:
        """The best first. There are fewer than `count` once few pairs are left to ask about."""
        decided = self._decided(spec)
        lesson = self._lesson(self._labelled(decided))
        entity = decided.once_linked(self._clusters.cluster)
        is_open = ~decided.settles(self._pairs[:, 0], self._pairs[:, 1], entity)
        # A link can give an entity a decisive key, or its one row of a unique source.
        has_grown = groups.varies(entity, self._clusters.cluster, groups.size(entity))
        again = np.flatnonzero(is_open & has_grown[entity[self._pairs]].any(axis=1))
        is_open[again] = self._may_be_one(self._pairs[again], entity)

        for _ in range(_MOST_TRIES):
            still_open = np.flatnonzero(is_open)
            best = still_open[lesson.best_questions(self._traits.take(still_open), entity[self._pairs[is_open]], count)]
            nameless = self._without_a_name(self._pairs[best].ravel())
            is_open &= ~np.isin(self._pairs, nameless).any(axis=1)
            if not nameless:
                break
        best = best[is_open[best]]
        found = zip(self._pairs[best].tolist(), lesson.probabilities(self._traits.take(best)).tolist(), strict=True)
        return [Question((one, other), probability) for (one, other), probability in found]

    def decision(self, members: tuple[int, int], is_same: bool) -> list[Entry]:
        """The overrides that give this answer, without their reason."""
        if members[0] == members[1] or not all(0 <= one < len(self._row) for one in members):
            raise MergeError(f"those are not two rows of {self._day}. Load the page again.")
        names = Names(self._spec, self._clusters, self._recipe, np.array(members))
        rows = [self._name(names, member) for member in members]
        return [{"link" if is_same else "keep_apart": rows, "seen": self._day}]

    def taught(self, spec: Spec, entities: Ints | None = None) -> TierModel:
        """Without any answer, it is the model that the tier has by itself.

        The bits are fitted to pairs, but a tier joins clusters, where one weak pair can hold many rows together. So
        they are kept only if the tier's clusters then agree with more of the answers.
        """
        labelled = self._labelled(self._decided(spec), entities)
        if not len(labelled.left):
            return self._scored.model(self._tier, None)
        bits = self._lesson(labelled).bits.round(2).tolist()
        names = (field.name for field in self._scored.scorer.rows.fields)
        fields = {name: (bits[1 + 2 * line], bits[2 + 2 * line]) for line, name in enumerate(names)}
        counts = asdict(_count(labelled))
        taught = Taught(**counts, any_pair=bits[0], fields=fields)
        is_better = labelled.mistakes(self._clusters_by(taught)) < labelled.mistakes(self._untaught_clusters)
        return self._scored.model(self._tier, taught if is_better else Taught(**counts))

    @cached_property
    def _untaught_clusters(self) -> Ints:
        return self._clusters_by(None)

    def _clusters_by(self, taught: Taught | None) -> Ints:
        """Each member's, by the model alone. With the `keep_apart`s, any model would seem to get those right."""
        spec = self._spec.with_frozen_model(self._number, self._scored.model(self._tier, taught))
        placement = Placement(spec, self._clusters.members, self._day, self._keys)
        placement.kept_apart = KeptApart(np.zeros(0, np.int64), np.zeros(0, np.int64))
        placement.put_back(self._before)
        found = Found(self._search, Candidates.of(self._scored, self._tier, taught))
        match_similar(Context(spec, self._day), placement, self._tier, self._number, found)
        return placement.cluster

    def _may_be_one(self, pairs: Ints, cluster: Ints) -> Mask:
        """For pairs of members, whether no decisive key, veto or unique source keeps their clusters apart."""
        placement = Placement(self._spec, self._clusters.members, self._day, self._keys)
        placement.put_back(cluster)
        one, other = cluster[pairs].T
        may_be_one = one == other
        may_be_one[one != other] = ~placement.clash(one[one != other], other[one != other], self._number)
        return may_be_one

    def _name(self, names: Names, member: int) -> Selector:
        """Not its whole entity, which may hold the other row too. Its twins there go with it."""
        cluster = self._clusters.cluster
        twins = np.flatnonzero((self._row == self._row[member]) & (cluster == cluster[member]))
        return names.of_row(member, twins.tolist())

    def _without_a_name(self, members: Ints) -> list[int]:
        """Those that no override could tell from another row."""
        if not len(members):
            return []
        names = Names(self._spec, self._clusters, self._recipe, members)
        nameless = []
        for member in members.tolist():
            try:
                self._name(names, member)
            except MergeError:
                nameless.append(member)
        return nameless

    def _decided(self, spec: Spec) -> Decided:
        return Decided.of(spec, self._clusters.members, self._day, self._mates_of)

    def _mates_of(self, members: Ints) -> Ints:
        """Once they have been taken out, the publication no longer shows which those were."""
        scored = self._scored
        own = self._row[members]
        likely = (scored.strengths >= 0) & (np.isin(scored.left, own) | np.isin(scored.right, own))
        is_mate = np.isin(self._row, np.append(scored.left[likely], scored.right[likely]))
        for cluster in (self._before, self._clusters.cluster):
            is_mate |= groups.among(cluster, cluster[members])
        return np.flatnonzero(is_mate)

    def _labelled(self, decided: Decided, entities: Ints | None = None) -> Labelled:
        labelled = decided.labelled(self._strengths)
        if entities is None:
            return labelled
        known = self._pairs[(entities[self._pairs] != NONE).all(axis=1)]
        left, right = known.T
        return labelled.followed_by(Labelled(left, right, entities[left] == entities[right]))

    def _strengths(self, left: Ints, right: Ints) -> Floats:
        """Of pairs of members, untaught."""
        return self._scored.scorer.strengths(self._row[left], self._row[right])

    def _lesson(self, labelled: Labelled) -> Lesson:
        scorer = self._scored.scorer
        strengths = self._strengths(labelled.left, labelled.right)
        traits = Traits.of(scorer, self._row[labelled.left], self._row[labelled.right], strengths)
        return Lesson.of(scorer, traits, labelled.is_same[traits.pair])


def with_model(spec: Spec, tier: int, model: TierModel) -> Spec:
    """The spec as it would be once the model is saved."""
    _teachable(spec, tier)
    return spec.with_frozen_model(tier, model)


def save_model(spec: Spec, tier: int, model: TierModel) -> Path:
    """To the file that the tier names, or else the default one. The models of other tiers stay in it."""
    if not (path := spec.model_file(_teachable(spec, tier))):
        raise MergeError("a spec that is not a file has no place for a model. Give the tier a `model`.")
    add_models(path, [model], f"The weights of the similarity tiers of {spec.name}.")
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
        match_similar(context, matching.placement, earlier, number)
    return matching.placement


def _count(labelled: Labelled) -> Answers:
    return Answers(int(labelled.is_same.sum()), int((~labelled.is_same).sum()))

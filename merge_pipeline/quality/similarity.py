"""The check on what similarity tiers have learned. It says why a tier joined little, and what would help it."""

from collections.abc import Iterator, Sequence

from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.review.items import count_by_kind
from merge_pipeline.matching.similar.learning import ENOUGH_ROWS
from merge_pipeline.quality.results import Finding
from merge_pipeline.spec import Spec
from merge_pipeline.spec.merge import SimilarTier
from merge_pipeline.spec.review_kinds import NEAR_MISS
from merge_pipeline.spec.weights import FieldWeights, TierModel
from merge_pipeline.wording import counted

_TYPES = "such as person_name, company_name, address or date"


def learning_tiers(spec: Spec) -> list[SimilarTier]:
    return [tier for tier in spec.merge.similar_tiers if not (tier.threshold or tier.model)]


def models_are_sound(spec: Spec, clusters: Clusters) -> Finding:
    doubts = [
        f"{tier.label} joined only what is certain. {doubt}"
        for tier in learning_tiers(spec)
        for model in clusters.models
        if model.similar == tier.fields
        for doubt in _doubts(spec, model, clusters)
    ]
    if not doubts:
        return Finding(True, "Nothing that could be declared would make the weights safer.")
    return Finding(False, " ".join(doubts), len(doubts))


def _doubts(spec: Spec, model: TierModel, clusters: Clusters) -> Iterator[str]:
    untyped = [name for name in model.similar if not spec.field(name).type]
    declare = f"Declare the type of {', '.join(untyped)} under `fields`, {_TYPES}. Use `text` where none fits."
    if untyped and 1 < clusters.members.count < ENOUGH_ROWS:
        yield f"{counted(clusters.members.count, 'row')} are too few to learn from. {declare}"
    elif model.by_fields and (differing := _what_strangers_differ_on(model.by_fields)):
        why = f"Most rows that look alike differ on {' and '.join(differing)}, as relatives or neighbours do."
        if untyped or not clusters.score.any():
            yield f"{why} {declare * bool(untyped)} If real duplicates differ on those too, take them out of `similar`."
    elif model.by_text and model.by_text.words_must_agree and untyped:
        if NEAR_MISS.name in count_by_kind(clusters.review_items):
            why = "One field of text cannot tell a respelling from a namesake, unless two lists overlap well."
            yield f"{why} Add a second field to `similar`. {declare}"


def _what_strangers_differ_on(weights: FieldWeights) -> Sequence[str]:
    """The fields of the pattern that has the most strangers, if strangers outnumber the duplicates."""
    if sum(one.strangers for one in weights.patterns) <= sum(one.pairs for one in weights.patterns) / 2:
        return ()
    return max(weights.patterns, key=lambda one: one.strangers).differ_on

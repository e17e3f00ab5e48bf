"""The check on what similarity tiers have learned. It says why a tier joined little, and what would help it."""

from collections.abc import Sequence

from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.review.items import count_by_kind
from merge_pipeline.matching.similar.rows import ENOUGH_ROWS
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
        f"The tier {tier.label} joined only the surest pairs. {doubt}".strip()
        for tier in learning_tiers(spec)
        for model in clusters.models
        if model.similar == tier.fields and (doubt := _doubt(spec, model, clusters))
    ]
    if not doubts:
        return Finding(True, "Nothing that could be declared would make the weights safer.")
    return Finding(False, " ".join(doubts), len(doubts))


def _doubt(spec: Spec, model: TierModel, clusters: Clusters) -> str | None:
    if not (untyped := ", ".join(name for name in model.similar if not spec.field(name).type)):
        return None
    declare = f"Declare the type of {untyped} under `fields`, {_TYPES}, or else `text`. "
    if 1 < clusters.members.count < ENOUGH_ROWS:
        return f"{counted(clusters.members.count, 'row')} are too few to learn from. {declare}"
    differing = _what_strangers_differ_on(model.by_fields) if model.by_fields else ()
    if differing:
        return (
            f"Most rows that look alike differ on {' and '.join(differing)}, as relatives or neighbours do. {declare}"
            "If real duplicates differ on a field too, take it out of `similar`."
        )
    is_unproven = model.by_text and model.by_text.words_must_agree
    if is_unproven and NEAR_MISS.name in count_by_kind(clusters.review_items):
        return (
            "Text alone cannot tell a respelling from a namesake, unless two lists overlap well. "
            f"{declare}Add a field to `similar` that tells namesakes apart."
        )
    return None


def _what_strangers_differ_on(weights: FieldWeights) -> Sequence[str]:
    """The fields of the pattern that has the most strangers, if strangers outnumber the duplicates."""
    if sum(one.strangers for one in weights.patterns) <= sum(one.pairs for one in weights.patterns) / 2:
        return ()
    return max(weights.patterns, key=lambda one: one.strangers).differ_on

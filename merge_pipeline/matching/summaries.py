"""What a step of matching did, in plain words."""

import numpy as np

from merge_pipeline.columns.arrays import NONE
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.exact.wave import Wave
from merge_pipeline.matching.placement import Placement
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.wording import counted

_PLACED = {
    Outcome.JOINED: "matched an earlier row",
    Outcome.ALIAS: "matched an alias",
    Outcome.FRESHEST: "went where the key was seen last",
    Outcome.AMBIGUOUS: "had no single match",
}


def of_keys(placement: Placement) -> str:
    return f"Prepared the keys of {counted(placement.members.count, 'row')}."


def of_wave(source: str, wave: Wave) -> str:
    label = wave.placement.spec.merge.tiers[wave.best_tier].label
    if not len(wave.members):
        return f"No row of {source} was left to look up by {label}."
    is_open = bool((wave.cluster == NONE).any())
    phrases = _PLACED | {Outcome.FOUNDED: "found no match yet" if is_open else "started a new entity"}
    row_outcome = wave.outcome[wave.group]
    counts = {phrase: np.count_nonzero(row_outcome == np.int8(outcome)) for outcome, phrase in phrases.items()}
    parts = ", ".join(f"{count:,} {phrase}" for phrase, count in counts.items() if count)
    return f"Looked up {counted(len(wave.members), 'row')} of {source} by {label}: {parts}."


def of_bridges(source: str, wave: Wave) -> str:
    count = int(np.count_nonzero(wave.placement.outcome[wave.members] == Outcome.BRIDGE))
    return f"{counted(count, 'row')} of {source} showed separate entities to be one."


def of_similar(placement: Placement, tier: int) -> str:
    return f"{counted(int(np.count_nonzero(placement.tier == tier)), 'row')} matched a similar row."


def of_links(placement: Placement) -> str:
    linked = int(np.count_nonzero(Outcome.are_linked(placement.outcome)))
    separated = int(np.count_nonzero(placement.outcome == Outcome.SEPARATED))
    return f"The overrides linked {counted(linked, 'row')} and separated {separated:,}."


def of_clusters(clusters: Clusters) -> str:
    return f"Made {counted(clusters.count, 'cluster')} of {counted(clusters.members.count, 'row')}."

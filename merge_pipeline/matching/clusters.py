"""What matching gives: a cluster for each member, and an id for each cluster."""

import binascii
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import pyarrow as pa

from merge_pipeline.columns.arrays import TEXT, Hashes, Ints
from merge_pipeline.matching.roster import Roster
from merge_pipeline.sources.members import Members


class Outcome(IntEnum):
    FOUNDED = 0
    JOINED = 1
    AMBIGUOUS = 2
    KEYLESS = 3


@dataclass(frozen=True)
class Clusters:
    members: Members
    cluster: Ints  # for each member. Clusters are numbered in the order of their first members
    tier: Ints  # for each member: the tier that claimed it, or else its best, or -1
    outcome: Ints  # for each member
    doubts: pa.Table  # see review.py
    ids: Hashes  # for each cluster

    @cached_property
    def roster(self) -> Roster:
        return Roster(self.members, self.cluster)

    @property
    def count(self) -> int:
        return len(self.ids)


def id_text(ids: Hashes) -> pa.Array:
    """The letter in front keeps spreadsheets from taking an id for a number."""
    text = np.full((len(ids), 17), ord("g"), np.uint8)
    text[:, 1:] = np.frombuffer(binascii.hexlify(ids.astype(">u8").tobytes()), np.uint8).reshape(-1, 16)
    offsets = np.arange(len(ids) + 1, dtype=np.int64) * 17
    return pa.Array.from_buffers(TEXT, len(ids), [None, pa.py_buffer(offsets), pa.py_buffer(text.ravel())])


def parse_id(text: str) -> int | None:
    digits = text.strip().lower().removeprefix("g")
    return int(digits, 16) if len(digits) == 16 and set(digits) <= set("0123456789abcdef") else None


def flow_by_source(clusters: Clusters, tiers: Sequence[str]) -> dict[str, dict[str, int]]:
    """How each source's rows were placed."""
    members, flows = clusters.members, {}
    for name, span in members.spans.items():
        outcome, tier = clusters.outcome[span], clusters.tier[span]
        joined = np.bincount(tier[outcome == Outcome.JOINED], minlength=len(tiers)).tolist()
        others = {o.name.lower(): int(np.count_nonzero(outcome == o)) for o in Outcome if o != Outcome.JOINED}
        flows[name] = {f"joined on {label}": count for label, count in zip(tiers, joined, strict=True)} | others
    return flows

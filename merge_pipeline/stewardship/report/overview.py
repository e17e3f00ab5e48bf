"""The figures of a day's overview, which the report and the console both show."""

import contextlib
import datetime as dt
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pydantic

from merge_pipeline.columns import encoding, groups
from merge_pipeline.fields.comparing import LEVELS
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.records import paths
from merge_pipeline.records.days import Manifest
from merge_pipeline.stewardship.report.verdict import verdict_on
from merge_pipeline.store.sentences import rules_in_words
from merge_pipeline.store.store import Store
from merge_pipeline.wording import label

SAMPLE_ENTITIES = 20_000
TREND_DAYS = 30
MAX_SOURCES = 12


@dataclass(frozen=True)
class Trend:
    title: str
    values: list[float]
    form: str

    @property
    def course(self) -> str:
        """In the order of the days, so that a fall reads as one."""
        first, last = (format(value, self.form) for value in (self.values[0], self.values[-1]))
        if first == last:
            return "Steady" if min(self.values) == max(self.values) else f"Back at {last}"
        return f"{'Up' if self.values[-1] > self.values[0] else 'Down'} from {first} to {last}"

    @property
    def points(self) -> list[tuple[float, float]]:
        """In a box of 100 by 30."""
        low = min(self.values)
        high = max(self.values)
        across = np.linspace(0, 100, len(self.values)) if len(self.values) > 1 else [50]
        return [
            (round(x, 1), round(30 * (high - v) / (high - low) if high > low else 15, 1))
            for x, v in zip(across, self.values, strict=True)
        ]


def summary(manifest: Manifest) -> str:
    failed = len(manifest.failed_checks())
    review_items = manifest.clusters.review_count
    return (
        f"{manifest.golden_rows:,} golden rows from {manifest.clusters.member_count:,} source rows. "
        f"{review_items:,} to review. {failed} of {len(manifest.all_checks())} checks warned."
    )


def overview(store: Store, manifest: Manifest, clusters: Clusters) -> dict[str, Any]:
    """What the template overview.html needs."""
    stride = max(-(-clusters.count // SAMPLE_ENTITIES), 1)
    rows = np.flatnonzero(clusters.cluster // stride * stride == clusters.cluster)  # NumPy's % is far slower
    members = clusters.members.only_columns(manifest.recipe.fields).take(rows)
    cluster = clusters.cluster[rows] // stride
    count = groups.size(cluster)
    sources = list(members.sources)[:MAX_SOURCES]
    holds = np.array([groups.marked(cluster[members.spans[name]], count) for name in sources], np.float32)
    earlier = [day for day in store.published_days() if day < manifest.day][1 - TREND_DAYS :]
    days = [*filter(None, (_earlier_day(store, day) for day in earlier)), manifest]
    return {
        "manifest": manifest,
        "levels": LEVELS,
        "models": clusters.models,
        "sample": count if stride > 1 else None,
        "sources": sources,
        "overlap": (holds @ holds.T / np.maximum(holds.sum(axis=1), 1)[:, None]).tolist(),
        "disagreed": {
            f: groups.varies(cluster, encoding.encode(members.column(f)), count).sum() / max(count, 1)
            for f in manifest.recipe.fields
        },
        "winners": list(
            dict.fromkeys([*members.sources, *(name for field in manifest.wins for name in manifest.won_by(field))])
        ),
        "days": [day.day for day in days],
        "trends": _trends(days),
        "verdict": verdict_on(manifest, days[-2] if len(days) > 1 else None),
        "rules_in_words": rules_in_words,
    }


def _earlier_day(store: Store, day: dt.date) -> Manifest | None:
    with contextlib.suppress(FileNotFoundError, pydantic.ValidationError):
        return _parsed(store.folder.read_bytes(paths.manifest(day)))
    return None


@functools.lru_cache(TREND_DAYS)
def _parsed(manifest: bytes) -> Manifest:
    """In a backfill, each day's trends look at nearly the same days as the last."""
    return Manifest.model_validate_json(manifest)


def _trends(days: list[Manifest]) -> list[Trend]:
    trends = [
        Trend("Golden rows", [day.golden_rows for day in days], ",.0f"),
        Trend("Source rows", [day.clusters.member_count for day in days], ",.0f"),
        Trend("To review", [day.clusters.review_count for day in days], ",.0f"),
        Trend("Checks that warned", [len(day.failed_checks()) for day in days], ",.0f"),
    ]
    fills = [
        Trend(f"{label(field)} filled", [d.filled.get(field, 0) / max(d.golden_rows, 1) for d in days], ".1%")
        for field in days[-1].filled
    ]
    return trends + sorted(fills, key=lambda trend: min(trend.values) - max(trend.values))[:4]

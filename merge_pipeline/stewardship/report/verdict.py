"""Whether a published day can be relied on, and what to do about it. The console and the report open with this."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from merge_pipeline.records.checks import CheckResult
from merge_pipeline.records.days import Manifest
from merge_pipeline.wording import counted, label, listed

Level = Literal["good", "pending", "bad"]  # as a class in style.css
# A field is lost where a fifth of all entities lose it, or half of those that had it.
_OF_ALL = 0.2
_OF_THOSE_WITH_IT = 0.5
_FEWEST_LOST = 5
ABOUT_ALL_ROWS = ("file_arrived", "no_snapshot_left_out", "most_rows_remain", "columns_remain")  # of a source
_OF_THE_SOURCE = "Ask whoever sends {asset} to look at its file."
_ADVICE = {
    "file_arrived": "Ask whoever sends {asset}. Once the file is there, rebuild the day.",
    "no_snapshot_left_out": "Ask whoever sends {asset} for a sound file.",
    "no_rejected_values": "They count as empty. Have them corrected, or set the right values here.",
    "references_resolve": "Have the cells corrected, or set the references here.",
    "overrides_apply": "Undo those decisions, or make them again.",
    "similarity_is_sound": "Look at what it joined, or teach it.",
    "first_tier_key_unique": "See whether those are the same entity.",
    **dict.fromkeys(["most_rows_remain", "columns_remain", "row_ids_unique", "deletions_apply"], _OF_THE_SOURCE),
    "values_mapped": "Add those values to the map's file.",
}


@dataclass(frozen=True)
class Concern:
    said: str
    advice: str
    is_grave: bool
    check: CheckResult | None = None
    lost_field: str | None = None

    @property
    def has_rows(self) -> bool:
        return not self.check or bool(self.check.sample) or self.check.name in ABOUT_ALL_ROWS


@dataclass(frozen=True)
class Verdict:
    level: Level
    in_brief: str  # for a list of days
    headline: str
    advice: str
    warnings: list[Concern]  # the grave ones first


def verdict_on(manifest: Manifest, before: Manifest | None) -> Verdict:
    """`before` is the published day before it."""
    warnings = [*map(_of_check, _warned(manifest)), *(_lost_values(manifest, before) if before else ())]
    warnings.sort(key=lambda one: not one.is_grave)
    late = [source.source for source in manifest.clusters.sources if not source.arrived]
    lost = [label(one.lost_field) for one in warnings if one.lost_field]
    lost = [*lost[:2], f"{len(lost) - 2} more fields"] if len(lost) > 3 else lost
    if late:
        is_all = manifest.clusters.has_no_file
        headline = "No file arrived on this day." if is_all else f"No file arrived from {listed(late)}."
        effect = f"Many entities lost their {listed(lost)}." if lost else "The rows of earlier days stand in."
        if is_all or lost:
            advice = f"{effect} Do not rely on the day until the files have come and it is rebuilt."
            return Verdict("bad", "no file" if is_all else "a file is missing", headline, advice, warnings)
        return Verdict("pending", "a file is missing", headline, f"{effect} Rebuild it when the file comes.", warnings)
    if lost:
        headline = f"Many entities have lost their {listed(lost)}."
        return Verdict("bad", "values lost", headline, "Find out why before anyone relies on the day.", warnings)
    if warnings:
        brief = counted(len(warnings), "warning")
        return Verdict("pending", brief, f"The day is usable, with {brief}.", "Look into them when you can.", warnings)
    advice = "The queue's first items matter most." if manifest.clusters.review_count else "There is nothing to do."
    return Verdict("good", "sound", "The day is sound: every file arrived, and no check found a fault.", advice, [])


def _warned(manifest: Manifest) -> Iterator[CheckResult]:
    """The queue is no warning, since a sound day has one too."""
    return (check for check in manifest.failed_checks() if check.name != "nothing_to_review")


def _of_check(check: CheckResult) -> Concern:
    where = "" if check.asset in ("clusters", "golden") else f"{check.asset}: "
    is_built_in = check.name in _ADVICE
    said = f"{where}{check.message}" if is_built_in else f"{where}{label(check.name)}. {check.message}"
    advice = _ADVICE.get(check.name, "This is one of the spec's own checks.").format(asset=check.asset)
    return Concern(said, advice, check.name in ("file_arrived", "no_snapshot_left_out"), check)


def _lost_values(manifest: Manifest, before: Manifest) -> Iterator[Concern]:
    for field, count in manifest.filled.items():
        had = before.filled.get(field, 0)
        now, then = count / max(manifest.golden_rows, 1), had / max(before.golden_rows, 1)
        if then - now >= min(_OF_ALL, _OF_THOSE_WITH_IT * then) and had - count >= _FEWEST_LOST:
            said = f"{label(field)} is filled for {count:,} entities, down from {had:,} on {before.day}."
            yield Concern(said, "An entity's history says why its value went.", True, lost_field=field)

"""One day, from its files to its publication. `build_day` is the sequence, and Dagster's ops take the same stages."""

import datetime as dt
import functools
import logging
from dataclasses import dataclass

from merge_pipeline.cleaning.currencies import refuse_mixed_currencies
from merge_pipeline.cleaning.erased import rows_in_doubt
from merge_pipeline.days.checking import check_golden, check_source
from merge_pipeline.days.clustering import record_clusters
from merge_pipeline.days.following import sources_on, to_follow, with_decisions
from merge_pipeline.days.nearby import Nearby, nearby_days
from merge_pipeline.days.publish import publish
from merge_pipeline.days.run import Run
from merge_pipeline.days.source_day import SourceBuilder
from merge_pipeline.engines.engine import Held
from merge_pipeline.errors import MergeError
from merge_pipeline.inputs.fetch import UpstreamAsset, to_fetch
from merge_pipeline.inputs.named_fields import check_fields
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.members.members import Members
from merge_pipeline.quality.results import CheckResult, describe_blocking
from merge_pipeline.reading.paths import path_on
from merge_pipeline.spec import Source
from merge_pipeline.store.exposure import RenderReport
from merge_pipeline.store.merges import read_members
from merge_pipeline.store.records import ClustersDay, Manifest, SourceDay
from merge_pipeline.survivorship.merged import Merged

log = logging.getLogger(__name__)


class RefusedError(MergeError):
    """A blocking check failed, or the day's own snapshot was refused."""

    def __init__(self, message: str, checks: list[CheckResult]) -> None:
        super().__init__(message)
        self.checks = checks


@dataclass(frozen=True)
class CheckedDay:
    """A day that is ready to be published, unless one of its checks blocks that."""

    clusters: ClustersDay
    merged: Held[Merged]
    golden_checks: list[CheckResult]


def build_day(run: Run) -> CheckedDay:
    sources = [build_source(run, source) for source in run.spec.sources]
    members = gather_members(run, sources)
    matched = run.engine.match(members, run.day)
    clusters = assign_ids(run, sources, matched)
    del matched  # which frees its memory for the golden table
    refuse_blocked(clusters.checks)
    merged = run.engine.choose_values(clusters, run.day)
    return check_day(run, clusters, merged)


def build_source(run: Run, source: Source, upstream: UpstreamAsset | None = None) -> SourceDay:
    """way_in.py has the stages of each snapshot: read, clean, check, accept or refuse, apply."""
    timeline = run.inputs.timelines[source.name]
    builder = SourceBuilder(timeline, run.engine, run.day)
    run.store.forget(run.day, f"source.{source.name}")
    built, steps = builder.build(run.day, to_fetch(timeline.history, run.day, upstream))
    if (own := steps[-1].refused) and own.snapshot.date == run.day and timeline.history.still_stands(own.snapshot):
        refusal = timeline.refusal(own)
        raise RefusedError(refusal.message, refusal.checks)
    left_out = timeline.left_out(steps)
    row_counts = [step.row_count for step in steps if step.is_accepted and step.date < run.day]
    checks = run.engine.call(check_source, run.spec, run.store.folder, run.day, built, left_out, row_counts)
    built = built.model_copy(update={"checks": checks})
    run.store.note(run.day, f"source.{source.name}", built)
    builder.look_ahead(run.day)
    return built


def gather_members(run: Run, sources: list[SourceDay]) -> Members:
    refuse_blocked([check for source in sources for check in source.checks])
    members = _members(run, sources)
    if not members.count:
        raise MergeError(_why_no_rows(run, sources))
    refuse_unfit_rules(run, members)
    if to_follow(run.spec, run.day):
        members = with_decisions(run, run.day, sources, members, _nearby(run))
    log.info("matching %s rows", f"{members.count:,}")
    return members


def refuse_unfit_rules(run: Run, members: Members) -> None:
    check_fields(run.spec, run.store, members.fields)
    run.engine.call(refuse_mixed_currencies, members)


def assign_ids(run: Run, sources: list[SourceDay], matched: Held[Clusters]) -> ClustersDay:
    """Clusters take the ids that they were published with, and are checked and stored."""
    clusters = _record(run, run.day, sources, _nearby(run), matched)
    run.store.note(run.day, "clusters", clusters)
    log.info("choosing values for %s golden rows", f"{clusters.count:,}")
    return clusters


def check_day(run: Run, clusters: ClustersDay, merged: Held[Merged]) -> CheckedDay:
    return CheckedDay(clusters, merged, merged.use(functools.partial(check_golden, run.spec, run.store, run.day)))


def publish_day(run: Run, day: CheckedDay, render_report: RenderReport | None = None) -> Manifest:
    refuse_blocked(day.golden_checks)
    log.info("publishing")
    work = functools.partial(publish, run.spec, run.store, run.day, day.clusters, day.golden_checks, render_report)
    return day.merged.use(work)


def refuse_blocked(results: list[CheckResult]) -> None:
    if message := describe_blocking(results):
        raise RefusedError(message, results)


def _members(run: Run, sources: list[SourceDay]) -> Members:
    members = read_members(run.store.folder, sources)
    if members.count and (erasures := [one for one in run.store.erasures() if one.in_doubt]):
        members.in_doubt = run.engine.call(rows_in_doubt, run.spec, members, erasures)
    return members


def _nearby(run: Run) -> Nearby:
    return nearby_days(run.inputs, run.day, functools.partial(_draft, run), run.is_trial)


def _draft(run: Run, day: dt.date, nearby: Nearby) -> ClustersDay | None:
    """An earlier day, matched only so that its ids and decisions can be handed on."""
    log.info("following ids through %s", day)
    sources = sources_on(run, day)
    if not (members := _members(run, sources)).count:
        return None
    return _record(run, day, sources, nearby, run.engine.match(with_decisions(run, day, sources, members, nearby), day))


def _record(run: Run, day: dt.date, sources: list[SourceDay], nearby: Nearby, matched: Held[Clusters]) -> ClustersDay:
    erasures = min(source.state.erasures for source in sources if source.state)
    return matched.use(functools.partial(record_clusters, run.spec, run.store.folder, day, sources, erasures, nearby))


def _why_no_rows(run: Run, sources: list[SourceDay]) -> str:
    tried = ", ".join(path_on(source, run.day) for source in run.spec.sources)
    warnings = [
        check.message
        for source in sources
        for check in source.checks
        if not check.passed and (source.arrived or check.name != "file_arrived")
    ]
    return " ".join([f"no source has any row for {run.day}. Tried, from {run.spec.folder}: {tried}.", *warnings])

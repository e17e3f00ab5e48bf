"""Commands that run the pipeline."""

import contextlib
import datetime as dt
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from merge_pipeline.cli.common import Day, open_specs, specs_argument, store_option, warn_of_stray_overrides
from merge_pipeline.cli.memory import reuse_freed_memory
from merge_pipeline.errors import MergeError

if TYPE_CHECKING:
    from merge_pipeline.pipeline.turns import Request
    from merge_pipeline.spec import Spec
    from merge_pipeline.store.store import Store


@click.command()
@specs_argument
@click.option("--date", "first", type=Day(), help="[default: the day that the schedule builds today]")
@click.option("--to", "last", type=Day(), help="Also run every day up to this one, forwards or backwards.")
@click.option("--outdated", is_flag=True, help="Only the days that are out of date, failed or missing.")
@click.option("--with-children", is_flag=True, help="Also rebuild these days of the specs that need this one.")
@store_option
def run(
    path: Path,
    first: dt.date | None,
    last: dt.date | None,
    outdated: bool,
    with_children: bool,
    store_location: str | None,
) -> None:
    """Merge and publish a day, or a range of days. The specs that one refers to are built first."""
    reuse_freed_memory()
    with _telling_of_broken_specs(path, store_location), open_specs(path, store_location) as specs:
        from merge_pipeline.pipeline.turns import in_turns

        warn_of_stray_overrides(*(spec for spec, _ in specs))
        days = [_days_asked_for(spec, store, first, last, outdated, path.is_dir()) for spec, store in specs]
        if not any(days):
            raise MergeError(f"no spec in {path} has that day. See their start_date and end_date.")
        requests = [_request(*one, its_days, outdated) for one, its_days in zip(specs, days, strict=True) if its_days]
        children = _children(specs, [day for its_days in days for day in its_days])
        backwards = bool(first and last and last < first and not outdated)
        if not (turns := in_turns(requests + children * with_children, backwards)):
            click.echo("Every day is current.")
            return
        from merge_pipeline.cli.progress import run_with_progress

        has_succeeded = run_with_progress(turns)
        for child in (one for one in children if not with_children and any(map(one.is_needed, one.days))):
            click.echo(
                f"{child.spec.name} is out of date now. Rebuild it: merge-pipeline run {child.spec.file} --outdated"
            )
        if not has_succeeded:
            raise click.exceptions.Exit(1)


@contextlib.contextmanager
def _telling_of_broken_specs(path: Path, store_location: str | None) -> Iterator[None]:
    try:
        yield
    except MergeError:
        from merge_pipeline.orchestration.broken import remains_of, tell_of_errors
        from merge_pipeline.spec.load import try_specs

        specs, errors = try_specs(path)
        for file, error in errors.items():
            remains = remains_of(file, [spec.name for spec in specs.values()])
            tell_of_errors(file, remains, str(error), store_location)
        raise


def _days_asked_for(
    spec: "Spec", store: "Store", first: dt.date | None, last: dt.date | None, outdated: bool, is_one_of_many: bool
) -> list[dt.date]:
    """The specs of a folder need not have the same days, so each takes those that it has."""
    if outdated and not (first or last):
        # Today counts once the schedule is due for it, or once it has been tried.
        last = min(max([spec.due_day(), *store.tried_days()]), spec.last_day())
    first = first or (spec.start_date if last else spec.due_day())
    last = last or first
    for day in () if is_one_of_many else (first, last):
        spec.require_day(day)
    return [day for day in spec.days() if min(first, last) <= day <= max(first, last)]


def _request(spec: "Spec", store: "Store", days: list[dt.date], outdated: bool) -> "Request":
    from merge_pipeline.pipeline.status import Backlog
    from merge_pipeline.pipeline.turns import Request

    if not outdated:
        return Request(spec, store, days)
    backlog = Backlog(spec, store, days)
    return Request(spec, store, backlog.days, backlog.still_needs)


def _children(specs: Sequence[tuple["Spec", "Store"]], days: list[dt.date]) -> list["Request"]:
    """Those that were not asked for themselves."""
    from merge_pipeline.pipeline.children import descendants
    from merge_pipeline.pipeline.turns import where_outdated

    found = {
        one.name: (one, store.of_other(spec, one)) for spec, store in specs for one in descendants(spec, store).specs
    }
    asked_for = {spec.name for spec, _ in specs}
    return [where_outdated(*one, days) for name, one in found.items() if name not in asked_for]

"""Commands that run the pipeline."""

import datetime as dt
from pathlib import Path

import click

from merge_pipeline.cli.common import Day, open_spec, spec_argument, store_option, warn_of_stray_overrides
from merge_pipeline.cli.memory import reuse_freed_memory


@click.command()
@spec_argument
@click.option("--date", "first", type=Day(), help="[default: the day that the schedule builds today]")
@click.option("--to", "last", type=Day(), help="Also run every day up to this one, forwards or backwards.")
@click.option("--outdated", is_flag=True, help="Only the days that are out of date, failed or missing.")
@store_option
def run(
    spec_file: Path, first: dt.date | None, last: dt.date | None, outdated: bool, store_location: str | None
) -> None:
    """Merge and publish a day, or a range of days."""
    reuse_freed_memory()
    spec, store = open_spec(spec_file, store_location)
    warn_of_stray_overrides(spec)
    if outdated and not (first or last):
        # Today counts once the schedule is due for it, or once it has been tried.
        last = min(max([spec.due_day(), *store.tried_days()]), spec.last_day())
    first = first or (spec.start_date if last else spec.due_day())
    last = last or first
    for day in (first, last):
        spec.require_day(day)
    step = dt.timedelta(1 if last >= first else -1)
    days = [first + n * step for n in range(abs((last - first).days) + 1)]
    backlog = None
    if outdated:
        from merge_pipeline.pipeline.status import Backlog

        backlog = Backlog(spec, store, days)
        if not (days := backlog.days):
            click.echo("Every day is current.")
            return

    from merge_pipeline.cli.progress import run_with_progress

    if not run_with_progress(spec, store, days, backlog.still_needs if backlog else None):
        raise click.exceptions.Exit(1)

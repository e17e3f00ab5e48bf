"""Commands for looking after a store."""

import datetime as dt
import itertools
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from merge_pipeline.cli.common import (
    Day,
    open_spec,
    open_specs,
    printable,
    spec_argument,
    specs_argument,
    store_option,
    with_each,
)
from merge_pipeline.errors import MergeError
from merge_pipeline.wording import counted

if TYPE_CHECKING:
    from merge_pipeline.spec import Spec
    from merge_pipeline.store.store import Store

COLOURS = {"current": "green", "failed": "red", "damaged": "red", "out of date": "yellow"}


@click.command()
@specs_argument
@click.option("--verify", is_flag=True, help="Also read every file of the store, and compare it with its hash.")
@click.option("--check", is_flag=True, help="Exit with 1 unless every day that is due is current.")
@store_option
def status(path: Path, verify: bool, check: bool, store_location: str | None) -> None:
    """Show each day as current, missing, failed, out of date or damaged, and why."""
    with open_specs(path, store_location) as specs:
        with_each(specs, lambda spec, store: _show_status(spec, store, verify, check, with_name=path.is_dir()))


def _show_status(spec: "Spec", store: "Store", verify: bool, check: bool, with_name: bool) -> None:
    from merge_pipeline.pipeline.dependencies import Inputs
    from merge_pipeline.pipeline.status import statuses
    from merge_pipeline.store.damage import Inspection

    if with_name:
        click.secho(spec.name, bold=True)
    days = list(statuses(Inputs(spec, store, spec.last_day()), spec.days(), Inspection(spec, store, verify)))
    for (state, reason), alike in itertools.groupby(days, lambda day: (day.state, " ".join(day.reason.split()))):
        dates = [str(one.day) for one in alike]
        label = click.style(state.ljust(11 if reason else 0), COLOURS.get(state))
        for shown in dates if len(dates) <= 31 else [f"{dates[0]} to {dates[-1]}"]:
            click.echo(f"{shown}  {label}  {printable(reason)}".rstrip())
    counts = ", ".join(f"{count} {state}" for state, count in Counter(day.state for day in days).items())
    advice = " `run --outdated` builds what is not current." if any(day.needs_run for day in days) else ""
    click.echo(f"{counts}.{advice}" if days else f"The first day is {spec.start_date}.")
    if assets := ", ".join(source.asset for source in spec.sources if source.asset):
        click.echo(
            f"Only your Dagster project can see what is new in {printable(assets)}. "
            f"Go by the check up_to_date there, and rebuild with the job {spec.name}_rebuild_outdated."
        )
    # A day that is not due yet may be missing, but once it has been tried it must be sound.
    behind = [one.day for one in days if one.needs_run and (spec.is_due(one.day) or one.state != "missing")]
    if check and behind:
        raise MergeError(f"{spec.name} is behind on {counted(len(behind), 'day')}, from {behind[0]}.")


@click.command()
@spec_argument
@click.argument("source")
@click.option("--date", "day", type=Day(), required=True)
@click.option("--undo", is_flag=True, help="Put a withdrawn snapshot back.")
@store_option
def withdraw(spec_file: Path, source: str, day: dt.date, undo: bool, store_location: str | None) -> None:
    """Take a source's bad snapshot out of history."""
    from merge_pipeline.pipeline.withdraw import restore, withdraw

    spec, store = open_spec(spec_file, store_location)
    if undo:
        restore(spec, store, source, day)
        click.echo(f"Restored {source} for {day}. Rebuild with `run --outdated`.")
        return
    fallback = " Its earlier version counts again." if withdraw(spec, store, source, day) else ""
    click.echo(f"Withdrew {source} for {day}.{fallback} Rebuild with `run --outdated`.")


@click.command()
@spec_argument
@store_option
def adopt(spec_file: Path, store_location: str | None) -> None:
    """Give a store's folder to this spec, after the spec was moved or a source was dropped."""
    from merge_pipeline.store.ownership import adopt

    spec, store = open_spec(spec_file, store_location)
    adopt(spec, store)
    click.echo(f"{store.folder.location} now belongs to {spec_file}.")


@click.command()
@spec_argument
@click.option("--before", type=Day(), help="Also free the days before this one, except the last of them.")
@click.option("--spare-hours", type=click.FloatRange(0), default=1, show_default=True, help="Newer leftovers stay.")
@click.option("--yes", is_flag=True, help="Delete without asking.")
@store_option
def prune(spec_file: Path, before: dt.date | None, spare_hours: float, yes: bool, store_location: str | None) -> None:
    """Free old days and leftovers. Shows what would go, and asks."""
    from rich.filesize import decimal

    from merge_pipeline.pipeline.prune import plan_pruning, prune
    from merge_pipeline.store.ownership import claim

    spec, store = open_spec(spec_file, store_location)
    pruning = plan_pruning(spec, store, before, spare_hours)
    if pruning.days:
        span = f"{pruning.days[0].day} to {pruning.days[-1].day}"
        click.echo(f"Published days, {span}: {len(pruning.days)} ({decimal(sum(pruning.day_files.values()))})")
    for folder, names in itertools.groupby(sorted(pruning.leftovers), lambda name: name.partition("/")[0]):
        sizes = [pruning.leftovers[name] for name in names]
        click.echo(f"Leftover files in {folder}/: {len(sizes)} ({decimal(sum(sizes))})")
    if not pruning.days and not pruning.leftovers:
        click.echo("Nothing to prune.")
    elif yes or (sys.stdin.isatty() and click.confirm("Delete these?")):
        claim(spec, store)
        prune(spec, store, pruning)
        click.echo("Deleted.")
    else:
        click.echo("Nothing was deleted. Add --yes to delete these.")

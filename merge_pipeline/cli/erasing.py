"""The command that erases an entity."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from merge_pipeline.cli.common import open_spec, printable, spec_argument, store_option
from merge_pipeline.errors import MergeError

if TYPE_CHECKING:
    from merge_pipeline.stewardship.erasing.erase import Outcome
    from merge_pipeline.stewardship.erasing.find import Entity
    from merge_pipeline.store.store import Store


@click.command()
@spec_argument
@click.argument("query", nargs=-1, required=True, metavar="FIELD=VALUE...|GOLDEN_ID")
@click.option("--yes", is_flag=True, help="Erase without asking.")
@store_option
def erase(spec_file: Path, query: tuple[str, ...], yes: bool, store_location: str | None) -> None:
    """Remove an entity from every day, for good. Shows it, and asks."""
    from merge_pipeline.stewardship.erasing.erase import erase, erase_again, erasures_of
    from merge_pipeline.stewardship.erasing.find import find_entity
    from merge_pipeline.store.explain import parse_query

    spec, store = open_spec(spec_file, store_location)
    selector = parse_query(query)
    outcomes = []
    for interrupted in (one for one in store.erasures() if not one.is_finished):
        outcomes.append(erase_again(spec, store, interrupted, {}))
        _report("Finished an erasure that was interrupted.", outcomes[-1])
    if entity := find_entity(spec, store, selector):
        _show(store, entity)
        if not (yes or (sys.stdin.isatty() and click.confirm("Erase it from every day? This cannot be undone."))):
            raise MergeError("Nothing was erased. Add --yes to erase it.")
        outcomes.append(erase(spec, store, entity))
        _report("Erased. Its rows will not be taken in again.", outcomes[-1])
    elif not outcomes:
        for earlier in erasures_of(spec, store, selector):
            outcomes.append(erase_again(spec, store, earlier, selector))
            _report("It has been erased already, and nothing of it is left.", outcomes[-1])
    if not outcomes:
        raise MergeError(f"nothing in {store.folder.location} has that. Check the value, and --store.")
    if any(outcome.left for outcome in outcomes):
        raise click.exceptions.Exit(1)


def _show(store: "Store", entity: "Entity") -> None:
    from merge_pipeline.cli.explanation import print_entity
    from merge_pipeline.store.publication import Publication
    from merge_pipeline.wording import counted

    if entity.golden_id:
        print_entity(Publication.open(store, entity.last_day).entities(entity.golden_id)[0])
    for source, rows in [] if entity.golden_id else entity.in_copies.cleaned[-3:]:
        values = ", ".join(f"{field}={value}" for field, value in rows.to_pylist()[0].items() if value is not None)
        click.echo(printable(f"On no published day, but in a snapshot of {source}: {values}"))
    count = sum(rows.num_rows for _, rows in entity.in_copies.cleaned)
    click.echo(f"The store's snapshots have {counted(count, 'row')} of it.")


def _report(done: str, outcome: "Outcome") -> None:
    if outcome.left:
        lines = ["The erasure is not complete. The entity is left:", *(f"  - {where}." for where in outcome.left)]
        click.echo(printable("\n".join([*lines, "Then run the same command again."])), err=True)
    else:
        click.echo(done)
    for child in outcome.descendants:
        again = f"Match that again: merge-pipeline run {child.file} --outdated"
        if any(source.golden for source in child.sources):
            click.echo(f"What {child.name} had of it is gone too. {again}")
        else:
            may_split = not child.fields_matched_on.isdisjoint(child.references)
            click.echo(f"The references to it in {child.name} are empty now.{f' {again}' * may_split}")
    click.echo(printable("\n".join(["Not reached:", *(f"  - {what}." for what in outcome.not_reached)])))

"""The command that erases an entity."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from merge_pipeline.cli.common import open_spec, printable, spec_argument, store_option
from merge_pipeline.errors import MergeError

if TYPE_CHECKING:
    from merge_pipeline.erasing.find import Entity
    from merge_pipeline.store.store import Store


@click.command()
@spec_argument
@click.argument("query", nargs=-1, required=True, metavar="FIELD=VALUE...|GOLDEN_ID")
@click.option("--yes", is_flag=True, help="Erase without asking.")
@store_option
def erase(spec_file: Path, query: tuple[str, ...], yes: bool, store_location: str | None) -> None:
    """Remove an entity from every day, for good. Shows it, and asks."""
    from merge_pipeline.erasing.erase import erase, finish_interrupted, is_erased_already
    from merge_pipeline.erasing.find import find_entity
    from merge_pipeline.publications.explain import parse_query

    spec, store = open_spec(spec_file, store_location)
    selector = parse_query(query)
    if (out_of_reach := finish_interrupted(spec, store)) is not None:
        _report("Finished an erasure that was interrupted.", out_of_reach)
    if not (entity := find_entity(spec, store, selector)):
        if out_of_reach is None and not is_erased_already(spec, store, selector):
            raise MergeError(f"nothing in {store.folder.location} has that. Check the value, and --store.")
        click.echo("It has been erased already.")
        return
    _show(store, entity)
    if not (yes or (sys.stdin.isatty() and click.confirm("Erase it from every day? This cannot be undone."))):
        raise MergeError("Nothing was erased. Add --yes to erase it.")
    _report("Erased. Its rows will not be taken in again.", erase(spec, store, entity))


def _show(store: "Store", entity: "Entity") -> None:
    from merge_pipeline.cli.explanation import print_entity
    from merge_pipeline.publications.publication import Publication
    from merge_pipeline.wording import counted

    if entity.golden_id:
        print_entity(Publication.open(store, entity.last_day).entities(entity.golden_id)[0])
    for source, rows in [] if entity.golden_id else entity.in_copies.cleaned[-3:]:
        values = ", ".join(f"{field}={value}" for field, value in rows.to_pylist()[0].items() if value is not None)
        click.echo(printable(f"On no published day, but in a snapshot of {source}: {values}"))
    count = sum(rows.num_rows for _, rows in entity.in_copies.cleaned)
    click.echo(f"The store's snapshots have {counted(count, 'row')} of it.")


def _report(done: str, out_of_reach: list[str]) -> None:
    click.echo(printable("\n".join([done, "Not reached:", *(f"  - {what}." for what in out_of_reach)])))

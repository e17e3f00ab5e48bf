"""Commands that read what has been published."""

import datetime as dt
from pathlib import Path

import click

from merge_pipeline.cli.common import (
    exact_option,
    published_argument,
    published_day_option,
    store_option,
    tell_of_quoted_formulas,
)
from merge_pipeline.errors import MergeError

TABLES = (
    "golden",
    "clusters",
    "lineage",
    "review",
    "rejects",
    "changes",
    "crosswalk",
    "corrections",
    "history",
    "audit",
    "events",
)


@click.command()
@published_argument
@published_day_option
@click.option("--table", type=click.Choice(TABLES), default="golden", show_default=True)
@click.option(
    "--output",
    "-o",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="Its extension chooses the format: .parquet, .csv, .xlsx or .jsonl.",
)
@click.option("--where", multiple=True, metavar="COLUMN=VALUE", help="Only the rows with this value. May be repeated.")
@click.option("--after", type=int, metavar="SEQUENCE", help="Of the events, only those that follow this one.")
@exact_option
@store_option
def export(
    spec: str,
    day: dt.date | None,
    table: str,
    output: Path,
    where: tuple[str, ...],
    after: int | None,
    exact: bool,
    store_location: str | None,
) -> None:
    """Write one of a day's tables to a file."""
    from merge_pipeline.api import find_store
    from merge_pipeline.destinations.files import write_file
    from merge_pipeline.store.explain import parse_query
    from merge_pipeline.store.publication import published_table
    from merge_pipeline.wording import counted

    store = find_store(spec, store_location)
    if output.resolve().is_relative_to(Path(store.folder.root).resolve()) or _is_an_input(spec, output):
        raise MergeError(f"{output} is in the store, or is one of the spec's own inputs. Choose another --output.")
    if after is not None and table != "events":
        raise click.UsageError("--after goes with --table events.")
    if day and table == "events":
        raise click.UsageError("the events are one list for all days. Choose some with --after or --where.")
    wanted = {name: value or None for name, value in parse_query(where).items()}
    day, rows = published_table(store, table, day, wanted, after or 0)
    changed = write_file(rows, output, store.folder.file_mode, exact)
    click.echo(f"Wrote {counted(rows.num_rows, 'row')} of {table} for {day} to {output}.")
    tell_of_quoted_formulas(changed)


def _is_an_input(spec: str, output: Path) -> bool:
    from merge_pipeline.sources.reading.paths import is_input
    from merge_pipeline.spec.load import written_paths

    return Path(spec).is_file() and any(
        is_input(Path(spec).absolute().parent, path, output) for path in written_paths(Path(spec))
    )


@click.command()
@published_argument
@click.argument("golden_id")
@published_day_option
@store_option
def resolve(spec: str, golden_id: str, day: dt.date | None, store_location: str | None) -> None:
    """Print the id that an entity has now, following any merges."""
    from merge_pipeline.api import resolve_id

    survivor = resolve_id(spec, golden_id, day, store_location)
    if not survivor:
        raise MergeError(f"{golden_id} was removed, and not merged into another.")
    click.echo(survivor)

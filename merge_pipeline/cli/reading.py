"""Commands that read what has been published."""

import datetime as dt
from pathlib import Path

import click

from merge_pipeline.cli.common import open_spec, published_day_option, spec_argument, store_option
from merge_pipeline.errors import MergeError

TABLES = ("golden", "clusters", "lineage", "review", "rejects", "changes", "audit")


@click.command()
@spec_argument
@published_day_option
@click.option("--table", type=click.Choice(TABLES), default="golden", show_default=True)
@click.option(
    "--output",
    "-o",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="Its extension chooses the format: .parquet, .csv, .xlsx or .jsonl.",
)
@store_option
def export(spec_file: Path, day: dt.date | None, table: str, output: Path, store_location: str | None) -> None:
    """Write one of a day's tables to a file."""
    from merge_pipeline.days.tables import published_table
    from merge_pipeline.destinations.files import write_file
    from merge_pipeline.quality.results import counted
    from merge_pipeline.sources.feed import is_input

    spec, store = open_spec(spec_file, store_location)
    if output.resolve() == spec_file.resolve() or any(is_input(spec.folder, source, output) for source in spec.sources):
        raise MergeError(f"{output} is one of the spec's own inputs. Choose another --output.")
    manifest = store.require_manifest(day, even_if_pruned=table == "audit")
    rows = published_table(spec, store, table, manifest)
    write_file(rows, output)
    click.echo(f"Wrote {counted(rows.num_rows, 'row')} of {table} for {manifest.day} to {output}.")


@click.command()
@spec_argument
@click.argument("golden_id")
@published_day_option
@store_option
def resolve(spec_file: Path, golden_id: str, day: dt.date | None, store_location: str | None) -> None:
    """Print the id that an entity has now, following any merges."""
    from merge_pipeline.published import resolve_id

    survivor = resolve_id(spec_file, golden_id, day, store_location)
    if not survivor:
        raise MergeError(f"{golden_id} was removed, and not merged into another.")
    click.echo(survivor)

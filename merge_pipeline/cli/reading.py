"""Commands that read what has been published."""

import datetime as dt
from pathlib import Path

import click

from merge_pipeline.cli.common import open_spec, published_day_option, spec_argument, store_option

TABLES = ("golden", "clusters", "lineage", "review", "rejects")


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

    spec, store = open_spec(spec_file, store_location)
    manifest = store.require_manifest(day)
    rows = published_table(spec, store, table, manifest)
    write_file(rows, output)
    click.echo(f"Wrote {rows.num_rows:,} rows of {table} for {manifest.day} to {output}.")

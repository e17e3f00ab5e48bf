"""Commands that answer questions about a day."""

import datetime as dt
import json
from collections import Counter
from pathlib import Path

import click

from merge_pipeline.cli.common import (
    open_spec,
    printable,
    published_argument,
    published_day_option,
    spec_argument,
    store_option,
)


@click.command()
@published_argument
@click.argument("query", nargs=-1, required=True, metavar="FIELD=VALUE...|GOLDEN_ID")
@published_day_option
@click.option("--history", is_flag=True, help="Also show its values over the days.")
@click.option("--json", "as_json", is_flag=True)
@store_option
def explain(
    spec: str, query: tuple[str, ...], day: dt.date | None, history: bool, as_json: bool, store_location: str | None
) -> None:
    """Show an entity's members, and why each value won."""
    from merge_pipeline.publications.explain import parse_query
    from merge_pipeline.published import open_publication

    entities = open_publication(spec, day, store_location).entities(parse_query(query), history)
    if as_json:
        click.echo(json.dumps(entities, indent=1))
        return
    from merge_pipeline.cli.explanation import print_entity

    for entity in entities:
        print_entity(entity)


@click.command()
@spec_argument
@published_day_option
@store_option
def plan(spec_file: Path, day: dt.date | None, store_location: str | None) -> None:
    """Show what the spec, as it is now, would change of a published day. Publishes nothing."""
    from rich.console import Console

    from merge_pipeline.reporting.plan import plan

    spec, store = open_spec(spec_file, store_location)
    manifest = store.require_manifest(day)
    with Console(stderr=True).status(f"merging {manifest.day}"):
        found, failing = plan(spec, store, manifest)
    counts = Counter({kind: difference.count for kind, difference in found.entities.items()})
    retired, new = counts["merged"] + counts["removed"], counts["split"] + counts["added"]
    lines = [
        f"{manifest.day}: {found.rows_before:,} golden rows are published, and this spec gives {found.rows_after:,}."
    ]
    if found.entities:
        lines.append(f"Ids: {retired:,} would be retired, and {new:,} would be new.")
    headed = {f"Entities {kind}": d for kind, d in found.entities.items()} | {
        f"Values of {f} changed": d for f, d in found.values.items()
    }
    for heading, difference in headed.items():
        lines += [f"\n{heading}: {difference.count:,}", *(f"  {example}" for example in difference.examples)]
    lines += [""] if headed else ["Nothing would change."]
    lines += [f"Would {'block' if c.blocking else 'warn'}: {c.asset}: {c.name}: {c.message}" for c in failing]
    click.echo(printable("\n".join([*lines, "Nothing was published."])))


@click.command()
@published_argument
@published_day_option
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="[default: NAME-DATE.html]")
@store_option
def report(spec: str, day: dt.date | None, output: Path | None, store_location: str | None) -> None:
    """Write a day as one self-contained HTML page."""
    from merge_pipeline.destinations.files import replacing
    from merge_pipeline.published import open_publication
    from merge_pipeline.reporting.report import render_report, summary

    publication = open_publication(spec, day, store_location)
    output = output or Path(f"{publication.store.name}-{publication.day}.html")
    if output.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter("should end in .html.", param_hint="--output")
    with replacing(output, publication.store.folder.file_mode) as partial:
        page = render_report(publication.store, publication.manifest, publication.merged.clusters)
        partial.write_text(page, encoding="utf-8")
    click.echo(f"{summary(publication.manifest)}\nWrote {output}.")

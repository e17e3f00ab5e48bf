"""Commands that answer questions about a day."""

import contextlib
import datetime as dt
import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from merge_pipeline.cli.common import (
    printable,
    published_argument,
    published_day_option,
    store_option,
)
from merge_pipeline.errors import MergeError

if TYPE_CHECKING:
    from merge_pipeline.store.publication import Publication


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
    from merge_pipeline.api import open_publication
    from merge_pipeline.store.explain import parse_query

    publication = open_publication(spec, day, store_location)
    entities = publication.entities(parse_query(query), history and as_json)
    if as_json:
        click.echo(json.dumps(entities, indent=1))
        return
    from merge_pipeline.cli.explanation import print_entity
    from merge_pipeline.stewardship.entity_history import versions

    days = [one for one in publication.store.published_days() if history and one <= publication.day]
    for entity in entities:
        print_entity(entity, versions(publication.store, days, entity["golden_id"]))


@click.command()
@published_argument
@published_day_option
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="[default: NAME-DATE.html]")
@store_option
def report(spec: str, day: dt.date | None, output: Path | None, store_location: str | None) -> None:
    """Write a day as one self-contained HTML page."""
    from merge_pipeline.api import open_publication
    from merge_pipeline.destinations.files import replacing
    from merge_pipeline.stewardship.report.overview import summary
    from merge_pipeline.stewardship.report.report import render_report

    publication = open_publication(spec, day, store_location)
    output = output or Path(f"{publication.store.name}-{publication.day}.html")
    if output.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter("should end in .html.", param_hint="--output")
    notice = _why_not_current(spec, publication)
    with replacing(output, publication.store.folder.file_mode) as partial:
        page = render_report(
            publication.store, publication.manifest, publication.merged.clusters, notice, is_brief=False
        )
        partial.write_text(page, encoding="utf-8")
    click.echo(printable("\n".join(filter(None, [summary(publication.manifest), notice, f"Wrote {output}."]))))


def _why_not_current(spec_file: str, publication: "Publication") -> str:
    """Nothing, where there is only a store's folder to go by, or a spec that cannot be read."""
    from merge_pipeline.pipeline.dependencies import Inputs
    from merge_pipeline.pipeline.status import status_of
    from merge_pipeline.spec import load_spec

    with contextlib.suppress(MergeError):
        if Path(spec_file).is_file():
            return status_of(Inputs(load_spec(spec_file), publication.store, publication.day), publication.day).notice
    return ""

"""The command that shows what an edit would change."""

import datetime as dt
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from merge_pipeline.cli.common import (
    open_specs,
    printable,
    published_day_option,
    specs_argument,
    store_option,
    warn_of_stray_overrides,
    with_each,
)

if TYPE_CHECKING:
    from merge_pipeline.pipeline.plan import Plan
    from merge_pipeline.records.checks import CheckResult
    from merge_pipeline.spec import Spec
    from merge_pipeline.store.store import Store


@click.command()
@specs_argument
@published_day_option
@store_option
def plan(path: Path, day: dt.date | None, store_location: str | None) -> None:
    """Show what the spec, as it is now, would change of a published day and of its children's. Publishes nothing."""
    from merge_pipeline.pipeline.children import descendants

    with open_specs(path, store_location) as specs:
        warn_of_stray_overrides(*(spec for spec, _ in specs))
        family = {spec.name: (spec, store) for spec, store in specs}
        for spec, store in specs:
            if not path.is_dir():
                day = store.require_manifest(day).day
            found = descendants(spec, store)
            family |= {one.name: (one, store.of_other(spec, one)) for one in found.specs if one.name not in family}
            for file in found.broken if not path.is_dir() else ():
                click.secho(f"warning: {file.name} needs this spec, but it has errors and is left out.", fg="yellow")
        with_each(list(family.values()), lambda spec, store: _plan(spec, store, day, with_name=len(family) > 1))
        click.echo("Nothing was published.")


def _plan(spec: "Spec", store: "Store", day: dt.date | None, with_name: bool) -> None:
    from rich.console import Console

    from merge_pipeline.pipeline.plan import plan

    if with_name:
        click.secho(spec.name, bold=True)
        if not any(day in (None, one) for one in store.published_days()):
            click.echo(f"{day or 'No day'} is {'not ' * bool(day)}published, so there is nothing to compare with.\n")
            return
    manifest = store.require_manifest(day)
    with Console(stderr=True).status(f"merging {manifest.day}"):
        lines = _described(manifest.day, *plan(spec, store, manifest))
    click.echo(printable("\n".join(lines).rstrip() + "\n" if with_name else "\n".join(lines)))


def _described(day: dt.date, found: "Plan", failing: list["CheckResult"]) -> list[str]:
    counts = Counter({kind: difference.count for kind, difference in found.entities.items()})
    retired = counts["merged"] + counts["removed"]
    new = counts["split"] + counts["added"]
    lines = [f"{day}: {found.rows_before:,} golden rows are published, and this spec gives {found.rows_after:,}."]
    if found.entities:
        lines.append(f"Ids: {retired:,} would be retired, and {new:,} would be new.")
    headed = {f"Entities {kind}": difference for kind, difference in found.entities.items()}
    headed |= {f"Values of {field} changed": difference for field, difference in found.values.items()}
    for heading, difference in headed.items():
        lines += [f"\n{heading}: {difference.count:,}", *(f"  {example}" for example in difference.examples)]
    lines += [""] if headed else ["Nothing would change."]
    return lines + [f"Would {'block' if c.blocking else 'warn'}: {c.asset}: {c.name}: {c.message}" for c in failing]

"""The command that shows what an edit would change, and fails where that is too much."""

import dataclasses
import datetime as dt
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from merge_pipeline.cli.common import (
    open_specs,
    printable,
    published_day_option,
    specs_argument,
    store_option,
    warn_of_stray_overrides,
)
from merge_pipeline.errors import MergeError

if TYPE_CHECKING:
    from merge_pipeline.spec import Spec
    from merge_pipeline.store.store import Store

Json = dict[str, Any]


class Limit(click.ParamType):
    name = "N[%]"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not re.fullmatch(r"\d+|\d*\.?\d+%", value):
            self.fail(f"'{value}' is neither a count, such as 100, nor a share, such as 0.5%.", param, ctx)
        return value


@click.command()
@specs_argument
@published_day_option
@click.option("--json", "as_json", is_flag=True)
@click.option("--max-merged", "merged", type=Limit(), help="Fail if more ids would be merged into others.")
@click.option("--max-split", "split", type=Limit(), help="Fail if more entities would split off.")
@click.option("--max-retired", "retired", type=Limit(), help="Fail if more ids would be merged or removed.")
@store_option
def plan(path: Path, day: dt.date | None, as_json: bool, store_location: str | None, **limits: str | None) -> None:
    """Show what the spec, as it is now, would change of a published day and of its children's. Publishes nothing.

    It exits with 1 if a run would fail, or if a limit is passed. A limit is a count, or a share of the golden rows.
    """
    found: list[Json] = []
    try:
        with open_specs(path, store_location) as specs:
            warn_of_stray_overrides(*(spec for spec, _ in specs), err=as_json)
            day = day if path.is_dir() else specs[0][1].require_manifest(day).day
            family = _with_descendants(specs, path, as_json)
            for spec, store in family:
                private = spec.private_fields if as_json else []  # JSON is for logs and pull requests
                found.append(one := _plan(spec, store, day, limits, private))
                if not as_json:
                    _show(one, with_name=len(family) > 1)
            if not as_json:
                click.echo("Nothing was published.")
            if not any("ids" in one or one["failures"] for one in found):
                raise MergeError(f"nothing was compared, since {family[0][1].location} has no such day. Check --store.")
            if failures := [f"{one['spec']}: " * (len(found) > 1) + why for one in found for why in one["failures"]]:
                raise MergeError("\n".join(failures))
    except MergeError as error:
        if as_json:
            click.echo(json.dumps({"passed": False, "error": _without_secrets(error), "specs": found}, indent=1))
        raise
    if as_json:
        click.echo(json.dumps({"passed": True, "error": None, "specs": found}, indent=1))


def _with_descendants(specs: list[tuple["Spec", "Store"]], path: Path, err: bool) -> list[tuple["Spec", "Store"]]:
    from merge_pipeline.pipeline.children import descendants

    family = {spec.name: (spec, store) for spec, store in specs}
    for spec, store in specs:
        found = descendants(spec, store)
        family |= {one.name: (one, store.of_other(spec, one)) for one in found.specs if one.name not in family}
        for file in found.broken if not path.is_dir() else ():
            click.secho(
                f"warning: {file.name} needs this spec, but it has errors and is left out.", fg="yellow", err=err
            )
    return list(family.values())


def _plan(
    spec: "Spec", store: "Store", day: dt.date | None, limits: Mapping[str, str | None], private: list[str]
) -> Json:
    """Without `ids`, there was nothing to compare: the day is not published, or its run would fail."""
    from rich.console import Console

    from merge_pipeline.pipeline.plan import plan
    from merge_pipeline.store.ownership import former_names

    found: Json = {"spec": spec.name, "date": day and str(day), "failures": []}
    if not any(day in (None, one) for one in store.published_days()):
        renamed = [
            f"it was published as '{name}', and a new name would give new ids." for name in former_names(spec, store)
        ]
        return found | {"failures": renamed}
    try:
        manifest = store.require_manifest(day)
        with Console(stderr=True).status(f"merging {manifest.day}"):
            differences, failing = plan(spec, store, manifest, private)
    except MergeError as error:
        return found | {"failures": [_without_secrets(error)]}
    checks = [check.model_dump(include={"asset", "name", "blocking", "message"}) for check in failing]
    found |= {"date": str(manifest.day), "ids": differences.ids, **dataclasses.asdict(differences), "checks": checks}
    blocked = [f"a run would fail, since {check.asset}: {check.name} blocks." for check in failing if check.blocking]
    return found | {"failures": [*blocked, *_limits_passed(differences.ids, differences.rows_before, limits)]}


def _limits_passed(ids: Mapping[str, int], golden_rows: int, limits: Mapping[str, str | None]) -> Iterator[str]:
    for kind, limit in limits.items():
        if limit and ids[kind] > (float(limit[:-1]) / 100 * golden_rows if limit.endswith("%") else int(limit)):
            yield f"{ids[kind]:,} of {golden_rows:,} ids would be {kind}, and the limit is {limit}."


def _show(found: Json, with_name: bool) -> None:
    day = found["date"]
    if "ids" in found:
        lines = _described(found)
    elif found["failures"]:
        lines = ["It could not be compared."]
    else:
        lines = [f"{day or 'No day'} is {'not ' * bool(day)}published, so there is nothing to compare with."]
    if with_name:
        click.secho(found["spec"], bold=True)
    click.echo(printable("\n".join(lines).rstrip() + "\n" if with_name else "\n".join(lines)))


def _described(found: Json) -> list[str]:
    before, after, ids = found["rows_before"], found["rows_after"], found["ids"]
    lines = [f"{found['date']}: {before:,} golden rows are published, and this spec gives {after:,}."]
    if found["entities"]:
        lines.append(f"Ids: {ids['retired']:,} would be retired, and {ids['new']:,} would be new.")
    headed = {f"Entities {kind}": difference for kind, difference in found["entities"].items()}
    headed |= {f"Values of {field} changed": difference for field, difference in found["values"].items()}
    for heading, difference in headed.items():
        lines += [f"\n{heading}: {difference['count']:,}", *(f"  {example}" for example in difference["examples"])]
    lines += [""] if headed else ["Nothing would change."]
    for check in found["checks"]:
        verb = "block" if check["blocking"] else "warn"
        lines.append(f"Would {verb}: {check['asset']}: {check['name']}: {check['message']}")
    return lines


def _without_secrets(error: MergeError) -> str:
    from merge_pipeline.spec.environment import without_secrets

    return without_secrets(str(error))

"""Commands for writing and checking a spec."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from merge_pipeline.cli.common import (
    open_specs,
    printable,
    specs_argument,
    store_option,
    warn_of_stray_overrides,
    with_each,
)
from merge_pipeline.errors import MergeError
from merge_pipeline.wording import counted, listed

if TYPE_CHECKING:
    from merge_pipeline.spec import Spec


@click.command("import-sdf")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--name", help="Which MERGE-DEFINITION, if the file has several.")
def import_sdf(file: Path, name: str | None) -> None:
    """Print an Informatica Merge Definition as spec YAML."""
    import yaml

    from merge_pipeline.spec import load_spec
    from merge_pipeline.spec.definition import Definition

    definition = Definition(file, name)
    load_spec({"merge": {"match_on": [["any"]], "definition": file, "definition_name": name}}, pipeline=False)
    parts = {key: part for key, part in (("fields", definition.fields), ("merge", definition.merge)) if part}
    click.echo(f"# {printable(' '.join(definition.title.split()))}\n# Add match_on under merge.")
    click.echo(yaml.safe_dump(parts, sort_keys=False, default_flow_style=None, allow_unicode=True), nl=False)


@click.command()
@specs_argument
@store_option
def validate(path: Path, store_location: str | None) -> None:
    """Check a spec, and its fields and expressions against each source's newest file."""
    from merge_pipeline.pipeline.validating import validate_on_files

    with open_specs(path, store_location) as specs:
        warn_of_stray_overrides(*(spec for spec, _ in specs))
        with_each(specs, lambda spec, store: _say_valid(path, spec, validate_on_files(spec, store)))


def _say_valid(path: Path, spec: "Spec", unseen: list[str]) -> None:
    from merge_pipeline.destinations.messages import service_at
    from merge_pipeline.spec.environment import is_set

    for url in spec.notify:
        if is_set(url):
            service_at(url)
        else:
            click.secho("warning: a variable under `notify` is not set here, so nobody would be told.", fg="yellow")
    file = path / spec.file.name if spec.file and path.is_dir() else path
    tiers = ", then ".join(tier.label for tier in spec.merge.match_on)
    click.echo(f"{file} is valid: {', '.join(source.name for source in spec.sources)}, matched on {tiers}.")
    if unseen:
        click.echo(f"Field names were not checked, because no file was found for: {', '.join(unseen)}.")


@click.command()
@specs_argument
def test(path: Path) -> None:
    """Run the cases in <name>_tests.yaml, beside the spec. It reads no real file and no store."""
    from merge_pipeline.spec.cases import cases_file, load_cases
    from merge_pipeline.spec.load import as_one, load_specs
    from merge_pipeline.stewardship.trust.expectations import differences

    specs, errors = load_specs(path)
    if errors:
        raise as_one(errors)
    files = [(spec, cases_file(spec, path if path.is_dir() else path.parent)) for spec in specs]
    cases = [(spec, case) for spec, file in files if file.exists() for case in load_cases(spec, file)]
    if not cases:
        raise MergeError(f"there are no tests. Write them in {listed(str(file) for _, file in files)}.")
    failed = 0
    for spec, case in cases:
        if found := differences(spec, case):
            failed += 1
            click.secho(printable(f"FAILED  {case.place}: {case.name}"), fg="red")
            click.echo(printable("\n".join(f"  {line}" for line in found)))
        else:
            click.echo(printable(f"ok      {spec.name}: {case.name}"))
    click.echo(f"{len(cases) - failed} of {counted(len(cases), 'case')} passed.")
    if failed:
        raise click.exceptions.Exit(1)


@click.command()
def schema() -> None:
    """Print the spec's JSON Schema, for editors."""
    from merge_pipeline.spec.schema import json_schema

    click.echo(json.dumps(json_schema(), indent=1))

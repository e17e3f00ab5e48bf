"""Commands for writing a spec."""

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
    file = path / spec.file.name if spec.file and path.is_dir() else path
    tiers = ", then ".join(tier.label for tier in spec.merge.match_on)
    click.echo(f"{file} is valid: {', '.join(source.name for source in spec.sources)}, matched on {tiers}.")
    if unseen:
        click.echo(f"Field names were not checked, because no file was found for: {', '.join(unseen)}.")


def _known_encoding(context: click.Context, option: click.Parameter, name: str | None) -> str | None:
    try:
        "".encode(name or "utf-8")
    except LookupError:
        raise click.BadParameter(f"'{name}' is not an encoding. Try cp1252, shift_jis or utf-16.") from None
    return name


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), default="spec.yaml", show_default=True)
@click.option("--encoding", callback=_known_encoding, help="Of the text files, if it is not UTF-8.")
def init(files: tuple[Path, ...], output: Path, encoding: str | None) -> None:
    """Profile some files, and write a first spec for them."""
    from merge_pipeline.cli.drafting.first_spec import first_spec

    if output.exists():
        raise MergeError(f"{output} exists already. Name another file with --output.")
    folder = output.absolute().parent
    name = folder.name if output.stem == "spec" else output.stem
    try:
        text = first_spec(files, folder, name, encoding, lambda line: click.echo(printable(line)))
    except MergeError as error:
        if "encoding" in str(error):
            raise MergeError(f"{error} Here, that is the option --encoding.") from error
        raise
    folder.mkdir(parents=True, exist_ok=True)
    output.write_text(text, encoding="utf-8")
    click.echo(f"Wrote {output}. Read it through, then try: merge-pipeline run {output}")


@click.command()
def schema() -> None:
    """Print the spec's JSON Schema, for editors."""
    from merge_pipeline.spec.schema import json_schema

    click.echo(json.dumps(json_schema(), indent=1))

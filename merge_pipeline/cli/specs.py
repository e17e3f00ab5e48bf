"""Commands for writing a spec."""

from pathlib import Path

import click

from merge_pipeline.cli.common import open_spec, printable, spec_argument, store_option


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
@spec_argument
@store_option
def validate(spec_file: Path, store_location: str | None) -> None:
    """Check a spec, and its fields against each source's newest file."""
    from merge_pipeline.days.fields import check_fields

    spec, store = open_spec(spec_file, store_location)
    unseen = check_fields(spec, store)
    tiers = ", then ".join(tier.label for tier in spec.merge.match_on)
    click.echo(f"{spec_file} is valid: {', '.join(source.name for source in spec.sources)}, matched on {tiers}.")
    if unseen:
        click.echo(f"Field names were not checked, because no file was found for: {', '.join(unseen)}.")

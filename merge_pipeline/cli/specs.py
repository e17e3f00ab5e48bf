"""Commands for writing a spec."""

from pathlib import Path

import click

from merge_pipeline.cli.common import open_spec, spec_argument, store_option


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

"""The `merge-pipeline` command. Each subcommand imports what it needs when it runs, so `--help` is instant."""

import click

from merge_pipeline.cli import (
    demo,
    erasing,
    explaining,
    planning,
    reading,
    running,
    serving,
    specs,
    starting,
    trusting,
    upkeep,
)
from merge_pipeline.cli.common import Commands
from merge_pipeline.cli.memory import collect_garbage_seldom


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="merge-pipeline")
def main() -> None:
    """Merge sources that disagree into one golden table a day."""
    collect_garbage_seldom()


for module in (running, serving, demo, starting, specs, reading, explaining, planning, trusting, upkeep, erasing):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            main.add_command(command)

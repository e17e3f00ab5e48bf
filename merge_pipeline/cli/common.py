"""What the commands share: arguments, and failing with a message."""

import contextlib
import datetime as dt
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from merge_pipeline.errors import MergeError
from merge_pipeline.wording import counted

if TYPE_CHECKING:
    from merge_pipeline.spec import Spec
    from merge_pipeline.store.store import Store

_UI_PROCESS = "MERGE_PIPELINE_UI_PROCESS"


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except Exception as error:
            from merge_pipeline.spec.environment import without_secrets

            if os.environ.get("MERGE_PIPELINE_DEBUG"):
                raise
            unforeseen = f"{type(error).__name__}: {error} (MERGE_PIPELINE_DEBUG=1 shows the traceback)"
            message = str(error) if isinstance(error, MergeError | OSError) else unforeseen
            click.echo(printable(without_secrets(message)), err=True)
            ctx.exit(1)


class Day(click.ParamType):
    name = "YYYY-MM-DD"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> dt.date:
        try:
            return dt.date.fromisoformat(value)
        except ValueError:
            self.fail(f"'{value}' is not a date. Write it as YYYY-MM-DD.", param, ctx)


spec_argument = click.argument("spec_file", metavar="SPEC", type=click.Path(path_type=Path))
specs_argument = click.argument("path", metavar="SPEC_OR_FOLDER", type=click.Path(path_type=Path))
store_option = click.option(
    "--store", "store_location", metavar="DIR", help="A folder or URL. [default: merge-store, beside the spec]"
)
# For commands that only read. It may also be a spec's own folder in a store, on a disk or at a URL.
published_argument = click.argument("spec", metavar="SPEC")
published_day_option = click.option("--date", "day", type=Day(), help="[default: the latest published day]")
exact_option = click.option(
    "--exact", is_flag=True, help="In a CSV, leave text as it is even if a spreadsheet would run it."
)


def tell_of_quoted_formulas(count: int) -> None:
    if count:
        why = "so that no spreadsheet runs it as a formula. For a program, --exact leaves text as it is"
        click.echo(f"Changed {counted(count, 'value')} by a leading ', {why}.")


def open_spec(spec_file: Path, store_location: str | None) -> tuple["Spec", "Store"]:
    from merge_pipeline.spec import load_spec
    from merge_pipeline.store.store import open_store

    spec = load_spec(spec_file)
    return spec, open_store(spec, store_location)


@contextlib.contextmanager
def open_specs(path: Path, store_location: str | None) -> Iterator[list[tuple["Spec", "Store"]]]:
    """One spec, or a folder's with the parents first. Those that have errors fail the command, but only at its end."""
    from merge_pipeline.spec.load import as_one, in_order, load_specs
    from merge_pipeline.store.store import open_store

    specs, errors = load_specs(path)
    here = {spec.name for spec in specs}
    try:
        yield [(spec, open_store(spec, store_location)) for spec in in_order(specs) if spec.name in here]
    except click.exceptions.Exit:
        if not errors:
            raise
    if errors:
        raise as_one(errors)


def with_each(specs: Sequence[tuple["Spec", "Store"]], work: Callable[["Spec", "Store"], None]) -> None:
    """One spec's fault does not keep the others from their turn."""
    faults = []
    for spec, store in specs:
        try:
            work(spec, store)
        except MergeError as error:
            faults.append(str(error))
    if faults:
        raise MergeError("\n".join(faults))


def warn_of_stray_overrides(*specs: "Spec", err: bool = False) -> None:
    from merge_pipeline.spec.load import stray_overrides

    for sentence in dict.fromkeys(sentence for spec in specs for sentence in stray_overrides(spec)):
        click.secho(printable(f"warning: {sentence}"), fg="yellow", err=err)


def printable(text: str) -> str:
    """Users' data must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def start_beside_the_ui(*arguments: object) -> None:
    """Start another of our commands, from the process that is about to become the UI."""
    command = [sys.executable, "-m", "merge_pipeline", *map(str, arguments)]
    subprocess.Popen(command, env=os.environ | {_UI_PROCESS: str(os.getpid())})


def is_the_ui_alive() -> bool:
    """For such a command. On Windows, its parent is another process, and its id would never change."""
    import psutil

    try:
        return psutil.Process(int(os.environ[_UI_PROCESS])).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False

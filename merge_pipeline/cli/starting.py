"""Commands that start from files alone, with no spec."""

import contextlib
import functools
import operator
from collections.abc import Iterator
from pathlib import Path

import click

from merge_pipeline.cli.common import exact_option, printable, tell_of_quoted_formulas
from merge_pipeline.errors import MergeError
from merge_pipeline.wording import counted

_File = click.Path(dir_okay=False, path_type=Path)


def _known_encoding(context: click.Context, option: click.Parameter, name: str | None) -> str | None:
    try:
        "".encode(name or "utf-8")
    except LookupError:
        raise click.BadParameter(f"'{name}' is not an encoding. Try cp1252, shift_jis or utf-16.") from None
    return name


files_argument = click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
encoding_option = click.option("--encoding", callback=_known_encoding, help="Of the text files, if it is not UTF-8.")
sheet_option = click.option("--sheet", help="Of workbooks that have several: a name, or a number from 1.")


@click.command()
@files_argument
@click.option("--output", "-o", type=_File, default="spec.yaml", show_default=True)
@encoding_option
@sheet_option
def init(files: tuple[Path, ...], output: Path, encoding: str | None, sheet: str | None) -> None:
    """Profile some files, and write a first spec for them."""
    from merge_pipeline.cli.drafting.feeds import Reading
    from merge_pipeline.cli.drafting.first_spec import first_spec

    _refuse_to_replace(output, "--output")
    with _naming_the_option():
        _save_spec(
            first_spec(files, output.absolute().parent, _name_for(output), Reading(encoding, sheet), _say), output
        )


@click.command()
@files_argument
@click.option(
    "--output",
    "-o",
    required=True,
    type=_File,
    help="Its extension chooses the format: .csv, .xlsx, .parquet or .jsonl.",
)
@click.option("--rows", "as_rows", is_flag=True, help="Write every input row with its entity's id instead.")
@click.option("--save-spec", "spec_file", type=_File, help="Also write the spec, to go on to a daily pipeline.")
@encoding_option
@sheet_option
@exact_option
def dedupe(
    files: tuple[Path, ...],
    output: Path,
    as_rows: bool,
    spec_file: Path | None,
    encoding: str | None,
    sheet: str | None,
    exact: bool,
) -> None:
    """Write one golden row for each entity in some files. Where they disagree, the first file wins."""
    from merge_pipeline.cli.drafting.deduplicating import deduplicate
    from merge_pipeline.cli.drafting.feeds import Reading, find_feeds
    from merge_pipeline.destinations.files import require_format, write_file

    require_format(output)
    if any(output.resolve().is_relative_to(file.resolve()) for file in files):
        raise MergeError(f"{output} is one of the inputs. Choose another --output.")
    if spec_file:
        _refuse_to_replace(spec_file, "--save-spec")
    with _naming_the_option():
        folder = spec_file.absolute().parent if spec_file else Path.cwd()
        feeds = find_feeds(files, folder, Reading(encoding, sheet, is_daily=False), _say)
    found = deduplicate(feeds, _name_for(spec_file) if spec_file else "merged")
    _say("\n".join(found.summary()))

    table = found.input_rows() if as_rows else found.golden()
    readers_of_all = functools.reduce(operator.and_, (file.stat().st_mode for file in files), 0o666)
    changed = write_file(table, output, readers_of_all | 0o600, exact)
    click.echo(f"Wrote {counted(table.num_rows, 'row')} to {output}.")
    tell_of_quoted_formulas(changed)
    if spec_file:
        _save_spec(found.spec_text, spec_file)


def _say(line: str) -> None:
    click.echo(printable(line))


def _refuse_to_replace(spec_file: Path, option: str) -> None:
    if spec_file.exists():
        raise MergeError(f"{spec_file} exists already. Name another file with {option}.")


def _name_for(spec_file: Path) -> str:
    return spec_file.absolute().parent.name if spec_file.stem == "spec" else spec_file.stem


def _save_spec(text: str, spec_file: Path) -> None:
    spec_file.parent.mkdir(parents=True, exist_ok=True)
    spec_file.write_text(text, encoding="utf-8")
    click.echo(f"Wrote {spec_file}. Read it through, then try: merge-pipeline run {spec_file}")


@contextlib.contextmanager
def _naming_the_option() -> Iterator[None]:
    """A reader's message names the setting of a spec, and there is none yet."""
    try:
        yield
    except MergeError as error:
        for setting in (setting for setting in ("encoding", "sheet") if f"`{setting}" in str(error)):
            raise MergeError(f"{error} Here, that is the option --{setting}.") from error
        raise

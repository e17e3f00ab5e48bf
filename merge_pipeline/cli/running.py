"""Commands that run the pipeline."""

import datetime as dt
import socket
from pathlib import Path

import click

from merge_pipeline.cli.common import Day, open_spec, spec_argument, store_option
from merge_pipeline.errors import MergeError

port_option = click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)


@click.command()
@spec_argument
@click.option("--date", "first", type=Day(), help="[default: the day that the schedule builds today]")
@click.option("--to", "last", type=Day(), help="Also run every day up to this one, forwards or backwards.")
@click.option("--outdated", is_flag=True, help="Only the days that are out of date, failed or missing.")
@store_option
def run(
    spec_file: Path, first: dt.date | None, last: dt.date | None, outdated: bool, store_location: str | None
) -> None:
    """Merge and publish a day, or a range of days."""
    spec, store = open_spec(spec_file, store_location)
    if outdated and not (first or last):
        # Today counts once the schedule is due for it, or once it has been tried.
        last = min(max([spec.due_day(), *store.days_in("days")]), spec.last_day())
    first = first or (spec.start_date if last else spec.due_day())
    last = last or first
    for day in (first, last):
        spec.require_day(day)
    step = dt.timedelta(1 if last >= first else -1)
    days = [first + n * step for n in range(abs((last - first).days) + 1)]
    backlog = None
    if outdated:
        from merge_pipeline.upkeep.backlog import Backlog

        backlog = Backlog(spec, store, days)
        if not (days := backlog.days):
            click.echo("Every day is current.")
            return

    from merge_pipeline.cli.progress import run_with_progress

    if not run_with_progress(spec, store, days, backlog.still_needs if backlog else None):
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("specs", metavar="[SPEC_OR_FOLDER]", type=click.Path(exists=True, path_type=Path), required=False)
@store_option
@port_option
def ui(specs: Path | None, store_location: str | None, port: int) -> None:
    """Start Dagster's UI and daemon, keeping history in the store."""
    serve(specs or Path("specs" if Path("specs").is_dir() else "."), store_location, port)


def serve(specs: Path, store_location: str | None, port: int, page: str = "/asset-groups") -> None:
    from merge_pipeline.orchestration import launch
    from merge_pipeline.spec.load import load_folder, load_spec
    from merge_pipeline.store.store import open_store

    loaded, broken = load_folder(specs) if specs.is_dir() else ([load_spec(specs)], {})
    if not loaded:
        raise MergeError("\n".join(map(str, broken.values())))
    require_free_port(port)
    location = open_store(loaded[0], store_location).location
    click.echo(f"Starting the UI at http://127.0.0.1:{port}{page} (Ctrl-C stops it).")
    launch.serve(specs, loaded[0], location, port)


def require_free_port(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise MergeError(f"port {port} cannot be used ({error.strerror}). Choose another with --port.") from None

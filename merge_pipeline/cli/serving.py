"""Commands that serve pages: Dagster's UI, and the console."""

import contextlib
import os
import re
import socket
import threading
import time
from pathlib import Path

import click

from merge_pipeline.cli.common import is_the_ui_alive, start_beside_the_ui, store_option
from merge_pipeline.errors import MergeError

port_option = click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
served_argument = click.argument(
    "specs", metavar="[SPEC_OR_FOLDER]", type=click.Path(exists=True, path_type=Path), required=False
)


@click.command()
@served_argument
@store_option
@port_option
def ui(specs: Path | None, store_location: str | None, port: int) -> None:
    """Start Dagster's UI and daemon, and the console on the next port."""
    serve(specs or _usual_specs(), store_location, port)


@click.command()
@served_argument
@store_option
@click.option("--host", default="127.0.0.1", show_default=True, help="Any other needs MERGE_PIPELINE_CONSOLE_SECRET.")
@click.option("--port", type=click.IntRange(1, 65535), default=3001, show_default=True)
@click.option("--read-only", is_flag=True, help="Refuse decisions and rebuilds.")
@click.option("--user-header", metavar="NAME", help="The header in which a sign-in proxy names the user.")
@click.option("--groups-header", metavar="NAME", help="The header in which it lists the user's groups.")
@click.option(
    "--steward", "stewards", metavar="WHO", multiple=True, help="A user, a pattern or group:NAME that may decide."
)
@click.option("--may-reveal", metavar="WHO", multiple=True, help="One that may see and search private values.")
@click.option("--base-path", metavar="PATH", default="", help="Where a proxy serves the console, such as /mdm.")
@click.option("--beside-ui", "dagster_url", hidden=True)
def console(
    specs: Path | None,
    store_location: str | None,
    host: str,
    port: int,
    read_only: bool,
    user_header: str | None,
    groups_header: str | None,
    stewards: tuple[str, ...],
    may_reveal: tuple[str, ...],
    base_path: str,
    dagster_url: str | None,
) -> None:
    """Serve the pages on which stewards look entities up and decide."""
    from merge_pipeline.stewardship.console import server
    from merge_pipeline.stewardship.console.access import SECRET_VARIABLE, SHORTEST_SECRET, Access
    from merge_pipeline.stewardship.console.guard import is_loopback

    secret = os.environ.get(SECRET_VARIABLE) or None
    if (secret or user_header or not is_loopback(host)) and len(secret or "") < SHORTEST_SECRET:
        purpose = "trust a header" if user_header else f"listen on {host}"
        raise MergeError(f"to {purpose}, set {SECRET_VARIABLE} to a secret of {SHORTEST_SECRET} characters or more.")
    if (stewards or may_reveal or groups_header) and not user_header:
        raise MergeError("only a sign-in proxy can say who a user is. Name its header with --user-header.")
    if any(who.startswith("group:") for who in (*stewards, *may_reveal)) and not groups_header:
        raise MergeError("only the sign-in proxy knows a user's groups. Name its header with --groups-header.")
    if not re.fullmatch(r"(/[\w.~-]+)*", base_path := f"/{base_path.strip('/')}".rstrip("/"), re.ASCII):
        raise MergeError("--base-path is the path alone, such as /mdm.")
    access = Access(secret, read_only, user_header, groups_header, stewards, may_reveal, base_path)
    app = server.build_console(specs or _usual_specs(), store_location, access, dagster_url)
    listener = listen(host, port)
    if dagster_url:
        threading.Thread(target=_end_with_the_ui, daemon=True).start()
    else:
        click.echo(
            f"The console is at http://{f'[{host}]' if ':' in host else host}:{port}{base_path} (Ctrl-C stops it)."
        )
    with contextlib.suppress(KeyboardInterrupt):
        server.serve(app, listener)


def serve(specs: Path, store_location: str | None, port: int, page: str = "/asset-groups") -> None:
    from merge_pipeline.orchestration import launch
    from merge_pipeline.orchestration.links import note_console
    from merge_pipeline.spec.load import load_specs
    from merge_pipeline.store.store import open_store

    [first, *_], _ = load_specs(specs)
    listen("127.0.0.1", port).close()
    location = open_store(first, store_location).location
    console_port = _free_port(port + 1)
    url = f"http://127.0.0.1:{port}"
    options = ["--store", location, "--port", str(console_port), "--beside-ui", url]
    start_beside_the_ui("console", specs, *options)
    note_console(first, location, console_url := f"http://127.0.0.1:{console_port}")
    click.echo(f"Starting the UI at {url}{page} and the console at {console_url} (Ctrl-C stops both).")
    launch.serve(specs, first, location, port)


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise MergeError(f"port {port} cannot be used ({error.strerror}). Choose another with --port.") from None


def _free_port(wanted: int) -> int:
    with contextlib.suppress(MergeError, OverflowError), listen("127.0.0.1", wanted):
        return wanted
    with listen("127.0.0.1", 0) as listener:
        return int(listener.getsockname()[1])


def _usual_specs() -> Path:
    return Path("specs" if Path("specs").is_dir() else ".")


def _end_with_the_ui() -> None:
    """The UI may be killed without a chance to stop us."""
    while is_the_ui_alive():
        time.sleep(0.5)
    os._exit(0)

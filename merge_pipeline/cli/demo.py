"""The demo: the UI on the sample specs, while a second process fills in their days."""

import os
import shutil
import socket
import sys
import time
from pathlib import Path

import click

from merge_pipeline.cli.common import is_the_ui_alive, open_spec, start_beside_the_ui, store_option
from merge_pipeline.cli.serving import listen, port_option, serve

_ASSET_GRAPH = "/locations/merge_pipeline/asset-groups/vehicles"


@click.command()
@click.option(
    "--folder", type=click.Path(file_okay=False, path_type=Path), default="merge-pipeline-demo", show_default=True
)
@click.option("--ui/--no-ui", "with_ui", default=True, help="Start the UI too.")
@click.option("--beside-ui", is_flag=True, hidden=True)
@store_option
@port_option
def demo(folder: Path, with_ui: bool, beside_ui: bool, store_location: str | None, port: int) -> None:
    """Copy the sample specs and feeds, start the UI and the console, and backfill them."""
    specs = _copy_samples(folder)
    if beside_ui:
        _show_ui_once_it_answers(port)
    if beside_ui or not with_ui:
        _backfill(specs, store_location)
        return
    listen("127.0.0.1", port).close()
    location = open_spec(specs[0], store_location)[1].location
    os.chdir(folder)  # or Dagster warns of a checkout's dagster.yaml
    options = ["--beside-ui", "--folder", os.getcwd(), "--store", location, "--port", str(port)]
    start_beside_the_ui("demo", *options)
    serve(Path(), location, port, _ASSET_GRAPH)


def _copy_samples(folder: Path) -> list[Path]:
    """Gives the specs. Files that are there already may have been edited, and stay."""
    package = Path(__file__).parents[1]
    samples = package / "specs" if (package / "specs").is_dir() else package.parent / "specs"
    shutil.copytree(
        samples,
        folder,
        ignore=shutil.ignore_patterns("merge-store", "*.db", "__pycache__"),
        copy_function=lambda sample, copy: Path(copy).exists() or shutil.copyfile(sample, copy),
        dirs_exist_ok=True,
    )
    specs = (sample for sample in samples.glob("*.yaml") if not sample.stem.endswith("_tests"))
    return [folder / spec.name for spec in sorted(specs, reverse=True)]


def _show_ui_once_it_answers(port: int) -> None:
    """Until then the cores are left to it."""
    while True:
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                break
        if not is_the_ui_alive():
            raise click.exceptions.Exit(1)
        time.sleep(0.1)
    click.echo(f"The UI is ready at {(url := f'http://127.0.0.1:{port}{_ASSET_GRAPH}')}")
    # Without a desktop, a text browser would take over the terminal.
    if sys.stdout.isatty() and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)):
        click.launch(url)


def _backfill(spec_files: list[Path], store_location: str | None) -> None:
    from merge_pipeline.cli.progress import run_with_progress
    from merge_pipeline.pipeline.turns import Request, in_turns
    from merge_pipeline.spec import load_spec
    from merge_pipeline.spec.load import in_order
    from merge_pipeline.store.store import open_store

    for spec in in_order(map(load_spec, spec_files)):
        store = open_store(spec, store_location)
        if days := sorted(set(spec.days()) - set(store.published_days())):
            click.echo(f"Backfilling {spec.name}")
            if not run_with_progress(in_turns([Request(spec, store, days)])):
                raise click.exceptions.Exit(1)

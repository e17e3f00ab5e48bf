"""Running days in the terminal: progress while it lasts, a line for each day, and a summary."""

import datetime as dt
import logging
import time
from collections.abc import Callable, Sequence

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from merge_pipeline.cli.common import printable
from merge_pipeline.orchestration.launch import run_days
from merge_pipeline.records import paths
from merge_pipeline.records.days import Manifest
from merge_pipeline.spec import Spec
from merge_pipeline.store.store import Store
from merge_pipeline.wording import counted


class _StepNames(logging.Handler):
    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self.progress = progress

    def emit(self, record: logging.LogRecord) -> None:
        self.progress.update(self.progress.task_ids[0], description=record.getMessage())


def run_with_progress(
    spec: Spec, store: Store, days: Sequence[dt.date], is_needed: Callable[[dt.date], bool] | None = None
) -> bool:
    """Whether no day failed. `is_needed` is asked of each day when its turn comes."""
    console, errors = (
        Console(stderr=e, markup=False, highlight=False, emoji=False, soft_wrap=True) for e in (False, True)
    )
    columns = (
        SpinnerColumn(),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
    )
    started = time.monotonic()
    published = []
    tried = 0
    passed_over = []

    def has_its_turn(day: dt.date) -> bool:
        if is_needed and not is_needed(day):
            passed_over.append(day)
            return False
        return True

    if store.is_new:
        console.print(f"Starting a new store in {store.folder.location}.")
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("starting", total=len(days))
        logger = logging.getLogger("merge_pipeline")
        logger.setLevel(logging.INFO)
        logger.addHandler(handler := _StepNames(progress))
        click.get_current_context().call_on_close(lambda: logger.removeHandler(handler))
        for day, failure in run_days(spec, store.location, filter(has_its_turn, days), until=days[-1]):
            progress.update(task, completed=days.index(day) + 1)
            tried += 1
            if failure:
                errors.print(printable(f"{day}  failed: {failure}"), style="red")
                continue
            published.append(manifest := store.require_manifest(day))
            failed = _warnings(manifest)
            names = ", ".join(dict.fromkeys(check.name for check in manifest.failed_checks()))
            summary = f", {counted(len(failed), 'warning')}" + (f" ({names})" if len(days) > 1 else "")
            console.print(f"{day}  {_counts(manifest)}{summary if failed else ''}")
            for warning in failed if len(days) == 1 else ():
                console.print(printable(f"  warning: {warning}"), style="yellow")
    console.print(f"Published {len(published)} of {counted(tried, 'day')} in {time.monotonic() - started:.1f} s.")
    if passed_over:
        console.print(f"That left {counted(len(passed_over), 'other day')} current.")
    if published and published[-1].recipe.has_golden_file:
        console.print(f"Golden table: {store.folder.shown(paths.golden(published[-1].day))}")
    return len(published) == tried


def _counts(manifest: Manifest) -> str:
    rows = manifest.clusters.member_count
    return f"{counted(manifest.golden_rows, 'golden row')} from {counted(rows, 'source row')}"


def _warnings(manifest: Manifest) -> list[str]:
    return [f"{check.asset}: {check.name}: {check.message}" for check in manifest.failed_checks()]

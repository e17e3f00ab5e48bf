"""Running days in the terminal: progress while it lasts, a line for each day, and a summary."""

import contextlib
import logging
import time
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from merge_pipeline.cli.common import printable
from merge_pipeline.orchestration.launch import day_runner
from merge_pipeline.pipeline.turns import Turn
from merge_pipeline.records import paths
from merge_pipeline.records.days import Manifest
from merge_pipeline.wording import counted


class _ShownLog(logging.Handler):
    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self.progress = progress

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self.progress.console.print(printable(f"warning: {record.getMessage()}"), style="yellow")
        else:
            self.progress.update(self.progress.task_ids[0], description=record.getMessage())


def run_with_progress(turns: Sequence[Turn]) -> bool:
    """Whether no day failed."""
    console, errors = (
        Console(stderr=e, markup=False, highlight=False, emoji=False, soft_wrap=True) for e in (False, True)
    )
    started = time.monotonic()
    stores = {turn.spec.name: turn.store for turn in turns}
    is_one_day = len({turn.day for turn in turns}) == 1
    published: list[tuple[Turn, Manifest]] = []
    tried = passed_over = 0
    at_fault: set[str] = set()  # the specs whose remaining days would all fail alike

    for store in (store for store in stores.values() if store.is_new):
        console.print(f"Starting a new store in {store.folder.location}.")
    last = turns[-1]
    with _progress(console, len(turns)) as progress, day_runner(last.spec, last.store.location) as run_day:
        for turn in progress.track(turns, task_id=progress.task_ids[0]):
            if at_fault.intersection(one.name for one in (turn.spec, *turn.spec.ancestors)):
                continue
            if not turn.is_needed():
                passed_over += bool(turn.request)
                continue
            tried += 1
            heading = f"{turn.day}  " + f"{turn.spec.name}: " * (len(stores) > 1)
            if failure := run_day(turn.spec, turn.store.location, turn.day, last.day):
                errors.print(printable(f"{heading}failed: {failure.reason}"), style="red")
                at_fault.update([turn.spec.name] if failure.ends_the_series else [])
                continue
            published.append((turn, manifest := turn.store.require_manifest(turn.day)))
            console.print(heading + _summary(manifest, with_names=not is_one_day))
            for warning in _warnings(manifest) if is_one_day else ():
                console.print(printable(f"  warning: {warning}"), style="yellow")

    console.print(f"Published {len(published)} of {counted(tried, 'day')} in {time.monotonic() - started:.1f} s.")
    if passed_over:
        console.print(f"That left {counted(passed_over, 'other day')} current.")
    for turn, manifest in {turn.spec.name: (turn, manifest) for turn, manifest in published}.values():
        if manifest.recipe.has_golden_file:
            console.print(f"Golden table: {turn.store.folder.shown(paths.golden(turn.day))}")
    return len(published) == tried


@contextlib.contextmanager
def _progress(console: Console, total: int) -> Iterator[Progress]:
    """A bar, beside the name of the step that is under way."""
    columns = (
        SpinnerColumn(),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
    )
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        progress.add_task("starting", total=total)
        logger = logging.getLogger("merge_pipeline")
        logger.setLevel(logging.INFO)
        logger.addHandler(handler := _ShownLog(progress))
        try:
            yield progress
        finally:
            logger.removeHandler(handler)


def _summary(manifest: Manifest, with_names: bool) -> str:
    failed = manifest.failed_checks()
    names = f" ({', '.join(dict.fromkeys(check.name for check in failed))})" * with_names
    return _counts(manifest) + (f", {counted(len(failed), 'warning')}{names}" if failed else "")


def _counts(manifest: Manifest) -> str:
    rows = manifest.clusters.member_count
    return f"{counted(manifest.golden_rows, 'golden row')} from {counted(rows, 'source row')}"


def _warnings(manifest: Manifest) -> list[str]:
    return [f"{check.asset}: {check.name}: {check.message}" for check in manifest.failed_checks()]

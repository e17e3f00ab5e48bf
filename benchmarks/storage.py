"""What the store costs as days go by. usage: python -m benchmarks.storage [PART...]"""

import datetime as dt
import itertools
import os
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks import feeds
from benchmarks.feeds import DAY
from benchmarks.timing import megabytes, timed_run
from merge_pipeline.columns.arrays import with_columns
from merge_pipeline.orchestration.launch import day_runner
from merge_pipeline.spec import load_spec

CHANGING = 0.02
EDITED = {"coalesce": {"use_latest": [*feeds.LATEST, "msrp"], "evict_stale": ["offer"]}}


def daily_feeds(folder: Path, vehicles: int, churn: bool, first: dt.date = DAY) -> Iterator[dt.date]:
    """Each day, every row is seen a day later, and 2% get another price.

    With `churn`, half of those 2% are new rows that push old ones out, and the whole file is shuffled.
    """
    shares = zip(feeds.COVERAGE, feeds.WITH_VIN, feeds.WITH_VON, strict=True)
    tables = [feeds.make_feed(vehicles, *some, seed) for seed, some in enumerate(shares)]
    rng = np.random.default_rng(0)
    for day in (first + dt.timedelta(n) for n in itertools.count()):
        for source, table in zip(feeds.SOURCES, tables, strict=True):
            seen = pc.add(table["last_seen"].cast(pa.int32()), pa.scalar((day - DAY).days, pa.int32()))
            feeds.write_feed(with_columns(table, {"last_seen": seen.cast(pa.date32())}), folder, source, day=day)
        yield day
        tables = [_next_day(table, rng, churn) for table in tables]


def _next_day(table: pa.Table, rng: np.random.Generator, churn: bool) -> pa.Table:
    count, draw = table.num_rows, rng.random(table.num_rows)
    columns = {"price": pc.if_else(draw < CHANGING, pc.add(table["price"].fill_null(0), 1), table["price"])}
    if churn:
        serials = rng.integers(10**8, 9 * 10**8, count)
        for key, prefix in (("vin", "1ZZMP4AB"), ("von", "")):
            is_new = pc.and_(pa.array(draw < CHANGING / 2), table[key].is_valid())
            columns[key] = pc.if_else(is_new, feeds.serial(prefix, serials), table[key])
    table = with_columns(table, columns)
    return table.take(rng.permutation(count)) if churn else table


def growth(folder: Path, vehicles: int, churn: bool) -> None:
    store, days = folder / "store", daily_feeds(folder, vehicles, churn)

    def added_by(spec: Path, day: dt.date) -> float:
        """Against the day's input, and without its snapshot copy and its golden file."""
        parts = [store / "vehicles" / name for name in ("snapshots", "golden")]
        before = megabytes(store) - megabytes(*parts)
        timed_run(spec, store, "--date", day, fresh=False)
        inputs = sum(file.stat().st_size for file in folder.glob(f"*/{day}.parquet")) / 1e6
        return (megabytes(store) - megabytes(*parts) - before) / inputs

    spec = feeds.write_spec(folder, "spec")
    first, *later = [added_by(spec, day) for day in itertools.islice(days, 6)]
    what = "rows that come and go, shuffled" if churn else "prices change"
    print(f"| {what}: the first day | {first:.2f}x |")
    print(f"| {what}: each of the next five, at most | {max(later):.2f}x |")
    rerun = added_by(feeds.write_spec(folder, "spec", EDITED), DAY + dt.timedelta(5))
    print(f"| {what}: a re-run after a rule edit | {rerun:.2f}x |", flush=True)


def year(folder: Path, length: int, repeats: int) -> None:
    """Each day is built in turn. The last of each history is then timed in turn, on fresh copies of its store."""
    first, specs = dt.date.today() - dt.timedelta(length), {}
    for count in (2, length):
        (home := folder / str(count)).mkdir()
        specs[count] = feeds.write_spec(home, "spec", start_date=str(first))
        days = daily_feeds(home, 91_000, churn=False, first=first)
        with day_runner(loaded := load_spec(specs[count]), saved := str(home / "saved")) as run_day:
            for day in itertools.islice(days, count - 1):
                assert not (failure := run_day(loaded, saved, day, day)), (day, failure)
        next(days)

    seconds: dict[int, list[float]] = {count: [] for count in specs}
    for _, (count, spec) in itertools.product(range(repeats), specs.items()):
        shutil.rmtree(store := spec.parent / "store", ignore_errors=True)
        shutil.copytree(spec.parent / "saved", store, copy_function=_link_unless_changed_in_place)
        seconds[count].append(timed_run(spec, store, "--date", first + dt.timedelta(count - 1), fresh=False).seconds)
    second, last = map(statistics.median, seconds.values())
    print(f"| day {length} against day 2 | {last / second:.2f}x ({last:.2f} s and {second:.2f} s) |")
    kept = specs[length].parent / "store" / "vehicles"
    own = megabytes(kept) - megabytes(kept / "snapshots", kept / "golden")
    print(f"| bytes that a day adds, over all {length} | {own / megabytes(kept / 'snapshots'):.2f}x |", flush=True)


def _link_unless_changed_in_place(source: str, target: str) -> None:
    (shutil.copy if ".dagster" in source else os.link)(source, target)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(["growth", "year"]))
@click.option("--vehicles", default=4_500_000, show_default=True, help="For growth. The year has 200,000 rows.")
@click.option("--days", default=365, show_default=True)
@click.option("--repeats", default=7, show_default=True)
def main(parts: tuple[str, ...], vehicles: int, days: int, repeats: int) -> None:
    for churn in (False, True) if not parts or "growth" in parts else ():
        with tempfile.TemporaryDirectory() as folder:
            growth(Path(folder), vehicles, churn)
    if not parts or "year" in parts:
        with tempfile.TemporaryDirectory() as folder:
            year(Path(folder), days, repeats)


if __name__ == "__main__":
    main()

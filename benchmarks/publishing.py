"""Publishing to PostgreSQL, beside a bare COPY of the same rows. usage: python -m benchmarks.publishing URL"""

import io
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click
import psycopg
import pyarrow as pa
import pyarrow.csv as arrow_csv

from benchmarks import feeds
from benchmarks.feeds import DAY
from benchmarks.timing import timed_run
from merge_pipeline import open_publication
from merge_pipeline.destinations.sql import publish_to_sql
from merge_pipeline.spec import load_spec
from merge_pipeline.store.store import open_store

TABLE, COPIED = "benchmark_published", "benchmark_copied"


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def compare(folder: Path, database: psycopg.Connection, repeats: int) -> None:
    spec_file = feeds.write_spec(folder, "spec", publish={"url": "${BENCHMARK_URL}", "table": TABLE})
    timed_run(spec_file, folder / "store", "--date", DAY)
    spec = load_spec(spec_file)
    store, target = open_store(spec, folder / "store"), spec.publish
    assert target
    golden = open_publication(store.folder.location, DAY).arrow()
    arrow_csv.write_csv(golden.add_column(0, "day", pa.repeat(DAY, golden.num_rows)), lines := io.BytesIO())

    def bare_copy() -> None:
        with database.cursor().copy(f"copy {COPIED} from stdin (format csv, header)") as copy:
            copy.write(lines.getvalue())

    def publish() -> None:
        publish_to_sql(spec, target, store, DAY)

    def after(statement: str, work: Callable[[], None]) -> float:
        times = []
        for _ in range(repeats):
            database.execute(statement.encode())
            database.execute("checkpoint")
            times.append(seconds_of(work))
        return statistics.median(times)

    fresh_copy = f"drop table if exists {COPIED}; create table {COPIED} (like {TABLE} including %s)"
    bare = after(fresh_copy % "defaults", bare_copy)
    results = {
        "a bare COPY, into a table with no key": bare,
        "a bare COPY, into a table with our primary key": after(fresh_copy % "all", bare_copy),
        "publishing into a new table": after(f"drop table {TABLE}", publish),
        "publishing into a table that is there": after(f"truncate {TABLE}", publish),
        "publishing the same day again": after(f"vacuum {TABLE}", publish),
    }
    assert not database.execute(f"(table {TABLE} except table {COPIED}) limit 1").fetchall()
    assert database.execute(f"select count(*) from {TABLE}").fetchone() == (golden.num_rows,)
    print(f"| {golden.num_rows:,} rows | time | ratio |\n| --- | --- | --- |")
    for what, seconds in results.items():
        print(f"| {what} | {seconds:.1f} s | {seconds / bare:.2f}x |")


@click.command()
@click.argument("url")
@click.option("--vehicles", default=940_000, show_default=True)
@click.option("--repeats", default=5, show_default=True)
def main(url: str, vehicles: int, repeats: int) -> None:
    """URL is that of a scratch database."""
    os.environ["BENCHMARK_URL"] = url
    with tempfile.TemporaryDirectory() as folder, psycopg.connect(url, autocommit=True) as database:
        feeds.write_feeds(Path(folder), vehicles)
        try:
            compare(Path(folder), database, repeats)
        finally:
            database.execute(f"drop table if exists {TABLE}, {COPIED}")


if __name__ == "__main__":
    main()

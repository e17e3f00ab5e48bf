"""Speed and memory, as ratios within one run. usage: python -m benchmarks.speed [PART...]"""

import itertools
import json
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import click
import duckdb
import numpy as np
import pyarrow as pa

import merge_pipeline
from benchmarks import feeds
from benchmarks.console import time_pages
from benchmarks.feeds import DAY, NEXT_DAY, write_feeds, write_spec
from benchmarks.linkers import TIERS
from benchmarks.people import FIELDS, write_people, write_people_spec
from benchmarks.storage import daily_feeds
from benchmarks.timing import DATA, Timing, megabytes, show, timed, timed_run

MASTER = {"master_selection": ["most_filled", {"column_max": "mileage"}]}
RULES = MASTER | {
    "column_selection": {
        "trim": ["most_data", "modal_exact"],
        "color": ["modal_exact"],
        "dealer": {"fields": ["dealer_code", "status"], "rules": ["latest"]},
        "price": ["sum"],
    }
}
EXPRESSIONS = {
    "compute": {"discount": "msrp - price", "name": "concat_ws(' ', model, trim)"},
    "checks": {"golden": [{"holds": "price > 0"}]},
}
ON_SOURCES = [
    {"compute": {"name": "concat_ws(' ', model, trim)"}},
    {"compute": {"price": "price * 2"}},
    {"filter": "coalesce(mileage, 0) >= 0"},
]


class Bench:
    def __init__(self, folder: Path, vehicles: int, repeats: int) -> None:
        self.folder, self.store, self.vehicles, self.repeats = folder, folder / "store", vehicles, repeats

    def run(self, spec: Path) -> Timing:
        return timed_run(spec, self.store, "--date", DAY, repeats=self.repeats)

    def contents(self, file: Path | None = None) -> tuple[int, int]:
        """The number of golden rows, and a hash of their values in any order."""
        file = file or self.store / f"vehicles/golden/date={DAY}/data.parquet"
        return duckdb.sql(f"select count(*), sum(hash({', '.join(feeds.FIELDS)}, last_seen)) from '{file}'").fetchall()[
            0
        ]

    def peers(self) -> None:
        write_feeds(self.folder, self.vehicles, all_forms=True)
        spec, results, timings = write_spec(self.folder, "coalesce"), {}, {}
        for name in ("duckdb", "polars", "merge", "pandas", "splink"):
            output = self.folder / f"{name}.parquet"
            timings[name] = timed(
                "benchmarks.peers",
                name,
                self.folder,
                output,
                repeats=1 if name in ("pandas", "splink") else self.repeats,
            )
            results[name] = self.contents(output)
            show(name, timings[name], timings["duckdb"], "DuckDB")
        first = show("run", self.run(spec), timings["duckdb"], "DuckDB")
        expected, splink_rows = self.contents(), results.pop("splink")[0]
        assert set(results.values()) == {expected}, results
        assert 0.99 < splink_rows / expected[0] <= 1

        [vin] = duckdb.sql(f"select max(vin) from '{self.folder}/merge.parquet'").fetchall()[0]
        show(
            "explain",
            timed("merge_pipeline", "explain", spec, f"vin={vin}", "--store", self.store, repeats=self.repeats),
        )

        def back_to_the_first_day() -> None:
            timed_run(spec, self.store, "--date", DAY)

        arguments = ("merge_pipeline", "run", spec, "--store", self.store, "--date", NEXT_DAY)
        show("a second day", timed(*arguments, before=back_to_the_first_day, repeats=self.repeats), first, "the run")
        show("a second day, with other rows and in another order", self._second_day_with_churn(), first, "the run")
        show("as CSV", self.run(write_spec(self.folder, "csv", extension="csv")), first, "the run")
        assert self.contents() == expected
        show("master, modal, most data and sum", self.run(write_spec(self.folder, "rules", RULES)), first, "the run")
        computing = write_spec(self.folder, "computing", **EXPRESSIONS)
        show("with three expressions on golden rows", self.run(computing), first, "the run")
        shaping = write_spec(self.folder, "shaping", settings=ON_SOURCES)
        show("with an expression on each source", self.run(shaping), first, "the run")
        write_feeds(self.folder / "tenth", self.vehicles // 10)
        tenth = show("a tenth of the rows", self.run(write_spec(self.folder / "tenth", "coalesce")))
        show("ten times those rows", first, tenth, "that")

    def _second_day_with_churn(self) -> Timing:
        folder, store = self.folder / "churn", self.folder / "churn" / "store"
        first_day, second_day = itertools.islice(daily_feeds(folder, self.vehicles, churn=True), 2)
        spec = write_spec(folder, "coalesce")
        arguments = ("merge_pipeline", "run", spec, "--store", store, "--date", second_day)
        return timed(*arguments, before=lambda: timed_run(spec, store, "--date", first_day), repeats=self.repeats)

    def suspects(self) -> None:
        """The usual feeds have random values, which show nothing, so they are not compared beyond a sample."""
        for what, agreeing in (("the usual feeds", ()), ("three fields that agree", ("model", "trim", "color"))):
            write_feeds(self.folder, self.vehicles, agreeing=agreeing)
            without = self.run(write_spec(self.folder, "trusting", feeds.COALESCE | {"suspect": False}))
            show(what, self.run(write_spec(self.folder, "coalesce")), without, "the same without suspects")

    def references(self) -> None:
        """Nine rows in ten name one of the owners, whose own day is built already. The three runs take turns."""
        owners = self.vehicles * 2 // 9
        write_feeds(self.folder / "bare", self.vehicles)
        write_feeds(self.folder, self.vehicles, owners=owners)
        timed_run(feeds.write_owners(self.folder, owners), self.store, "--date", DAY)
        fields = {"vin": "vin", "owner": {"refers_to": "owners.yaml"}}
        looked_up = [{"references": {"owner": {"source": "register"}}}] * len(feeds.SOURCES)
        specs = {
            "without the column": write_spec(self.folder / "bare", "spec"),
            "with it as plain text": write_spec(self.folder, "plain"),
            "with it as a reference": write_spec(self.folder, "referring", settings=looked_up, fields=fields),
        }
        timings: dict[str, list[Timing]] = {what: [] for what in specs}
        for _, (what, spec) in itertools.product(range(self.repeats), specs.items()):
            shutil.rmtree(self.store / "vehicles", ignore_errors=True)
            timings[what].append(timed_run(spec, self.store, "--date", DAY, fresh=False))
        bare, plain, referring = (
            sorted(some, key=lambda one: one.seconds)[len(some) // 2] for some in timings.values()
        )
        show("without the column", bare)
        show("with it as plain text", plain, bare, "the run without it")
        show(
            "with it as a reference",
            referring,
            plain,
            f"plain text, {referring.seconds / bare.seconds:.2f}x without it",
        )

    def console(self) -> None:
        write_feeds(self.folder, self.vehicles)
        timed_run(spec := write_spec(self.folder, "coalesce"), self.store, "--date", DAY)
        golden = self.store / f"vehicles/golden/date={DAY}/data.parquet"
        [(golden_id, vin)] = duckdb.sql(f"select max(golden_id), max(vin) from '{golden}'").fetchall()
        time_pages(spec, self.store, golden_id, vin)

    def match(self) -> None:
        """A day of people by similarity, and one of ten times as many. Each record is a row with a further typo."""
        for count in (200_000, 2_000_000):
            people = write_people(self.folder, count)
            run = timed_run(spec := write_people_spec(self.folder), self.store, "--date", DAY)
            records = people[FIELDS].dropna().sample(101, random_state=0)
            seconds, joined = [], 0
            for record in records.assign(surname=records["surname"] + "e").to_dict("records"):
                started = time.perf_counter()
                joined += merge_pipeline.match_record(spec, record, store=self.store)["outcome"] == "joins"
                seconds.append(time.perf_counter() - started)
            show(f"the run of {len(people):,} rows", run)
            later = statistics.median(seconds[1:])
            print(f"| the first match | {seconds[0]:.1f} s |")
            print(f"| a later one ({joined} of 101 join) | {later * 1000:.0f} ms | 1/{run.seconds / later:.0f} |")

    def decision(self) -> None:
        """260,000 people by similarity. Each rebuild follows one more decision."""
        write_people(self.folder, 200_000)
        spec = write_people_spec(self.folder)
        first = show("the first run", self.run(spec))
        rows = ({"source": "crm", "unique_id": n} for n in itertools.count())

        def decide() -> None:
            with (self.folder / "people_overrides.yaml").open("a") as file:
                file.write(f"- {json.dumps({'link': [next(rows), next(rows)], 'reason': 'I asked'})}\n")

        arguments = ("merge_pipeline", "run", spec, "--store", self.store, "--date", DAY)
        show("after one decision", timed(*arguments, before=decide, repeats=self.repeats), first, "the first run")

    def events(self) -> None:
        write_feeds(self.folder, self.vehicles, all_forms=True)
        for what, settings in (("without events", {}), ("with events", {"retain": {"days": 30}})):
            spec = write_spec(self.folder, "spec", **settings)
            for day in (DAY, NEXT_DAY):
                timing = timed_run(spec, self.store, "--date", day, fresh=day == DAY)
                show(f"{what}, {day}: {megabytes(self.store / 'vehicles/events'):.0f} MB of them so far", timing)

    def options(self) -> None:
        write_feeds(self.folder, self.vehicles)
        timings = []
        for options in ([], ["member_is_preferred"], ["member_is_preferred", "member_quick_select"]):
            timings.append(self.run(write_spec(self.folder, "options", MASTER | {"options": options})))
            size = megabytes(self.store / "vehicles/publications")
            show(f"{options[-1] if options else 'no option'}: {size:.0f} MB published", timings[-1], timings[0])

    def shapes(self) -> None:
        """Each shape, and the same at a quarter of its size."""

        def columns(folder: Path, scale: int) -> Path:
            write_feeds(folder, self.vehicles // 10, more_columns=50 * scale - 12)
            return write_spec(folder, "spec")

        def sources(folder: Path, scale: int) -> Path:
            names = [f"feed_{i}" for i in range(10 * scale)]
            for seed, name in enumerate(names):
                feeds.write_feed(feeds.make_feed(self.vehicles // 10, 0.5, 0.9, 0.8, seed), folder, name)
            return write_spec(folder, "spec", sources=names)

        def shared_key(folder: Path, scale: int) -> Path:
            count = 12_500 * scale
            for i, name in enumerate(feeds.SOURCES[:2]):
                vins = feeds.serial("1ZZMP4AB", np.arange(count) + i * count)
                feeds.write_feed(pa.table({"vin": vins, "von": ["O7"] * count}), folder, name)
            return write_spec(folder, "spec", {}, sources=feeds.SOURCES[:2])

        for what, make in (("200 columns", columns), ("40 sources", sources), ("100,000 rows on one VON", shared_key)):
            quarter, full = (self.run(make(self.folder / f"{make.__name__}{scale}", scale)) for scale in (1, 4))
            show(what, full, quarter, "a quarter of it")

    def dask(self) -> None:
        """Three times the rows. Dask kills a worker that passes its limit."""
        write_feeds(self.folder, self.vehicles * 304 // 100)
        golden = self.store / f"vehicles/golden/date={DAY}/data.parquet"
        identity = f"select count(*), sum(hash(t)) from read_parquet('{golden}', file_row_number = true) t"
        embedded = show("embedded", timed_run(write_spec(self.folder, "embedded"), self.store, "--date", DAY))
        expected = duckdb.sql(identity).fetchall()
        spec = write_spec(self.folder, "dask", engine={"run_on": "dask", "workers": 2, "worker_memory": "4GB"})
        show("two workers of 4 GB", timed_run(spec, self.store, "--date", DAY), embedded, "embedded")
        assert duckdb.sql(identity).fetchall() == expected

    def dask_people(self) -> None:
        """By similarity, at two sizes. Dask kills a worker that passes its limit."""
        blocks = {"block_on": TIERS["people"]["block_on"]}
        golden = self.store / f"people/golden/date={DAY}/data.parquet"
        identity = f"select count(*), sum(hash(t)) from read_parquet('{golden}', file_row_number = true) t"
        for count in (1_250_000, 5_000_000):
            rows = len(write_people(self.folder, count))
            embedded = timed_run(write_people_spec(self.folder, blocks), self.store, "--date", DAY)
            expected = duckdb.sql(identity).fetchall()
            show(f"{rows:,} rows of {count:,} people, in {expected[0][0]:,} entities: embedded", embedded)
            engine = {"run_on": "dask", "workers": 2, "worker_memory": "3GB"}
            spec = write_people_spec(self.folder, blocks, engine=engine)
            show("two workers of 3 GB", timed_run(spec, self.store, "--date", DAY), embedded, "embedded")
            assert duckdb.sql(identity).fetchall() == expected

    def backfill(self) -> None:
        spec = DATA / "sp500/spec.yaml"
        for what, ends in (("forwards", ("2024-10-01", "2024-12-01")), ("backwards", ("2024-12-01", "2024-10-01"))):
            timing = timed_run(spec, self.store, "--date", ends[0], "--to", ends[1])
            show(f"62 days of sp500, {what}: {timing.seconds / 62:.2f} s a day", timing)


PARTS = ["peers", "suspects", "references", "console", "match", "decision", "events", "options", "shapes"]
PARTS += ["dask", "dask_people", "backfill"]


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--vehicles", default=4_500_000, show_default=True)
@click.option("--repeats", default=3, show_default=True)
def main(parts: tuple[str, ...], vehicles: int, repeats: int) -> None:
    for part in parts or ["peers"]:
        with tempfile.TemporaryDirectory() as folder:
            print(f"\n| {part} | time | ratio | peak memory |\n| --- | --- | --- | --- |", flush=True)
            getattr(Bench(Path(folder), vehicles, repeats), part)()


if __name__ == "__main__":
    main()

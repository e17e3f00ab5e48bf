"""A spec, its files and its store in a temporary folder. Days are numbered from 1, in March 2026."""

import csv
import datetime as dt
import json

import pandas as pd
from click.testing import CliRunner

from merge_pipeline import read_table
from merge_pipeline.cli import main
from merge_pipeline.pipeline.day import build_day
from merge_pipeline.pipeline.run import open_run
from merge_pipeline.spec import load_spec
from merge_pipeline.store.store import open_store
from merge_pipeline_tests.helpers import records


def date(day):
    return dt.date(2026, 2, 28) + dt.timedelta(day) if isinstance(day, int) else day


def cli(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def run_day(spec, store, day):
    """The steps that Dagster's ops take, without the second that Dagster needs."""
    with open_run(spec, store, day) as run:
        return build_day(run).commit()


class Project:
    def __init__(self, folder):
        self.folder, self.spec_file, self.store_location = folder, folder / "spec.yaml", folder / "store"
        folder.mkdir(exist_ok=True)
        self.define()

    def define(self, sources="a", merge=None, **more):
        """`sources` is their one-letter names, or a mapping of names to settings."""
        settings = sources if isinstance(sources, dict) else {name: {} for name in sources}
        listed = [{"name": name, "path": f"{name}/{{date}}.csv"} | own for name, own in settings.items()]
        spec = {"name": "cars", "start_date": "2026-03-01", "sources": listed}
        spec["merge"] = {"match_on": [["vin"], ["von"]]} | (merge or {})
        self.spec_file.write_text(json.dumps(spec | more, indent=1))
        return self

    @property
    def spec(self):
        return load_spec(self.spec_file)

    @property
    def store(self):
        return open_store(self.spec, self.store_location)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def feed(self, source, day, *rows, header="vin,von,price"):
        return self.write(f"{source}/{date(day)}.csv", "\n".join([header, *rows]) + "\n")

    def feed_records(self, source, day, rows, fields):
        with self.write(f"{source}/{date(day)}.csv", "").open("w", newline="") as file:
            csv.writer(file).writerows([fields, *([row.get(field) for field in fields] for row in rows)])

    def run(self, *days):
        spec = self.spec
        return [run_day(spec, open_store(spec, self.store_location), date(day)) for day in days][-1]

    def cli(self, command, *arguments):
        return cli(command, self.spec_file, *arguments, "--store", self.store_location)

    def table(self, day, name="golden"):
        return records(read_table(self.spec_file, name, date(day), self.store_location))

    def values(self, day, *fields, table="golden"):
        return sorted((tuple(row[field] for field in fields) for row in self.table(day, table)), key=str)

    def ids(self, day, field="vin"):
        return {row[field]: row["golden_id"] for row in self.table(day)}

    def public(self, day):
        return pd.read_parquet(self.store_location / self.spec.name / "golden" / f"date={date(day)}" / "data.parquet")

"""The sharded engine, on real worker processes, against the embedded one."""

import json
import logging
import random
import shutil
import subprocess
import sys

import distributed
import numpy as np
import pandas as pd
import pytest

from benchmarks.people import make_people
from merge_pipeline import MergeError
from merge_pipeline.columns.arrays import read_all
from merge_pipeline.store.publication import Publication
from merge_pipeline_tests.helpers import one_in, seeds
from merge_pipeline_tests.identity.test_ids import write_random_history
from merge_pipeline_tests.people import People
from merge_pipeline_tests.project import date
from merge_pipeline_tests.test_cases import DAY_CASES, assert_days_hold
from merge_pipeline_tests.test_people import Steward
from merge_pipeline_tests.test_world import assert_true_to, try_days
from merge_pipeline_tests.unpacking import files_with
from merge_pipeline_tests.world import World

TABLES = ("golden", "clusters", "lineage", "review", "rejects", "changes")


@pytest.fixture(scope="module")
def cluster():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "silence_logs": logging.CRITICAL}
    with distributed.LocalCluster(dashboard_address="127.0.0.1:0", **settings) as cluster:
        yield cluster


def switch_to(project, engine):
    project.write("spec.yaml", json.dumps(json.loads(project.spec_file.read_text()) | {"engine": engine}))
    project.store_location = project.folder / "sharded"


def assert_same_on_dask(project, cluster, days, tables=TABLES, shard_rows=6):
    project.run(*days)
    embedded = {(day, table): project.table(day, table) for day in days for table in tables}
    switch_to(project, {"run_on": cluster.scheduler_address, "shard_rows": shard_rows})
    project.run(*days)
    assert {key: project.table(*key) for key in embedded} == embedded
    assert not list((project.store_location / "cars" / "tmp").iterdir())


MERGES = [
    {"coalesce": {"use_latest": ["price"]}},
    {
        "match_on": [["vin", "price"], {"fields": "von", "decisive": False}],
        "match_aliases": True,
        "link_bridges": True,
        "master_selection": ["modal_exact"],
        "column_selection": {"price": ["sum"]},
    },
    {"master_selection": ["most_filled"], "options": ["member_is_preferred"]},
]


@pytest.mark.parametrize("seed", one_in(2, range(len(MERGES))))
def test_random_histories_give_identical_tables(project, cluster, seed):
    sources = {"a": {}, "b": {"forget_after": 1}, "c": {"id": "von"}}
    project.define(sources, MERGES[seed], fields={"price": "decimal", "von": {"sticky": True}})
    write_random_history(project, random.Random(seed), wild=True)
    assert_same_on_dask(project, cluster, [2, 4])


@pytest.mark.parametrize(
    "case", one_in(4, [case for case in DAY_CASES if "similar" not in str(case["spec"])]), ids=lambda case: case["name"]
)
def test_the_cases_of_days(project, cluster, case):
    assert_days_hold(project, case, backwards=True, engine={"run_on": cluster.scheduler_address, "shard_rows": 2})


def test_the_made_up_world_gives_identical_tables(project, cluster):
    world = World(random.Random(3), 5)
    world.define(project)
    for source, day in world.files:
        world.send(project, source, day)
    try_days(project, world.days)
    assert_same_on_dask(project, cluster, assert_true_to(world, project)[::-1])


def test_people_and_their_stewards_decisions_give_identical_tables(project, cluster):
    world = People(rng := random.Random(4), 7)
    world.define(project, overrides="overrides.yaml")
    project.write("overrides.yaml", "")
    steward = Steward(world, project, rng)
    for source, day in world.files:
        world.send(project, source, day)
    for day in world.days[:-1]:
        project.run(day)
        steward.work(day)
    assert {one.action for one in project.spec.all_overrides} == {"set", "link", "take_out"}
    shutil.rmtree(project.store_location)
    assert_same_on_dask(project, cluster, [7, 6], shard_rows=16)


@pytest.mark.parametrize("seed", seeds(1, 1))
def test_former_keys_and_further_ones_give_identical_tables(project, cluster, seed):
    world = People(rng := random.Random(seed), 6)
    phones = {"type": "phone", "split": ";"}
    world.define(project, {"email": "email", "phone": phones} | ({"person": "person_name"} if seed % 2 else {}))
    for (source, day), rows in world.files.items():
        for row in (row for row in rows if row.get("phone") and rng.random() < 0.2):
            row["phone"] = f"+1303555{rng.randrange(8):04};{row['phone']}"
        world.send(project, source, day)
    assert_same_on_dask(project, cluster, [6], shard_rows=5)


BLOCKS = {"block_on": [["postcode"], ["given_name"], ["born"]], "max_block_size": 14}
NAMES_AND_PLACES = {"given_name": "given_name", "surname": "family_name", "street": "address", "born": "date"}
SIMILAR = {
    "typed and taught": (
        [{"similar": [*NAMES_AND_PLACES, "postcode"], "review_margin": 0.49} | BLOCKS],
        NAMES_AND_PLACES,
    ),
    "a threshold, then titles": (
        [["phone"], {"similar": ["surname", "born"], "threshold": 0.8} | BLOCKS, {"similar": ["street"]} | BLOCKS],
        {},
    ),
}


@pytest.mark.parametrize("seed", seeds(1, 1))
@pytest.mark.parametrize("tiers", SIMILAR)
def test_similarity_gives_identical_tables(project, cluster, tiers, seed):
    match_on, fields = SIMILAR[tiers]
    project.define({"a": {"id": "n"}, "b": {"unique": True}}, {"match_on": match_on}, fields=fields)
    write_similar_people(project, seed)
    overrides = ["separate: {source: a, n: 3}", "link: [{source: a, n: 4}, {source: a, n: 5}]"]
    project.write("cars_overrides.yaml", "".join(f"- {{{one}, reason: I asked}}\n" for one in overrides))
    if fields:
        project.run(1)
        [model] = project.store.require_manifest(None).clusters.models
        model["taught"] = {"any_pair": -4, "fields": {"surname": [1, 2], "born": [0.5, 1]}}
        project.write("cars_model.yaml", json.dumps([model]))
        shutil.rmtree(project.store_location)
    project.run(1)
    embedded = weighed_in(project)
    assert_same_on_dask(project, cluster, [1], shard_rows=100)
    assert weighed_in(project) == embedded
    assert "oversized_block" in {item["kind"] for item in project.table(1, "review")}
    assert len(project.table(1)) < 0.9 * len(project.table(1, "clusters"))


@pytest.mark.parametrize("tier", one_in(2, [{}, {"threshold": 0.8}]))
def test_shards_in_which_similarity_has_nothing_to_do(project, cluster, tier):
    project.define("a", {"match_on": [{"similar": ["name"], "block_on": [["zip"]]} | tier]})
    project.feed("a", 1, "Ann Berg,1", "Uwe Holm,2", "Ida Falk,3", ",", "Zoe Quill,", "Ann Berg,1", header="name,zip")
    assert_same_on_dask(project, cluster, [1], shard_rows=2)


def write_similar_people(project, seed):
    """With rows that repeat, rows that have no value to compare, and some phones."""
    people = make_people(300, seed).rename(columns={"unique_id": "n"})
    people["born"] = pd.to_datetime(people["birth_date"], format="%Y%m%d", errors="coerce").dt.strftime("%Y-%m-%d")
    people["phone"] = (people["entity"] + 5550100).astype(str).where(people["n"] % 3 == 0)
    people = people.drop(columns=["entity", "birth_date"])
    people = pd.concat([people, people[:12].assign(n=lambda rows: rows["n"] + 500), pd.DataFrame({"n": [600, 601]})])
    for source, rows in people.groupby(np.where(people["n"] % 4 == 1, "b", "a")):
        project.write(f"{source}/{date(1)}.csv", rows.to_csv(index=False))


def weighed_in(project):
    clusters = Publication.open(project.store).merged.clusters
    return clusters.models, read_all(clusters.evidence).to_pylist()


def test_a_partial_feed_gives_identical_tables(project, cluster):
    source = {"mode": "changes", "id": "k", "modified_at": "at", "partial": True, "compute": {"n": "concat(x, y)"}}
    project.define({"a": source}, {"match_on": [["k"]]}, fields={"at": "integer", "n": "integer"})
    project.feed("a", 1, *(f"K{n},5,{n},1" for n in range(9)), header="k,at,x,y")
    project.feed("a", 2, "K7,6,x", "K1,7,2", "K2,4,3", "K1,6,4", "K0,6,x", header="k,at,y")
    assert_same_on_dask(project, cluster, [2], shard_rows=3)


def test_ignored_columns_and_erased_rows_are_kept_in_no_piece(project, cluster):
    project.define({"a": {"ignore": ["ssn"]}}, engine={"run_on": cluster.scheduler_address, "shard_rows": 12})
    for day in (1, 2):
        project.feed("a", day, *(f"VIN-{n}-X,O{n},secret-{n},{day}" for n in range(60)), header="vin,von,ssn,price")
    project.run(1)
    assert project.cli("erase", "vin=VIN-41-X", "--yes").exit_code == 0
    project.run(2)
    shutil.rmtree(project.folder / "a")
    rows = project.table(2, "clusters")
    assert [row["row"] for row in rows] == [n + 1 for n in range(60) if n != 41]
    assert files_with(project.store_location, "secret-", "VIN-41-X") == []
    project.define(fields={"price": "integer"}, engine={"run_on": cluster.scheduler_address, "shard_rows": 12}).run(2)
    assert project.table(2, "clusters") == rows


@pytest.mark.parametrize("last", ["04/13/2026", "14/04/2026"])
def test_the_order_of_day_and_month_is_settled_over_the_whole_file(project, cluster, last):
    project.define(fields={"price": "date"}, engine={"run_on": cluster.scheduler_address, "shard_rows": 10})
    project.feed("a", 1, "V,,13/04/2026", *(f"V{n},,03/04/2026" for n in range(300)), f"W,,{last}")
    if last == "04/13/2026":
        with pytest.raises(MergeError, match="can be read in two ways"):
            project.run(1)
    else:
        project.run(1)
        assert {row["price"].month for row in project.table(1)} == {4}


def test_overrides_and_options_give_identical_tables(project, cluster):
    project.write(
        "o.yaml",
        "- {link: [{vin: V1}, {von: O5}, {vin: V7}], reason: r}\n- {separate: {source: b, von: O2}, reason: r}\n"
        "- {take_out: [{source: b, vin: V3}, {source: b, vin: V4}], reason: r}\n"
        "- {set: {price: 2.75}, where: {vin: V4}, reason: r}\n- {master: {source: c, vin: V6}, reason: r}\n",
    )
    options = {"match_aliases": True, "link_bridges": True, "on_ambiguous": "freshest"}
    project.define(
        "abc", {"master_selection": ["most_filled"]} | options, fields={"price": "decimal"}, overrides="o.yaml"
    )
    write_random_history(project, random.Random(4), wild=False)
    assert_same_on_dask(project, cluster, [5])
    assert all(one.clusters for one in project.store.require_manifest(None).clusters.applied_overrides)
    assert "Nothing would change" in project.cli("plan").stdout


def test_large_files_are_read_in_pieces(project, cluster):
    project.define({"a": {"footer_rows": 1}, "b": {"path": "b/{date}.parquet"}}, fields={"n": "integer"})
    rows = [f'V{n},O{n % 90},{n if n % 9 else "x"},"two\nlines {n}"' for n in range(150)]
    project.feed("a", 1, *rows, "the end", header="A title\nvin,von,n,price")
    project.write("b/2026-03-01.parquet", "")
    frame = pd.DataFrame({"vin": [f"V{n}" for n in range(100, 200)], "price": range(100)})
    frame.to_parquet(project.folder / "b/2026-03-01.parquet", row_group_size=10)
    assert_same_on_dask(project, cluster, [1], shard_rows=15)
    project.feed("a", 1, *rows, "ragged", "the end", header="A title\nvin,von,n,price")
    with pytest.raises(MergeError, match=r"csv:303: the header has 4 columns"):
        project.run(1)


def test_a_worker_killed_mid_run_changes_nothing(project, cluster):
    project.write(
        "fatal.py",
        "import multiprocessing, os, pathlib\n"
        "def rule(candidates):\n"
        "    mark = pathlib.Path(__file__).with_name('killed')\n"
        "    if multiprocessing.parent_process() and not mark.exists():\n"
        "        mark.touch()\n"
        "        os.kill(os.getpid(), 9)\n"
        "    return candidates.last_seen\n",
    )
    project.define("abc", {"master_selection": [{"python": "fatal:rule"}]})
    write_random_history(project, random.Random(0), wild=True)
    assert_same_on_dask(project, cluster, [2])
    assert (project.folder / "killed").exists()


def test_one_setting_starts_a_local_cluster_under_dagster(project):
    project.define(engine="dask").feed("a", 1, "V1,,1", "V1,O1,")
    command = [sys.executable, "-m", "merge_pipeline", "run", project.spec_file, "--date", str(date(1))]
    subprocess.run([*command, "--store", project.store_location], check=True)
    assert project.values(1, "vin", "von", "price") == [("V1", "O1", "1")]

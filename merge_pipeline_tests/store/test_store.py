"""Ordinary slips and damage lose no history, and a day costs what changed."""

import json
import os
import random
import shutil
import stat

import fsspec
import pandas as pd
import pytest

import merge_pipeline
from merge_pipeline import MergeError
from merge_pipeline.fields.types import numbers
from merge_pipeline.pipeline import stage_versions
from merge_pipeline.pipeline.snapshots.reader import SnapshotReader
from merge_pipeline.store.folder import SMALL_BYTES
from merge_pipeline_tests.pipeline.test_upkeep import status
from merge_pipeline_tests.project import cli, date
from merge_pipeline_tests.unpacking import files_with


@pytest.fixture
def two_days(project):
    project.define(end_date="2026-03-02")
    project.feed("a", 1, "V1,,1", "V2,,2", "V3,,3")
    project.feed("a", 2, "V1,,4", "V2,,2")
    project.run(1, 2)
    return project


@pytest.fixture
def files_read(monkeypatch):
    names, read = [], SnapshotReader.read_and_clean
    monkeypatch.setattr(
        SnapshotReader, "read_and_clean", lambda self, file, *more: names.append(file.name) or read(self, file, *more)
    )
    return names


def stored(project, pattern):
    return sorted((project.store_location / "cars").glob(pattern))


def truncate(file):
    file.write_bytes(file.read_bytes()[:-9])


def size_of(project, *but):
    files = (file for file in stored(project, "**/*") if file.is_file())
    return sum(file.stat().st_size for file in files if not set(but) & set(file.parts))


def test_a_copy_of_the_spec_does_not_write_over_its_history(two_days):
    copy = two_days.write("copy.yaml", two_days.spec_file.read_text().replace("a/{date}", "test/{date}"))
    two_days.feed("test", 1, "TEST,,0")
    run_copy = ("run", copy, "--date", date(1), "--store", two_days.store_location)
    refusal = cli(*run_copy).stderr
    assert f"belongs to {two_days.spec_file}" in refusal
    assert f"merge-pipeline adopt {copy}" in refusal
    assert status(two_days) == ["current"] * 2
    assert cli("adopt", copy, "--store", two_days.store_location).exit_code == 0
    assert cli(*run_copy).exit_code == 0


def test_a_spec_that_was_only_renamed_goes_on(two_days):
    ids = two_days.ids(2)
    two_days.spec_file = two_days.spec_file.rename(two_days.folder / "renamed.yaml")
    two_days.run(2)
    assert two_days.ids(2) == ids


def test_starting_a_new_store_is_said(project):
    project.feed("a", 1, "V1,,1")
    said = ["Starting a new store" in project.cli("run", "--date", date(1)).stdout for _ in range(2)]
    assert said == [True, False]


def test_a_renamed_source_must_bring_its_history(two_days):
    ids = two_days.ids(2)
    shutil.rmtree(two_days.folder / "a")
    two_days.define({"lot": {"path": "a/{date}.csv"}})
    with pytest.raises(MergeError, match=r"history of a source 'a'.* move .*snapshots/a to .*snapshots/lot"):
        two_days.run(2)
    stored(two_days, "snapshots/a")[0].rename(two_days.store_location / "cars/snapshots/lot")
    two_days.run(3)
    assert two_days.ids(3) == ids


@pytest.mark.parametrize("emptied", ["", "vin,von,price\n"])
def test_an_emptied_file_leaves_the_sound_version(two_days, emptied):
    before = two_days.table(1)
    two_days.write("a/2026-03-01.csv", emptied)
    assert "is empty now" in two_days.run(1).failed_checks()[0].message
    two_days.cli("prune", "--spare-hours", "0", "--yes")
    shutil.rmtree(two_days.folder / "a")
    two_days.define(fields={"von": "text"}).run(1)
    assert two_days.table(1) == before


def test_emptying_one_of_a_days_files_loses_none_of_its_rows(project):
    project.define({"a": {"path": "a/{date}_*.csv"}})
    project.write("a/2026-03-01_east.csv", "vin,von\nV1,\n")
    project.write("a/2026-03-01_west.csv", "vin,von\nV2,\n")
    project.run(1)
    project.write("a/2026-03-01_west.csv", "")
    assert project.run(1).golden_rows == 2


def test_withdrawing_a_version_falls_back_to_the_one_before(project):
    for price in (1, 22, 333):
        project.feed("a", 1, f"V1,,{price}")
        project.run(1)
    project.cli("prune", "--spare-hours", "0", "--yes")
    seen = []
    for options in ([], [], ["--undo"]):
        project.cli("withdraw", "a", "--date", date(1), *options)
        project.run(1)
        seen += project.values(1, "price")
    assert seen == [("22",), ("1",), ("22",)]


@pytest.mark.parametrize("harm", [truncate, os.unlink, lambda file: file.write_bytes(file.read_bytes()[::-1])])
def test_a_damaged_copy_is_made_again_or_named(two_days, harm):
    for file in stored(two_days, "snapshots/a/files/*"):
        harm(file)
    assert two_days.cli("status", "--verify").stdout.count("damaged      the copy of a/2026-03-0") == 2
    two_days.run(1, 2)
    assert "2 current" in two_days.cli("status", "--verify").stdout

    shutil.rmtree(two_days.folder / "a")
    for file in stored(two_days, "snapshots/a/files/*"):
        harm(file)
    with pytest.raises(MergeError, match=r"copy of a/2026-03-01\.csv is damaged or missing"):
        two_days.define(fields={"price": "integer"}).run(2)


@pytest.mark.parametrize("harm", [truncate, os.unlink])
@pytest.mark.parametrize(
    "kind",
    [
        "state/a/*.rows.arrow",
        "state/a/*.index.arrow",
        "publications/*.ids.arrow",
        "publications/*.verdicts.arrow",
        "golden/*/*",
    ],
)
def test_status_names_damage_and_running_mends_it(two_days, kind, harm):
    before = [two_days.table(day, table) for day in (1, 2) for table in ("golden", "lineage")]
    for file in stored(two_days, kind):
        harm(file)
    assert all(line.startswith(f"damaged {kind.partition('/')[0]}/") for line in status(two_days))
    two_days.run(2, 1)
    assert status(two_days) == ["current"] * 2
    assert [two_days.table(day, table) for day in (1, 2) for table in ("golden", "lineage")] == before


def test_a_flipped_bit_is_never_read_as_data(two_days):
    for file in stored(two_days, "publications/*.clusters.arrow"):
        content = bytearray(file.read_bytes())
        content[len(content) // 2] ^= 1
        file.write_bytes(content)
    with pytest.raises(MergeError, match=r"clusters\.arrow is damaged"):
        two_days.table(2)
    assert "2 damaged" in two_days.cli("status", "--verify").stdout


def test_lost_ids_are_found_again_in_the_golden_file(project):
    project.feed("a", 2, "V1,,1")
    project.run(2)
    project.feed("a", -5, "V1,,0")
    ids = project.run(2) and project.ids(2)
    project.define(start_date="2026-03-02")
    shutil.rmtree(project.store_location / "cars" / "drafts")
    for file in stored(project, "publications/*.ids.arrow"):
        file.unlink()
    project.run(2)
    assert project.ids(2) == ids


def test_rewriting_the_golden_file_harms_no_publication(two_days):
    before, file = two_days.table(2), stored(two_days, "golden/*/*")[1]
    pd.read_parquet(file).iloc[::-1].to_parquet(file)
    assert two_days.table(2) == before
    assert (
        merge_pipeline.explain(two_days.spec_file, "vin=V1", store=two_days.store_location)[0]["fields"]["price"][
            "value"
        ]
        == "4"
    )
    assert status(two_days) == ["current", "damaged golden/date=2026-03-02/data.parquet is not as it was written"]


def test_an_edited_query_puts_its_days_out_of_date(project):
    def define(price):
        query = f"select 'V1' vin, null von, {price} price where :date > ''"
        return project.define({"a": {"path": None, "url": "sqlite://", "query": query}}, end_date="2026-03-02")

    define(1).run(1, 2)
    assert status(define(2)) == ["out of date the spec changed in sources.a"] * 2
    assert "1 -> 2" in project.cli("plan").stdout
    project.run(2, 1)
    assert (status(project), project.values(2, "price")) == (["current"] * 2, [(2,)])


def test_a_cached_state_belongs_to_the_code_that_made_it(project, monkeypatch):
    project.define(fields={"price": "integer"}, end_date="2026-03-02").feed("a", 1, "V1,,-5")
    with monkeypatch.context() as older_version:
        older_version.setitem(stage_versions.OF_STATES, "cleaning", 0)
        older_version.setattr(numbers, "by_mark", lambda text: dict.fromkeys(".,", numbers.pc.utf8_ltrim(text, "-")))
        project.run(1, 2)
    assert project.values(2, "price") == [(5,)]
    project.run(2)
    assert project.values(2, "price") == [(-5,)]
    assert status(project) == ["out of date a's files give different rows than when this day was built", "current"]


def test_a_rule_edit_or_a_new_warning_reads_no_snapshot(two_days, files_read):
    states = stored(two_days, "state/**/*")
    two_days.define(merge={"coalesce": {"use_latest": ["price"]}}, checks={"a": [{"not_null": "von"}]}).run(2)
    assert (files_read, stored(two_days, "state/**/*")) == ([], states)


def test_a_new_rule_still_finds_its_column_under_another_spelling(project, files_read):
    project.feed("a", 1, "V1,,D1", header="vin,von,DEALERCODE")
    project.run(1)
    project.define(merge={"coalesce": {"use_latest": ["dealer_code"]}}).run(1, 2)
    assert (project.values(2, "dealer_code"), len(files_read)) == ([("D1",)], 2)


def test_a_new_rule_refuses_a_snapshot_that_lost_its_column(project):
    project.feed("a", 1, "V1,,1")
    project.feed("a", 2, "V1,", header="vin,von")
    project.run(2)
    with pytest.raises(MergeError, match="the column 'price' is missing"):
        project.define(merge={"coalesce": {"use_latest": ["price"]}}).run(2)


def test_a_correction_outdates_only_the_days_that_it_changes(project):
    project.define(end_date="2026-03-08")
    for day in range(1, 9):
        project.feed("a", day, f"V1,,{day}", *["V2,,2"] * (day not in (2, 3)))
    project.run(*range(1, 9))
    project.feed("a", 1, "V1,,99", "V2,,2")
    project.run(1)
    assert status(project) == ["current"] * 8
    project.feed("a", 1, "V1,,99", "V2,,carried for two days")
    output = project.cli("run", "--outdated").stdout
    assert [line[:10] for line in output.splitlines() if line[0] == "2"] == [str(date(day)) for day in (1, 2, 3)]
    assert status(project) == ["current"] * 8


def test_reading_needs_only_the_store(two_days):
    before = two_days.table(2)
    two_days.define(overrides="o.yaml").write("o.yaml", "- {sett: 1}")
    assert two_days.table(2) == before
    for command in (
        ["export", "-o", two_days.folder / "g.csv"],
        ["explain", "vin=V1"],
        ["report", "-o", two_days.folder / "r.html"],
    ):
        assert two_days.cli(*command).exit_code == 0
    two_days.spec_file.unlink()
    publication = merge_pipeline.open_publication(two_days.store_location / "cars", "2026-03-02")
    assert publication.table(where={"VIN": "v2", "von": None})["price"].tolist() == ["2"]
    assert publication.table("changes", where={"fields": "price"})["vin"].tolist() == ["V1"]
    assert publication.table("lineage", where={"field": "price", "row": 1})["file"].tolist() == ["a/2026-03-02.csv"]
    assert publication.table(where={"vin": "V9"}).empty
    assert publication.entities({"vin": "V3"})[0]["members"][0]["last_seen"] == "2026-03-01"
    output = two_days.folder / "one.jsonl"
    assert cli("export", two_days.store_location / "cars", "--where", "vin=V1", "-o", output).exit_code == 0
    assert json.loads(output.read_text())["price"] == "4"


def test_an_ignored_column_is_not_stored_and_nothing_is_more_readable_than_its_input(project):
    project.define({"a": {"ignore": ["ssn"]}})
    project.feed("a", 1, "V1,,078-05-1120,5", header="vin,von,SSN,price").chmod(0o600)
    assert project.cli("run", "--date", date(1)).exit_code == 0
    assert project.cli("export", "-o", project.folder / "out.csv").exit_code == 0
    assert files_with(project.store_location, "078-05-1120") == []
    made = [*project.store_location.iterdir(), *stored(project, "*/**/*.*"), project.folder / "out.csv"]
    assert [file for file in made if stat.S_IMODE(file.stat().st_mode) & 0o077 and file.parent.name != "running"] == []
    shutil.rmtree(project.folder / "a")
    project.define({"a": {"ignore": ["ssn"]}}, fields={"price": "integer"}).run(1)
    assert project.values(1, "price") == [(5,)]


def test_a_secret_in_a_file_name_is_stored_nowhere(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cr3tt0k3n")
    project.define({"a": {"path": "a/x${TOKEN}{date}.csv"}}, fields={"price": "integer"})
    project.write("a/xs3cr3tt0k3n2026-03-01.csv", "vin,von,price\nV1,,dear\n")
    project.write("a/xs3cr3tt0k3n2026-03-02.csv", "vin,von,price\nV1,,1,2,3\n")
    output = project.cli("run", "--date", date(1), "--to", date(3)).output
    assert "a/x${TOKEN}2026-03-02.csv:2" in output
    assert files_with(project.store_location, "s3cr3tt0k3n") == []


@pytest.mark.parametrize("day", [1, 2])
def test_a_keyless_row_keeps_its_id_when_maps_change_its_value(project, day):
    for one in (1, 2):
        project.feed("a", one, ",,blk", ",,red", "V1,,blk")
    project.run(1)
    project.define({"a": {"maps": {"price": {"blk": "Black"}}}})
    before = project.values(1, "golden_id")
    project.run(day)
    assert project.values(day, "golden_id") == before


def test_folder_markers_are_passed_over_and_a_missing_bucket_is_an_error(project, bucket):
    project.feed("a", 1, "V1,,1")
    project.store_location = f"{bucket}/store"
    s3 = fsspec.filesystem("s3", use_listings_cache=False)
    for folder in ("manifests", "pruned", "days", "snapshots", "snapshots/a", "state/a", "retired"):
        s3.call_s3("put_object", Bucket=bucket.removeprefix("s3://"), Key=f"store/cars/{folder}/", Body=b"")
    project.run(1)
    assert project.define(end_date="2026-03-01") and status(project) == ["current"]
    with pytest.raises(MergeError, match="no-such-bucket"):
        project.define({"a": {}, "b": {"path": "s3://no-such-bucket/b/{date}.csv"}}).run(1)


def test_a_day_stores_what_changed_and_reads_back_whole(project):
    """Forty days are enough for segments to be merged and dropped."""
    rng = random.Random(0)
    project.define({"a": {"forget_after": 0}}, fields={"price": "decimal"})
    rows, added = {f"V{n}": rng.randbytes(40).hex() for n in range(2000)}, []
    for day in range(1, 41):
        rows |= {vin: rng.randbytes(40).hex() for vin in rng.sample(sorted(rows), 1700 if day == 30 else 40)}
        price = "1.5" if day % 2 else "1.25"
        file = project.feed("a", day, *(f"{vin},{von},{price if vin == 'V0' else 7}" for vin, von in rows.items()))
        before = size_of(project, "golden", "snapshots", "reports", "events")
        manifest = project.run(day)
        added.append((size_of(project, "golden", "snapshots", "reports", "events") - before) / file.stat().st_size)
        if day % 10 in (0, 9):
            assert dict(project.values(day, "vin", "von")) == rows
        assert len(manifest.clusters.sources[0].rows.segments) <= 12
    assert sorted(added)[-3] < 0.4


def test_retain_prunes_by_itself(project):
    project.define(merge={"options": ["audit_preferred"]}, retain={"days": 2}, end_date="2026-03-07")
    for day in range(1, 8):
        project.feed("a", day, f"V1,,{day}")
    project.run(1, 2, 3, 4, 5)
    ids = project.ids(5)
    assert project.cli("run", "--date", date(6)).exit_code == 0
    assert status(project) == ["pruned"] * 3 + ["current"] * 3 + ["missing"]
    assert len(stored(project, "golden/*")) == len(stored(project, "state/a/*.rows.arrow")) == 3
    assert project.values(1, "new", table="audit") == [("1",), ("V1",)]
    shutil.rmtree(project.folder / "a")
    project.run(1)
    assert (project.values(1, "price"), project.ids(1)) == ([("1",)], ids)


def test_a_large_file_that_is_checked_ahead_is_made_again_if_it_is_damaged(project):
    for day in (1, 2):
        project.feed("a", day, *(f"V{n},,{n * day}" for n in range(15_000)))
    [segment] = project.run(1).clusters.sources[0].rows.segments
    file = project.store_location / "cars" / segment.file
    content = bytearray(file.read_bytes())
    assert len(content) > SMALL_BYTES
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    assert project.cli("run", "--date", date(2)).exit_code == 0
    assert project.store.folder.is_sound(segment.file)
    assert project.ids(2) == project.ids(1)


def test_no_copy_is_kept_of_a_file_that_cannot_be_cleaned(project):
    project.feed("a", 1, "1.23E+17,,kept-nowhere")
    assert "has lost digits" in project.cli("run", "--date", date(1)).output
    assert files_with(project.store_location / "cars", "kept-nowhere") == []

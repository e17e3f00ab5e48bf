"""`erase` says "Erased" only if it finds the entity nowhere afterwards, and it takes nobody else along."""

import contextlib
import os
import shutil

import duckdb
import fsspec
import pytest

from merge_pipeline import MergeError
from merge_pipeline.pipeline.run import open_run
from merge_pipeline.store.folder import Folder
from merge_pipeline_tests.destinations.test_sql import execute, send
from merge_pipeline_tests.helpers import one_in
from merge_pipeline_tests.project import date
from merge_pipeline_tests.unpacking import files_with

ALL_THREE = {"url": "${TEST_DATABASE}", "table": "people", "crosswalk": "ids", "history": "versions"}
PEOPLE = {"match_on": [["email"], ["phone"]]}
CRM = "cid,email,phone,name"


def erase(project, *query):
    return project.cli("erase", *query, "--yes")


def assert_erased(project, *query, traces=("Quixley",)):
    result = erase(project, *query)
    assert (result.exit_code, result.stderr) == (0, "")
    assert files_with(project.store_location, *traces) == []


class TestSnapshotsThatTheSpecNoLongerReads:
    @pytest.fixture
    def two_days(self, project):
        project.define("a", PEOPLE).feed("a", 1, "1,zoe@example.org,,Quixley", "2,ida@example.org,,Ida", header=CRM)
        project.feed("a", 2, "2,ida@example.org,,Ida", header=CRM)
        project.run(1, 2)
        return project

    @pytest.mark.parametrize(
        ("edit", "undone"),
        [({"separator": ";"}, {"separator": ","}), ({"encoding": "utf-16"}, {"encoding": None})],
        ids=["misread", "unreadable"],
    )
    def test_it_says_where_the_entity_is_left_and_finishes_later(self, two_days, edit, undone):
        result = erase(two_days.define({"a": edit}, PEOPLE), "email=zoe@example.org")
        assert (result.exit_code, "Erased" in result.stdout) == (1, False)
        assert "the copy of a/2026-03-01.csv" in result.stderr
        assert erase(two_days, "email=zoe@example.org").exit_code == 1
        two_days.define({"a": edit | {"before": {"2026-03-03": undone}}}, PEOPLE)
        assert_erased(two_days, "email=zoe@example.org")

    def test_a_column_that_old_files_lack_is_no_obstacle(self, two_days):
        assert_erased(two_days.define({"a": {"columns": {"city": "Town"}}}, PEOPLE), "email=zoe@example.org")

    def test_a_key_under_a_header_that_is_no_longer_mapped_is_found(self, project):
        project.define({"a": {"columns": {"email": "Mail"}}}, PEOPLE)
        project.feed("a", 1, "zoe@example.org,,Quixley", "ida@example.org,,Ida", header="Mail,phone,name")
        project.run(1)
        project.define({"a": {"optional": "email"}}, PEOPLE)
        assert "the copy of a/2026-03-01.csv" in erase(project, "email=zoe@example.org").stderr

    @pytest.mark.parametrize("address", ["zoe@example.org", "zoe+shop@example.org"])
    def test_a_source_that_has_left_the_spec_is_searched_too(self, project, address):
        fields = {"email": {"normalize": "email"}}
        project.define({"a": {}, "b": {"columns": {"email": "Mail"}}}, PEOPLE, fields=fields)
        project.feed("a", 1, "zoe@example.org,,", "ida@example.org,,", header="email,phone,name")
        project.feed("b", 1, f"{address},Quixley", header="Mail,name")
        assert project.cli("run", "--date", date(1)).exit_code == 0  # which leaves a preview in the UI's history
        project.define("a", PEOPLE, fields=fields).cli("adopt")
        project.run(1)
        assert erase(project, "email=ida@example.org").exit_code == 0
        assert "you can delete" in erase(project, "email=zoe@example.org").stderr
        shutil.rmtree(project.store_location / "cars" / "snapshots" / "b")
        assert_erased(project, "email=zoe@example.org")


def test_it_leaves_a_refused_snapshot_and_the_reason_for_that(project):
    project.define("a", PEOPLE, checks={"a": [{"not_null": "phone", "blocking": True}]})
    project.feed("a", 1, "2,ida@example.org,5550101,Ida", header=CRM)
    project.feed("a", 2, "1,zoe@example.org,,Quixley", header=CRM)
    assert project.cli("run", "--date", date(1), "--to", date(3)).exit_code == 1
    assert_erased(project, "email=zoe@example.org", traces=("Quixley", "zoe@"))


@pytest.mark.parametrize(
    ("source", "hers", "query"),
    [
        ({"id": "cid", "mode": "changes", "deleted_when": "gone"}, "1,,5550199,Quixley", "phone=5550199"),
        ({"id": "cid", "mode": "changes", "deleted_when": "gone"}, "1,,,Quixley", "cid=1"),
        ({"forget_after": 0}, ",,5550199,Quixley", "phone=5550199"),
        ({"forget_after": 0}, ",,,Quixley", "name=Quixley"),
    ],
    ids=["an id and a phone", "an id", "a phone", "nothing"],
)
@pytest.mark.parametrize("database", one_in(2, ["mariadb", "postgresql", "sqlite", "duckdb"]), indirect=True)
def test_someone_who_left_before_the_kept_days_leaves_every_table(project, database, source, hers, query):
    project.define({"a": source}, PEOPLE | {"options": ["audit_preferred"]}, retain=1, publish=ALL_THREE)
    ida = "2,ida@example.org,5550101,Ida,"
    project.feed("a", 1, f"{hers},", ida, header=f"{CRM},gone")
    project.feed("a", 2, ida, *["1,,,,true"] * ("id" in source), header=f"{CRM},gone")
    for day in range(1, 6):
        project.feed("a", day, ida, header=f"{CRM},gone") if day > 2 else None
        project.run(day)
        send(project, day)
    assert_erased(project, query)
    for table in ("people", "ids", "versions"):
        assert execute(database, f"select distinct golden_id from {table}") == [(project.ids(5, "name")["Ida"],)]


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_sql_is_searched_for_an_id_that_the_store_has_forgotten(project, database):
    project.define({"a": {"id": "cid"}}, PEOPLE, publish=ALL_THREE)
    project.feed("a", 1, "1,zoe@example.org,,Quixley", "2,ida@example.org,,Ida", header=CRM)
    project.run(1)
    send(project, 1)
    for table in ("people", "ids", "versions"):
        hers = project.ids(1, "name")["Quixley"]
        execute(database, f"update {table} set golden_id = 'g0000000000000007' where golden_id = '{hers}'")
    assert_erased(project, "cid=1")
    assert execute(database, "select (select count(*) from people), count(*) from ids") == [(1, 1)]


@pytest.mark.parametrize("database", ["duckdb", "sqlite"], indirect=True)
def test_no_byte_stays_in_a_databases_file_and_the_rest_of_it_does(project, database, tmp_path):
    project.define("a", PEOPLE, publish=ALL_THREE)
    project.feed("a", 1, "1,zoe@example.org,,Quixley", "2,ida@example.org,,Ida", header=CRM)
    project.run(1)
    send(project, 1)
    execute(database, "create table notes as select 'kept' as note", "create view names as select name from people")
    os.chmod(file := tmp_path / "test.db", 0o600)
    assert b"Quixley" in file.read_bytes()
    assert_erased(project, "cid=1")
    assert (b"Quixley" in file.read_bytes(), file.stat().st_mode & 0o777) == (False, 0o600)
    assert execute(database, "select name, note from names, notes") == [("Ida", "kept")]
    if database.name == "duckdb":
        with duckdb.connect(file) as opened:
            assert ("v1.0.0+",) in opened.sql("select tags['storage_version'] from duckdb_databases()").fetchall()


def test_the_old_versions_in_a_bucket_go_too(project, bucket):
    s3, name = fsspec.filesystem("s3"), bucket.removeprefix("s3://")
    s3.call_s3("put_bucket_versioning", Bucket=name, VersioningConfiguration={"Status": "Enabled"})
    for content in (b"first", b"second"):
        s3.pipe(f"{name}/store/cars-old/file", content)
    project.store_location = f"{bucket}/store"
    project.define("a", PEOPLE).feed("a", 1, "1,zoe@example.org,,Quixley", "2,ida@example.org,,Ida", header=CRM)
    project.run(1)
    assert erase(project, "cid=1").exit_code == 0
    for number, version in enumerate(versions := s3.call_s3("list_object_versions", Bucket=name)["Versions"]):
        content = fsspec.filesystem("s3", version_aware=True).cat_file(
            f"{name}/{version['Key']}?versionId={version['VersionId']}"
        )
        project.write(f"versions/{number}", content)
    assert files_with(project.folder / "versions", "Quixley") == []
    assert sum("cars-old" in version["Key"] for version in versions) == 2
    assert project.values(1, "name") == [("Ida",)]


class TestARivalRun:
    @pytest.fixture
    def running(self, project):
        project.define("a", PEOPLE).feed("a", 1, "1,zoe@example.org,,Quixley", "2,ida@example.org,,Ida", header=CRM)
        project.run(1)
        project.feed("a", 2, "1,zoe@example.org,,Quixley", "2,ida@example.org,,Ida B", header=CRM)
        shutil.copytree(project.store_location, project.folder / "saved")
        return project

    @pytest.mark.parametrize("day", [1, 2])
    def test_writes_nothing_more_wherever_the_erasure_comes(self, running, monkeypatch, day):
        """It comes just as one of the run's files is to get its name, when the run has made its last check."""
        replace, ids = os.replace, running.ids(1, "cid")
        monkeypatch.setattr(Folder, "lock", lambda *_: contextlib.nullcontext())  # since one thread plays both parts
        for write in range(1000):
            writes = iter(range(1000))

            def erase_first(*paths, write=write, writes=writes):
                if next(writes) == write:
                    monkeypatch.setattr(os, "replace", replace)
                    assert erase(running, "cid=1").exit_code == 0
                replace(*paths)

            shutil.rmtree(running.store_location)
            shutil.copytree(running.folder / "saved", running.store_location)
            monkeypatch.setattr(os, "replace", erase_first)
            try:
                running.run(day)
            except MergeError as error:
                assert "was erased while" in str(error)
            if not running.store.erasures():
                break
            assert files_with(running.store_location, "Quixley") == []
            running.run(day)
            assert running.ids(day, "cid") == {"2": ids["2"]}
        assert write > 8

    def test_on_an_object_store_must_end_first(self, project, bucket):
        project.store_location = f"{bucket}/store"
        project.define("a", PEOPLE).feed("a", 1, "1,zoe@example.org,,Quixley", "2,ida@example.org,,Ida", header=CRM)
        project.run(1)
        with open_run(project.spec, project.store, date(1)):
            assert "a run of 2026-03-01 is under way" in erase(project, "cid=1").stderr
        assert erase(project, "cid=1").exit_code == 0
        assert project.values(1, "name") == [("Ida",)]


class TestOtherPeople:
    @pytest.mark.parametrize(("is_permanent", "published"), [(False, ["Bob", "Ida"]), (True, ["Ida"])])
    def test_another_id_under_the_key_is_another_row(self, project, is_permanent, published):
        project.define({"a": {"id": "cid"}}, PEOPLE, fields={"email": {"permanent": is_permanent}})
        project.feed("a", 1, "1,sales@example.org,,Quixley", "3,ida@example.org,,Ida", header=CRM)
        project.run(1)
        hers = project.ids(1, "cid")["1"]
        assert_erased(project, "cid=1")
        project.feed(
            "a", 2, "1,new@example.org,,Quixley", "2,sales@example.org,,Bob", "3,ida@example.org,,Ida", header=CRM
        )
        project.run(2)
        assert sorted(project.ids(2, "name")) == published
        assert hers not in project.ids(2, "name").values()
        assert_erased(project, "email=sales@example.org", traces=("Quixley", "Bob,"))
        assert project.values(2, "name") == [("Ida",)]

    def test_an_id_that_she_had_before_she_was_entered_again_is_hers(self, project):
        project.define({"a": {"id": "cid", "forget_after": 0}}, PEOPLE, retain=1)
        for day, cid in enumerate("1888", 1):
            project.feed("a", day, f"{cid},zoe@example.org,,Quixley", "3,ida@example.org,,Ida", header=CRM)
            project.run(day)
        assert_erased(project, "cid=8")

    @pytest.mark.parametrize("sources", ["ab", "ba"])
    def test_a_row_that_may_be_hers_does_not_join_the_other_holder_of_her_phone(self, project, sources):
        project.define(sources, PEOPLE)
        for day in (1, 2):
            project.feed(
                "a", day, "ann@example.org,5550101,Ann", "bob@example.org,5550101,Bob", header="email,phone,name"
            )
            project.feed("b", day, f",5550101,owes {day}00", header="email,phone,note")
        project.run(1)
        assert erase(project, "name=Ann").exit_code == 0
        project.run(2)
        assert project.values(2, "name", "note") == [("Bob", None), (None, "owes 200")]
        project.feed("b", 3, "bob@example.org,5550101,paid", header="email,phone,note")
        project.run(3)
        assert ("Bob", "paid") in project.values(3, "name", "note")

    def test_her_row_in_a_day_of_anothers_is_left_until_that_day_is_run(self, project):
        project.define({"a": {"id": "cid"}}, PEOPLE)
        project.feed("a", 1, "2,bob@example.org,,Bob", header=CRM)
        project.feed("a", 2, "2,bob@example.org,,Bob", "1,bob@example.org,,Quixley", header=CRM)
        project.feed("a", 3, "2,bob@example.org,,Bob", "1,zoe@example.org,,Quixley", header=CRM)
        project.run(1, 2, 3)
        bob = project.ids(3, "name")["Bob"]
        for _ in range(2):
            result = erase(project, project.ids(3, "name").get("Quixley", "cid=1"))
            assert (result.exit_code, f"in {bob}" in result.stderr, "--date 2026-03-02" in result.stderr) == (
                1,
                True,
                True,
            )
        project.run(2)
        assert_erased(project, "cid=1")
        assert [project.ids(day, "name") for day in (1, 2, 3)] == [{"Bob": bob}] * 3

    def test_a_list_row_that_has_joined_the_next_holder_of_her_address_stays_with_him(self, project):
        project.define({"a": {"id": "cid"}, "b": {}}, PEOPLE)
        project.feed("a", 1, "1,sales@example.org,,Quixley", header=CRM)
        for day in (1, 2, 3):
            project.feed("b", day, "sales@example.org,news", header="email,list")
        project.feed("a", 2, "1,zoe@example.org,,Quixley", "2,sales@example.org,,Bob", header=CRM)
        project.run(1, 2)
        assert_erased(project, "cid=1")
        project.run(3)
        assert project.values(3, "name", "list") == [("Bob", "news")]

    def test_an_id_that_it_had_before_every_id_changed_goes_too(self, project):
        """As 0.2.0 left a store whose old snapshots an edit had refused."""
        project.feed("a", 2, "V1,,Quixley", "V2,,2")
        project.run(2)
        (manifest := project.store_location / "cars/manifests/2026-03-02.json").rename(project.folder / "aside")
        project.feed("a", 1, "V1,,Quixley", "V2,,2")
        project.run(1)
        (project.folder / "aside").rename(manifest)
        assert project.ids(1)["V1"] != project.ids(2)["V1"]
        assert_erased(project, project.ids(2)["V1"])
        assert [project.values(day, "vin") for day in (1, 2)] == [[("V2",)]] * 2


@pytest.mark.parametrize("retain", [{}, {"retain": 1}], ids=["all days", "pruned"])
def test_a_row_that_stayed_with_her_old_address_is_not_passed_over(project, retain):
    project.define({"a": {"id": "cid"}, "b": {}}, PEOPLE, **retain)
    project.feed("a", 1, "1,old@example.org,,Zoe", "2,ida@example.org,,Ida", header=CRM)
    project.feed("b", 1, "old@example.org,Quixley", header="email,town")
    project.feed("a", 2, "1,zoe@example.org,,Zoe", "2,ida@example.org,,Ida", header=CRM)
    project.run(1, 2, 3, 4)
    ids = project.ids(4, "email")
    result = erase(project, "email=zoe@example.org")
    assert (result.exit_code, f"in {ids['old@example.org']}" in result.stderr) == (1, True)
    assert_erased(project, ids["old@example.org"], traces=("Quixley", "old@example.org"))
    assert project.ids(4, "email") == {"ida@example.org": ids["ida@example.org"]}


@pytest.mark.parametrize(
    ("kind", "hers", "his", "read"),
    [("date", "25/03/1980", "03/04/1990", "1990-04-03"), ("decimal", '"7.719,25"', '"1,234"', "1.234")],
)
def test_her_row_still_shows_how_a_column_is_written(project, kind, hers, his, read):
    project.define("a", PEOPLE, fields={"x": kind})
    for day in (1, 2):
        project.feed("a", day, f"zoe@example.org,,{hers}", f"bob@example.org,,{his}", header="email,phone,x")
    project.run(1)
    assert_erased(project, "email=zoe@example.org", traces=(hers.strip('"'),))
    project.run(2)
    shutil.rmtree(project.folder / "a")
    project.define({"a": {"constants": {"read": "again"}}}, PEOPLE, fields={"x": kind}).run(2)
    assert [str(x) for (x,) in project.values(2, "x")] == [read]

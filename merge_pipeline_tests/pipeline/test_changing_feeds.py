"""Feeds that change their shape, and the settings that follow them through time."""

import re
import shutil

import pytest
import yaml

from merge_pipeline import MergeError
from merge_pipeline_tests.pipeline.test_upkeep import status
from merge_pipeline_tests.project import date

EMAIL = {"match_on": [["email"]]}
STOPS = "has been accepted, and the spec would now refuse it"


def warnings(manifest):
    return {check.name: check.message for check in manifest.failed_checks()}


def advice(error, key):
    return yaml.safe_load(re.search(f"`({key}: [^`]+)`", str(error.value))[1])


class TestAColumnThatGoes:
    @pytest.fixture
    def renamed(self, project):
        project.define("a", EMAIL).feed("a", 1, "ann@,no", "old@,yes", header="email,may_email")
        project.feed("a", 3, "ann@,no", header="email,MayMail")
        return project

    @pytest.mark.parametrize("between", [None, "", "email,MayMail\n"], ids=["no file", "an empty one", "a header"])
    def test_is_refused_if_another_comes_and_the_advice_maps_it(self, renamed, between):
        if between is not None:
            renamed.write(f"a/{date(2)}.csv", between)
        with pytest.raises(MergeError, match="'may_email' has gone and 'may_mail' has come") as error:
            renamed.run(1, 2, 3)
        ids = renamed.ids(1, "email")
        settings = advice(error, "columns") | {
            "before": {str(day): one for day, one in advice(error, "before")["before"].items()}
        }
        renamed.define({"a": settings}, EMAIL).run(3)
        assert renamed.values(3, "email", "may_email") == [("ann@", "no"), ("old@", "yes")]
        assert renamed.ids(3, "email") == ids

    def test_optional_allows_that_with_a_warning(self, renamed):
        manifest = renamed.define({"a": {"optional": "may_email"}}, EMAIL).run(3)
        assert warnings(manifest)["columns_remain"] == "may_email has gone, and it had 2 values."
        assert "columns_remain" not in warnings(renamed.run(4))

    def test_it_stays_accepted_once_it_has_been(self, renamed):
        renamed.define({"a": {"optional": "may_email"}}, EMAIL).run(3)
        shutil.rmtree(renamed.folder / "a")
        assert renamed.define("a", EMAIL).run(3).golden_rows == 2

    def test_in_a_feed_of_changes_it_is_a_warning_unless_that_is_partial(self, renamed):
        changes = {"mode": "changes", "id": "email"}
        assert list(warnings(renamed.define({"a": changes}, EMAIL).run(3))) == ["columns_remain"]
        renamed.feed("a", 4, "ann@,", header="email,MayMail")
        assert not warnings(renamed.run(4))
        assert not warnings(renamed.define({"a": changes | {"partial": True}}, EMAIL).run(3))

    @pytest.mark.parametrize(
        ("header", "row", "said"), [("email", "ann@", "has gone"), ("email,x", "ann@,", "is empty")]
    )
    def test_alone_it_is_a_warning(self, project, header, row, said):
        project.define("a", EMAIL).feed("a", 1, "ann@,1", header="email,x")
        project.feed("a", 2, row, header=header)
        assert warnings(project.run(2)) == {"columns_remain": f"x {said}, and it had 1 value."}

    def test_a_match_field_that_empties_is_refused_if_it_had_ten_values(self, project):
        for source, count in (("a", 10), ("b", 9)):
            project.feed(source, 1, *(f"V{n},O{n},1" for n in range(count)))
            project.feed(source, 2, *(f"N/A,O{n},1" for n in range(count)))
        assert "columns_remain" in warnings(project.define("b").run(2))
        with pytest.raises(MergeError, match=r"match field 'vin' has no value.*`optional: \[vin\]`"):
            project.define("ba").run(2)
        assert "columns_remain" in warnings(project.define({"b": {}, "a": {"optional": "vin"}}).run(2))


@pytest.mark.parametrize(
    ("counts", "warns"),
    [
        ([100, 99, 85], True),
        ([100, 99, 90], False),
        ([100, 80, 100, 75], False),
        ([100, 0, 85], True),
        ([9, 4, 9, 4], True),
    ],
)
def test_an_unusual_loss_of_rows_is_a_warning(project, counts, warns):
    for day, count in enumerate(counts, 1):
        project.feed("a", day, *(f"V{n},,1" for n in range(count)))
    assert ("most_rows_remain" in warnings(project.run(len(counts)))) == warns


@pytest.mark.parametrize(
    ("source", "rows", "said"),
    [
        ({"id": "von"}, ["V1,O1,", "V1,O1,true"], "1 deletion whose von is also in a row that stays"),
        ({}, ["V1,O1,", ",,true"], "1 deletion without an id or a key"),
        ({"id": "von"}, ["V1,O1,", ",O2,true"], None),
    ],
)
def test_a_deletion_that_cannot_be_carried_out(project, source, rows, said):
    project.define({"a": source | {"deleted_when": "gone"}}).feed("a", 1, *rows, header="vin,von,gone")
    assert warnings(project.run(1)) == (
        {"deletions_apply": f"Nothing left for {said}. Correct the file."} if said else {}
    )


class TestEarlierSettings:
    def test_each_adds_to_the_later_ones(self, project):
        before = {
            "2026-03-03": {"path": "old/{date}.txt", "separator": "~", "columns": {"price": "Cost"}},
            "2026-03-02": {"compute": {"price": "price * 2"}, "ignore": "Owner", "maps": {"von": "von.csv"}},
        }
        source = {
            "columns": {"vin": "Chassis", "price": "Price", "color": "Paint"},
            "ignore": "Secret",
            "before": before,
        }
        project.define({"a": source}, fields={"price": "integer"}).write("von.csv", "O1,P1\nO2,P2\n")
        project.write("old/2026-03-01.txt", "Chassis~von~Cost~Secret~Owner\nV1~O1~1~s~o\n")
        project.write("old/2026-03-02.txt", "Chassis~von~Cost\nV2~O2~2\n")
        project.write("old/2026-03-03.txt", "a file that is too new for this path")
        project.feed("a", 3, "V3,O3,3,red", header="Chassis,von,Price,Paint")
        project.run(3)
        expected = [("V1", "P1", 2, None), ("V2", "O2", 2, None), ("V3", "O3", 3, "red")]
        assert project.values(3, "vin", "von", "price", "color") == expected
        assert not {"secret", "owner"} & set(project.table(3)[0])

    @pytest.mark.parametrize("nothing", [{}, None])
    def test_an_empty_one_clears_a_setting(self, project, nothing):
        source = {
            "columns": {"price": "Cost"},
            "header_row": 2,
            "footer_rows": 1,
            "filter": "false",
            "before": {"2026-03-02": {"columns": nothing, "filter": nothing, "header_row": None, "footer_rows": None}},
        }
        project.define({"a": source}).feed("a", 1, "V1,O1,1")
        project.run(1)
        assert project.values(1, "price") == [("1",)]

    @pytest.mark.parametrize(
        ("earlier", "message"),
        [
            ({"id": "von"}, "before.2026-03-02.id: it cannot differ"),
            ({"path": "a.csv"}, r"need \{date\}"),
            ({"seperator": ";"}, "Did you mean 'separator'"),
            ({"compute": {"x": "prise"}}, "before.2026-03-02.compute.x: .* no field 'prise'"),
        ],
    )
    def test_their_mistakes_have_their_place(self, project, earlier, message):
        project.define({"a": {"before": {"2026-03-02": earlier}}}).feed("a", 1, "V1,O1,1")
        assert re.search(message, project.cli("validate").stderr)

    def test_what_they_compute_from_a_private_field_is_private(self, project):
        source = {"before": {"2026-03-02": {"compute": {"x": "lower(vin)"}}}}
        assert project.define({"a": source}, fields={"vin": {"private": True}}).spec.private_fields == ["vin", "x"]


def test_a_check_from_a_day(project):
    check = {"not_null": "price", "blocking": True, "from": "2026-03-03"}
    checks = {
        "a": [check, {"match_rate": 1, "from": "2026-03-04"}],
        "golden": [{"not_null": "von", "from": "2026-03-04"}],
    }
    project.define(checks=checks).feed("a", 1, "V1,,")
    project.feed("a", 5, "V2,,")
    assert list(warnings(project.run(3))) == ["file_arrived"]
    assert list(warnings(project.run(4))) == ["file_arrived", "match_rate_a", "not_null_von"]
    with pytest.raises(MergeError, match="not_null_price"):
        project.run(5)


class TestWhatWasAccepted:
    @pytest.fixture
    def two_days(self, project):
        project.define(end_date="2026-03-03").feed("a", 1, "V1,O1,1", "V2,O2,")
        project.feed("a", 2, "V1,O1,1")
        project.run(1, 2)
        return project

    def test_a_run_that_stops_changes_nothing(self, two_days):
        two_days.define(checks={"a": [{"not_null": "price", "blocking": True}]}, end_date="2026-03-03")
        for day in (3, 2, 3):
            with pytest.raises(MergeError, match=f"2026-03-01 {STOPS}"):
                two_days.run(day)
        assert STOPS in two_days.cli("plan").stderr
        assert status(two_days.define(end_date="2026-03-03")) == ["current", "current", "missing"]

    @pytest.mark.parametrize("test", [{"status": "new"}, "status = 'new'"])
    def test_the_advice_on_a_filter_that_old_files_cannot_pass_keeps_their_rows(self, two_days, test):
        two_days.feed("a", 3, "V1,O1,1,new", header="vin,von,price,status")
        with pytest.raises(MergeError, match="If the filter tests it") as error:
            two_days.define({"a": {"filter": test}}).run(3)
        before = {str(day): one for day, one in advice(error, "before")["before"].items()}
        two_days.define({"a": {"filter": test, "before": before}}).run(3)
        assert two_days.ids(3) == two_days.ids(2)

    def test_a_column_that_was_ignored_is_in_no_copy(self, project):
        project.define({"a": {"ignore": "price"}}).feed("a", 1, "V1,O1,1")
        project.run(1)
        shutil.rmtree(project.folder / "a")
        with pytest.raises(MergeError, match=r"'price' is missing\. It was ignored when the store made its copy"):
            project.define({"a": {"columns": {"cost": "price"}}}).run(1)

    def test_withdrawing_it_is_a_way_on(self, two_days):
        ids = two_days.ids(2)
        two_days.define(checks={"a": [{"not_null": "price", "blocking": True}]})
        two_days.cli("withdraw", "a", "--date", date(1))
        two_days.run(3)
        assert two_days.ids(3) == {"V1": ids["V1"]}

    def test_a_check_that_compares_with_the_snapshot_before_stops_it_too(self, two_days):
        with pytest.raises(MergeError, match=f"2026-03-02 {STOPS}"):
            two_days.define(checks={"a": [{"row_change": 0.1, "blocking": True}]}).run(3)

    def test_a_late_file_can_still_have_a_snapshot_refused(self, project):
        project.define(checks={"a": [{"row_change": 0.5, "blocking": True}]})
        for day, count in ((1, 4), (3, 2)):
            project.feed("a", day, *(f"V{n},,{day}" for n in range(count)))
        project.run(3)
        project.feed("a", 2, *(f"V{n},,2" for n in range(6)))
        assert "no_snapshot_left_out" in warnings(project.run(4))

    def test_a_refused_file_that_is_put_back_is_not_taken_for_accepted(self, two_days):
        two_days.write(f"a/{date(3)}.csv", "<html>Error</html>\n")
        for options in ([], ["--undo"]):
            two_days.cli("withdraw", "a", "--date", date(3), *options)
        assert "no_snapshot_left_out" in warnings(two_days.define().run(4))


class TestABadFileThatIsDeleted:
    def test_is_as_if_it_had_never_come(self, project):
        project.define(checks={"a": [{"not_null": "price", "blocking": True}]}).feed("a", 1, "V1,O1,1")
        bad = project.feed("a", 2, "V2,O2,")
        project.feed("a", 3, "V1,O1,3")
        assert list(warnings(project.run(1, 3))) == ["no_snapshot_left_out"]
        bad.unlink()
        assert (list(warnings(project.run(2))), warnings(project.run(3))) == (["file_arrived"], {})
        assert project.define().run(3).golden_rows == 1

        project.feed("a", 2, "V2,O2,")
        assert project.run(3).golden_rows == 2

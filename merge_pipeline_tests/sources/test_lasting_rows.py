"""Rows without a key that are edited, deletions that stand, partial feeds, and keys that pass between ids."""

import pytest

from merge_pipeline import SpecError
from merge_pipeline_tests.helpers import merge
from merge_pipeline_tests.project import date

CHANGES = {"mode": "changes", "id": "k", "modified_at": "updated", "deleted_when": "gone"}
SITES = ["Pine,Oak Avenue,60630,5550101", "Elm,Mill Road,60612,5550102", "Ash,Quay Lane,60699,5550103"]


def kept_ids(project, before, after, header="name,street,zip,phone", **source):
    """The names on the second day whose rows have an id of the first."""
    project.define({"a": {"optional": ["code"]} | source}, {"match_on": [["code"]]})
    project.feed("a", 1, *before, header=header)
    project.feed("a", 2, *after, header=header)
    project.run(1, 2)
    ids = project.ids(1, "golden_id")
    return sorted(row["name"] for row in project.table(2) if row["golden_id"] in ids)


@pytest.mark.parametrize(
    ("edited", "goes_on"),
    [
        ("Pine,Oak Ave,60630,5550101", True),
        ("Pine,,60630,5550101", True),
        ("Pine,Oak Ave,60631,5550101", False),
        ("Pine,Oak Ave,60630,5550101\nPine,Oak Av,60630,5550101", False),
    ],
    ids=["one field differs", "one is emptied", "two differ", "two rows would fit"],
)
def test_a_keyless_row_goes_on_through_one_edit(project, edited, goes_on):
    assert kept_ids(project, SITES, [*SITES[1:], edited]) == ["Ash", "Elm", *["Pine"] * goes_on]


def test_two_values_in_common_are_too_few(project):
    assert kept_ids(project, ["Pine,Oak Avenue,,5550101"], ["Pine,Oak Ave,,5550101"]) == []


def test_a_constant_is_no_value_in_common(project):
    assert kept_ids(project, ["Pine,Oak Avenue,,555"], ["Pine,Oak Ave,,555"], constants={"town": "Oslo"}) == []


def test_values_that_another_row_has_too_do_not_tell_a_row(project):
    neighbour = "Elm,Oak Avenue,60630,5550101"
    assert kept_ids(project, [SITES[0], neighbour], ["Fir,Oak Avenue,60630,5550101", neighbour]) == ["Elm"]


def test_two_old_rows_that_fit_one_new_one_both_end(project):
    before = ["Pine,Oak Avenue,60630,1", "Elm,Oak Avenue,60630,2"]
    assert kept_ids(project, before, ["Pine,Oak Avenue,60630,2"]) == []


def test_a_keyless_row_that_gains_a_key_is_the_same_row(project):
    header = "name,street,zip,phone,code"
    assert kept_ids(project, [f"{SITES[0]},"], [f"{SITES[0]},K1"], header) == ["Pine"]


def test_a_daily_price_is_left_out_although_its_values_recur(project):
    before = [f"{site},{price}" for price, site in enumerate(SITES)]
    after = [f"{site},{price}".replace("Avenue", "Ave") for price, site in enumerate(SITES, 1)]
    assert kept_ids(project, before, after, "name,street,zip,phone,price") == ["Ash", "Elm", "Pine"]


def test_twins_go_on_through_a_daily_stamp(project):
    before, after = ([f"{site},{day}" for site in [*[SITES[0]] * 6, *SITES[1:]]] for day in (1, 2))
    assert kept_ids(project, before, after, "name,street,zip,phone,exported") == ["Ash", "Elm", *["Pine"] * 6]


@pytest.mark.parametrize("first", [lambda n: n + 1, lambda n: "WY" if n == 0 else "NY"], ids=["row numbers", "chance"])
def test_a_file_of_wholly_new_rows_takes_no_id(project, first):
    before, after = ([f"{first(n)},school,open,{day}name{n},{day}street{n}" for n in range(9)] for day in "ab")
    assert kept_ids(project, before, after, "first,kind,status,name,street") == []


@pytest.fixture
def crm(project):
    def run(*days, header="k,updated,gone", **source):
        project.define(
            {"a": CHANGES | {"optional": ["n"]} | source},
            {"match_on": [["k"]]},
            fields={"updated": "integer", "n": "integer"},
        )
        for day, rows in enumerate([[*days[0], "stays,0" + "," * (header.count(",") - 1)], *days[1:]], 1):
            project.feed("a", day, *rows, header=header)
        project.run(len(days))
        return next((row for row in project.table(len(days)) if row["k"] == "K"), None)

    return run


@pytest.mark.parametrize("in_one_file", [False, True], ids=["a day each", "one file"])
@pytest.mark.parametrize(
    ("versions", "is_live"),
    [
        ("K,5, K,,true K,5,", False),
        ("K,5, K,,true K,,", False),
        ("K,5, K,,true K,6,", True),
        ("K,5, K,5,true K,5,", False),
        ("K,5, K,, K,,true K,5,", False),
        ("K,5, K,,true K,,true K,5,", False),
        ("K,5, K,4,true", True),
        ("K,,true K,,", False),
    ],
)
def test_only_a_later_version_brings_a_deleted_row_back(crm, versions, is_live, in_one_file):
    days = [versions.split()] if in_one_file else [[version] for version in versions.split()]
    assert bool(crm(*days)) == is_live


@pytest.mark.parametrize(("time", "is_live"), [("2026-02-01 09:00", False), ("2026-03-02 09:00", True)])
def test_a_deletion_that_no_version_gives_a_time_is_still_later_than_an_old_one(project, time, is_live):
    project.define({"a": CHANGES}, {"match_on": [["k"]]}, fields={"updated": "timestamp"})
    for day, row in enumerate(["stays,2026-03-01 09:00,", "K,,true", f"K,{time},"], 1):
        project.feed("a", day, row, header="k,updated,gone")
    assert project.run(3).golden_rows == 1 + is_live


def test_a_replay_does_not_undo_a_version_without_a_time(crm):
    assert crm(["K,5,,old"], ["K,,,new"], ["K,5,,old"], header="k,updated,gone,note")["note"] == "new"


def test_a_row_that_was_only_filtered_out_returns_with_a_version_of_the_same_time(crm):
    days = (["K,5,,open"], ["K,5,,shut"], ["K,5,,open"])
    assert crm(*days, header="k,updated,gone,note", filter={"note": {"not_in": ["shut"]}})


@pytest.mark.parametrize(("time", "is_rejected"), [("2026-03-11 23:59", False), ("2026-03-12 00:00", True)])
def test_a_time_over_a_day_after_its_snapshot_is_rejected_in_the_specs_zone(time, is_rejected):
    spec = {"timezone": "Asia/Tokyo", "fields": {"updated": "timestamp"}, "merge": {"match_on": [["k"]]}}
    rows = [{"k": n, "updated": time, "gone": False} for n in range(12)]
    result = merge(spec | {"sources": [{"name": "a"} | CHANGES]}, a=rows)
    assert result.rejects["reason"].tolist() == ["future"] * 12 * is_rejected
    assert result.golden["updated"].isna().all() == is_rejected


class TestAPartialFeed:
    HEADER = "k,updated,gone,city,note"

    @pytest.mark.parametrize("in_one_file", [False, True], ids=["a day each", "one file"])
    @pytest.mark.parametrize(
        ("versions", "expected"),
        [
            ("K,1,,Oslo,call K,2,,Bergen,", ("Bergen", "call")),
            ("K,1,,Oslo,call K,1,,Bergen,", ("Bergen", "call")),
            ("K,1,,Oslo,call K,3,,,write K,2,,Bergen,visit", ("Bergen", "write")),
            ("K,1,,Oslo,call K,,,Bergen, K,1,,Oslo,call", ("Bergen", "call")),
            ("K,1,,Oslo,call K,2,true,, K,3,,Bergen,", ("Bergen", None)),
            ("K,2,true,, K,3,,Bergen, K,1,,Oslo,call", ("Bergen", None)),
            ("K,1,,Oslo,call K,3,,Bergen, K,2,true,,", ("Bergen", None)),
        ],
    )
    def test_has_the_newest_word_on_each_cell(self, crm, versions, expected, in_one_file):
        days = [versions.split()] if in_one_file else [[version] for version in versions.split()]
        row = crm(*days, header=self.HEADER, partial=True)
        assert (row["city"], row["note"]) == expected

    def test_computes_on_the_whole_row_and_only_once(self, crm):
        compute = {"label": "concat_ws(' ', city, note)", "n": "n * 100"}
        days = (["K,1,,Oslo,call,2"], ["K,2,,,write,"], ["K,3,,Bergen,,"])
        row = crm(*days, header=f"{self.HEADER},n", partial=True, compute=compute)
        assert (row["label"], row["n"]) == ("Bergen write", 200)

    def test_lists_what_fails_on_the_whole_row(self, project, crm):
        days = (["K,1,,7,"], ["stays,2,,,", "K,2,,,x"])
        crm(*days, header=self.HEADER, partial=True, compute={"n": "concat(city, note)"})
        assert project.values(2, "file", "row", "field", "value", table="rejects") == [
            (f"a/{date(2)}.csv", 2, "n", "7x")
        ]

    def test_filters_the_whole_row_which_returns_whole(self, project, crm):
        days = (["K,1,,Oslo,open"], ["K,2,,Bergen,"], ["K,3,,,shut"], ["K,4,,Hamar,"], ["K,5,,,open"])
        assert crm(*days, header=self.HEADER, partial=True, filter="note = 'open' or k = 'stays'")["city"] == "Hamar"
        assert [project.run(day).golden_rows for day in (2, 3, 4)] == [2, 1, 1]

    def test_may_lack_any_column_but_its_id_and_keeps_its_keys(self, project):
        source = {"mode": "changes", "id": "k", "partial": True, "columns": {"phone": "Cell"}}
        project.define({"a": source, "b": {}}, {"match_on": [["email"]]}, fields={"email": {"split": ";"}})
        project.feed("a", 1, "1,ann@;home@,555", header="k,email,Cell")
        project.feed("b", 1, "home@,news", header="email,list")
        project.feed("a", 2, "1,Oslo", header="k,city")
        project.run(2)
        assert project.values(2, "email", "phone", "city", "list") == [("ann@", "555", "Oslo", "news")]

    def test_needs_a_feed_of_changes(self, project):
        with pytest.raises(SpecError, match="Add `mode: changes`"):
            project.define({"a": {"partial": True}}).run(1)


@pytest.mark.parametrize(
    ("days", "moves"),
    [
        (["1,sales@,,Cy", "1,cy@,,Cy", "1,cy@,,Cy 2,sales@,,Bob"], "email"),
        (["1,sales@,,Cy", "1,,,Cy 2,sales@,,Bob"], "email"),
        (["1,sales@,,Cy", "1,cy@,,Cy", "2,sales@,,Bob"], "email"),
        (["1,sales@,,Cy 2,bob@,,Bob", "2,sales@,,Bob"], "email"),
        (["1,cy@;sales@,,Cy", "1,cy@,,Cy 2,bob@;sales@,,Bob"], "email"),
        (["1,,555,Cy", "2,,555,Bob"], "phone"),
        (["1,ann@,,Ann", "8,ann@,,Anne"], None),
        (["1,ann@,555,Ann", "8,ann@,555,Anne"], None),
        (["1,,555,Ann", "8,,555,Ann"], None),
        (["1,ann@,,Ann", "1,new@,,Ann", "1,ann@,,Ann"], None),
        (["1,ann@,555,Ann", "1,ann@,777,Ann", "8,ann@,,Anne"], None),
        (["1,a@,555,Ann 2,b@,555,Bob", "1,a@,777,Ann 2,b@,555,Bob 3,c@,555,Cy"], None),
        (["1,cy@;sales@,,Cy", "1,sales@;cy@,,Cy 2,cy@,,Bob"], None),
    ],
)
def test_a_key_that_passes_between_ids(project, days, moves):
    fields = {"email": {"split": ";"}}
    project.define({"a": {"id": "k"}}, {"match_on": [["email"], ["phone"]]}, fields=fields)
    for day, rows in enumerate(days, 1):
        cells = (row.partition(",") for row in rows.split())
        project.feed("a", day, *(f"{k},{rest},Oslo" for k, _, rest in cells), header="k,email,phone,name,city")
    project.run(len(days))
    review = project.table(len(days), "review")
    assert [item["on"] for item in review if item["kind"] == "key_moved"] == [moves] * bool(moves)


def test_a_second_value_that_has_moved_leaves_its_stale_holders_behind(project):
    project.define({"a": {"id": "k"}, "b": {}}, {"match_on": [["email"]]}, fields={"email": {"split": ";"}})
    project.feed("a", 1, "1,cy@;sales@", header="k,email")
    project.feed("b", 1, "other@;sales@,news", header="email,list")
    project.feed("a", 2, "1,cy@", "2,sales@", header="k,email")
    manifest = project.run(2)
    assert project.values(2, "k", "list") == [("1", None), ("2", None), (None, "news")]
    assert "first_tier_key_unique" not in [check.name for check in manifest.failed_checks()]


def test_a_permanent_key_never_moves(project):
    project.define({"a": {"id": "von"}, "b": {}}, {"match_on": [["vin"]]}, fields={"vin": {"permanent": True}})
    project.feed("a", 1, "V1,O1,")
    project.feed("b", 1, "V1,,5")
    project.feed("a", 2, "V2,O1,", "V1,O2,")
    assert project.run(2).clusters.review_counts == {}
    assert project.values(2, "von", "price") == [("O1", None), ("O2", "5")]

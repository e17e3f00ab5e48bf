"""A decision stays with the rows that the steward saw, and `review` says when it cannot."""

import shutil

import pandas as pd
import pytest
import yaml

import merge_pipeline
from merge_pipeline_tests.helpers import DATA, ROOT, needs_data
from merge_pipeline_tests.project import Project, date
from merge_pipeline_tests.steward import at_the_console

OVERRIDES = "overrides.yaml"
CRM = "cid,email,name,consent"
MAIL = "email,name,town,born"
BY_EMAIL = {"match_on": [["email"]]}


@pytest.fixture
def people(project):
    sources = {"crm": {"id": "cid", "deleted_when": "name = 'gone'"}, "shop": {"id": "account"}, "mail": {}}
    return project.define(sources, BY_EMAIL, overrides=OVERRIDES, end_date="2026-03-09")


def kinds(project, day):
    return [kind for (kind,) in project.values(day, "kind", table="review")]


def consent_by_day(project, *answers):
    for day, answer in enumerate(answers, 1):
        project.feed("crm", day, f"1,ann@,Ann,{answer}", header=CRM)


def in_another_store(project, *days):
    other = Project(project.folder / "other")
    ignored = shutil.ignore_patterns("store", "other")
    shutil.copytree(project.folder, other.folder, dirs_exist_ok=True, ignore=ignored)
    other.run(*days)
    return other


class TestAValueThatIsSet:
    def test_stays_with_her_when_her_address_goes_to_a_new_contact(self, tmp_path):
        shutil.copytree(ROOT / "specs", specs := tmp_path / "specs", ignore=shutil.ignore_patterns("merge-store"))
        project = Project(tmp_path)
        project.spec_file = specs / "customers.yaml"
        project.run(2)
        with at_the_console(project.spec_file, project.store_location, "customers") as steward:
            steward.decide(entity=project.ids(2, "name")["Indigo Pine"], set={"consent": "no"})
        with (specs / "customers/crm/2026-03-03.csv").open("a") as file:
            file.write("C108,Indigo,Pine,indigo@example.org,,,,,,,yes,2026-03-01,,2026-03-02 18:10,false\n")
            file.write("C109,Jules,Fir,pine@example.com,,,,,,,yes,2026-03-02,,2026-03-02 18:20,false\n")
        project.run(3)
        assert {("Indigo Pine", False), ("Jules Fir", True)} <= set(project.values(3, "name", "may_email"))

    def test_is_written_so_that_a_person_can_read_it(self, people, steward):
        consent_by_day(people, "yes")
        people.run(1)
        steward.decide(entity=people.ids(1, "name")["Ann"], set={"consent": "no"})
        [entry] = yaml.safe_load((people.folder / OVERRIDES).read_text())
        about = {"where": {"source": "crm", "cid": "1"}, "seen": date(1), "was": {"consent": "yes"}}
        assert entry.items() >= ({"set": {"consent": "no"}} | about).items()

    @pytest.mark.parametrize("order", [(1, 2, 3, 4, 5), (5, 4, 3, 2, 1), (3, 5, 1, 4, 2)])
    def test_gives_way_to_news_for_good_in_any_order_of_runs(self, people, steward, order):
        consent_by_day(people, "no", "", "NO", "yes", "no")
        people.run(1, 5)
        steward.decide(day=date(1), entity=people.ids(1, "name")["Ann"], set={"consent": "asked"})
        for store in (in_another_store(people, *order), people):
            store.run(*order)
            assert [store.values(day, "consent")[0][0] for day in range(1, 6)] == ["asked"] * 3 + ["yes", "no"]
            assert [kinds(store, day) for day in range(1, 6)] == [[]] * 3 + [["lapsed"]] * 2
        assert steward.get("/decisions")["decisions"][0]["state"] == "lapsed"

    def test_gives_way_to_news_that_comes_late_and_leaves_no_other_trace(self, people, steward):
        consent_by_day(people, "no", "no", "no", "no")
        people.run(1)
        steward.decide(entity=people.ids(1, "name")["Ann"], set={"consent": "yes"})
        people.run(1, 2, 3, 4)
        people.feed("crm", 2, "1,ann@,Ann,maybe", header=CRM)
        people.run(2, 3)
        assert f"{date(4)}  out of date" in people.cli("status").stdout
        people.run(4)
        assert people.values(4, "consent") == [("no",)]

    def test_stays_lapsed_once_the_day_of_the_news_is_pruned(self, people, steward):
        consent_by_day(people, "no", "no", "maybe", "no", "no", "no", "no")
        people.run(1)
        steward.decide(entity=people.ids(1, "name")["Ann"], set={"consent": "yes"})
        people.run(1, 2, 3, 4, 5, 6)
        people.cli("prune", "--before", date(7), "--spare-hours", "0", "--yes")
        people.define({"crm": {"id": "cid"}, "shop": {}, "mail": {}}, BY_EMAIL, overrides=OVERRIDES).run(7, 4, 2)
        assert [people.values(day, "consent") for day in (2, 4, 7)] == [[("yes",)], [("no",)], [("no",)]]

    def test_comes_back_when_the_news_of_a_pruned_day_is_corrected(self, people, steward):
        consent_by_day(people, "yes", "maybe", "yes", "yes", "yes")
        people.run(1)
        steward.decide(entity=people.ids(1, "name")["Ann"], set={"consent": "no"})
        people.run(1, 2, 3, 4, 5)
        people.cli("prune", "--before", date(5), "--spare-hours", "0", "--yes")
        people.feed("crm", 2, "1,ann@,Ann,yes", header=CRM)
        people.run(5)
        assert people.values(5, "consent") == [("no",)]

    def test_is_not_lost_in_silence_when_its_sources_id_is_renamed(self, people, steward):
        consent_by_day(people, "yes", "yes")
        people.run(1)
        steward.decide(entity=people.ids(1, "name")["Ann"], set={"consent": "no"})
        people.run(1, 2)
        sources = {"crm": {"id": "contact", "columns": {"contact": "cid"}}, "shop": {"optional": ["cid"]}}
        people.define(sources, BY_EMAIL, overrides=OVERRIDES).run(2)
        assert kinds(people, 2) == ["lapsed"]

    def test_comes_back_when_the_rule_that_brought_news_is_taken_back(self, people, steward):
        consent_by_day(people, "yes", "yes", "yes")
        people.feed("mail", 1, "ann@,maybe", header="email,consent")
        people.run(1)
        steward.decide(entity=people.ids(1, "name")["Ann"], set={"consent": "no"})
        spec = people.spec_file.read_text()
        people.write("spec.yaml", spec.replace('"match_on"', '"default_rules": ["most_data"], "match_on"'))
        people.run(1, 2, 3)
        assert people.values(3, "consent") == [("maybe",)]
        people.write("spec.yaml", spec)
        people.run(3)
        assert people.values(3, "consent") == [("no",)]

    def test_gives_way_to_news_in_any_field_of_its_group(self, project, steward):
        address = {"fields": ["street", "city"], "rules": ["latest"]}
        project.define(
            {"crm": {"id": "cid"}}, BY_EMAIL | {"column_selection": {"address": address}}, overrides=OVERRIDES
        )
        project.feed("crm", 1, "1,ann@,Ann,Mill Lane,Olso", header="cid,email,name,street,city")
        project.feed("crm", 2, "1,ann@,Ann,Quay Street,Olso", header="cid,email,name,street,city")
        project.run(1)
        steward.decide(entity=project.ids(1, "name")["Ann"], set={"city": "Oslo", "name": "Anne"})
        project.run(2)
        assert project.values(2, "name", "city") == [("Anne", "Olso")]
        assert project.values(2, "kind", "on", table="review") == [("lapsed", "city")]

    def test_always_stands_and_each_change_that_it_hides_is_listed(self, people, steward):
        consent_by_day(people, "yes", "", "maybe", "maybe", "yes")
        people.run(1)
        steward.decide(entity=people.ids(1, "name")["Ann"], set={"consent": "no"}, always=True)
        assert "was" not in (people.folder / OVERRIDES).read_text()
        people.run(2, 3)
        steward.choose(*steward.items(), "Right as it is")
        people.run(4, 5)
        assert {people.values(day, "consent")[0] for day in (2, 3, 4, 5)} == {("no",)}
        assert [kinds(people, day) for day in (2, 3, 4, 5)] == [[], ["lapsed"], [], ["lapsed"]]

    def test_can_be_set_again_after_it_has_lapsed(self, people, steward):
        consent_by_day(people, "yes", "maybe", "maybe")
        people.run(1)
        steward.decide(entity=(ann := people.ids(1, "name")["Ann"]), set={"consent": "no"})
        people.run(2)
        steward.decide(entity=ann, set={"consent": "no"})
        assert steward.get("/review")["open"] == 0
        people.run(3)
        assert (people.values(3, "consent"), kinds(people, 3)) == ([("no",)], [])

    def test_does_not_let_an_older_one_back_in_when_it_lapses(self, people, steward):
        consent_by_day(people, "yes", "maybe")
        people.write(OVERRIDES, "- {set: {consent: old}, where: {email: ann@}, reason: by hand}\n")
        people.run(1)
        steward.decide(entity=people.ids(1, "name")["Ann"], set={"consent": "no"})
        people.run(2)
        assert people.values(2, "consent") == [("maybe",)]

    def test_outlives_the_row_that_names_it(self, people, steward):
        people.feed("crm", 1, "1,ann@,Ann,yes", header=CRM)
        people.feed("crm", 2, "1,ann@,gone,", "2,bob@,Bob,yes", header=CRM)
        people.feed("crm", 3, "8,ann@,Ann,yes", header=CRM)
        people.feed("crm", 4, "8,new@,Ann,yes", header=CRM)
        people.run(1)
        steward.decide(entity=people.ids(1, "name")["Ann"], set={"consent": "no"})
        people.run(4)
        assert people.values(4, "email", "consent") == [("bob@", "yes"), ("new@", "no")]
        assert kinds(people, 4) == ["lapsed"]  # since the new entry may be someone else

    def test_follows_its_entity_into_a_merge_once_that_row_is_gone(self, people, steward):
        people.feed("shop", 1, "S1,other@", header="account,email")
        people.feed("crm", 2, "1,ann@,Ann,yes", header=CRM)
        people.feed("mail", 2, "ann@,Ann,Oslo,1980", header=MAIL)
        people.run(2)
        steward.decide(entity=people.ids(2, "name")["Ann"], set={"consent": "no"})
        people.feed("crm", 3, "1,ann@,gone,", header=CRM)
        people.feed("shop", 4, "S1,ann@", header="account,email")
        people.run(5)
        assert people.values(5, "account", "consent") == [("S1", "no")]

    def test_stays_with_those_who_stay_when_the_row_that_names_it_is_taken_out(self, people, steward):
        people.feed("crm", 1, "7,ann@,Uwe,yes", header=CRM)
        people.feed("crm", 2, "7,uwe@,Uwe,yes", header=CRM)
        people.feed("mail", 1, "ann@,Ann,Oslo,1980", header=MAIL)
        people.run(1)
        steward.decide(entity=(entity := people.ids(1, "name")["Uwe"]), set={"town": "Bergen", "name": "Anne"})
        steward.decide(entity=entity, take_out=0)
        people.run(1, 2)
        assert (
            people.values(1, "name", "town") == people.values(2, "name", "town") == [("Anne", "Bergen"), ("Uwe", None)]
        )
        assert people.ids(1, "name")["Anne"] == entity

    def test_does_not_pass_to_the_next_holder_by_way_of_a_source_that_lags(self, people, steward):
        for day, rows in enumerate([["1,sales@,Cy,"], ["1,cy@,Cy,"], ["1,cy@,Cy,", "2,sales@,Bob,"]], 1):
            people.feed("crm", day, *rows, header=CRM)
            people.feed("shop", day, "S1,sales@", header="account,email")
        people.run(2)
        steward.decide(entity=people.ids(2, "account")["S1"], set={"consent": "no"})
        people.run(3)
        assert people.values(3, "name", "consent") == [("Bob", None), ("Cy", None), (None, "no")]

    def test_stays_with_a_permanent_key_when_an_order_is_given_another_car(self, project, steward):
        project.define({"a": {"id": "von"}, "b": {}}, fields={"vin": {"permanent": True}}, overrides=OVERRIDES)
        project.feed("a", 1, "V1,O1,5")
        project.feed("b", 1, "V1,,5")
        project.feed("a", 2, "V2,O1,5")
        project.run(1)
        steward.decide(entity=project.ids(1)["V1"], set={"price": "7"})
        project.run(2)
        assert project.values(2, "vin", "price") == [("V1", "7"), ("V2", "5")]

    def test_reaches_back_to_its_first_day_and_to_no_earlier_holder_of_its_key(self, people, steward):
        people.feed("mail", 1, "sales@,Cy,Cork,1970", "uwe@,Uwe,Kiel,1951", header=MAIL)
        for day in (2, 3):
            people.feed("mail", day, f"sales@,Bob,Bonn{day},1990", "uwe@,Uwe,Kiel,1951", header=MAIL)
        people.run(3)
        steward.decide(entity=people.ids(3, "name")["Bob"], set={"town": "set"}, **{"from": str(date(1))})
        other = in_another_store(people, 1, 2)
        assert [other.values(day, "town")[:: 3 - 2 * day][0] for day in (1, 2)] == [("Cork",), ("set",)]

    def test_by_hand_it_goes_by_values_and_can_have_a_was(self, people):
        people.write(OVERRIDES, "- {set: {consent: 'no'}, where: {email: ann@}, was: {consent: 'yes'}, reason: r}\n")
        for day, row in enumerate(["1,ann@,Ann,yes", "2,ann@,Bob,yes", "2,ann@,Bob,maybe", "2,ann@,Bob,yes"], 1):
            people.feed("crm", day, row, header=CRM)
        people.run(4, 2)
        assert [people.values(day, "name", "consent") for day in (2, 4)] == [[("Bob", "no")], [("Bob", "yes")]]


class TestRowsThatWereSeen:
    SITES = "name,street,zip,phone,exported,tag"

    def sites(self, project, day, first="Pine School,5 Oak Avenue,60630,5550101", *more):
        rows = [first, "Pine Preschool,5 Oak,60630,5550109", "Elm School,9 Mill Road,60612,5550102", *more]
        project.feed("a", day, *(f"{row},{day} Mar,{n}x" for n, row in enumerate(rows)), header=self.SITES)

    @pytest.fixture
    def linked(self, project, steward):
        merge = {"match_on": [["code"]], "column_selection": {"tag": ["collect"]}}
        project.define({"a": {"optional": ["code"]}}, merge, overrides=OVERRIDES)
        self.sites(project, 1)
        project.run(1)
        ids = project.ids(1, "name")
        steward.decide(entity=ids["Pine School"], same_as=ids["Pine Preschool"])
        return project

    def test_a_link_follows_an_edit_and_a_daily_stamp_and_reaches_no_row_with_the_old_values(self, linked):
        self.sites(linked, 2, "Pine School,5 Oak Ave,60630,5550101")
        self.sites(linked, 3, "Pine School,5 Oak Ave,60630,5550101")
        with (linked.folder / "a" / f"{date(3)}.csv").open("a") as file:
            file.write("Pine School,5 Oak Avenue,60630,5550101,1 Mar,0x\n")
        linked.run(3)
        for store in (linked, in_another_store(linked, 3)):
            assert store.values(3, "tag") == [(["0x", "1x"],), (["0x"],), (["2x"],)]
            assert kinds(store, 3) == []

    def test_a_link_lapses_when_its_row_changes_beyond_telling(self, linked, steward):
        self.sites(linked, 2, "Pine Academy,1 Hill Street,60630,5550101")
        manifest = linked.run(2)
        [item] = steward.items()
        assert (item["kind"], [row["values"]["tag"] for row in item["rows"]]) == ("lapsed", ["0x", "1x"])
        assert "Applied 0 overrides. 1 lapsed." in [check.message for check in manifest.all_checks()]
        steward.choose(item, "Same")
        linked.run(2, 3)
        assert (len(linked.table(3)), kinds(linked, 3)) == (2, [])

    def test_a_link_outlasts_an_edit_of_the_spec_that_changes_its_rows(self, linked):
        self.sites(linked, 2)
        linked.run(1, 2)
        spec = linked.spec_file.read_text().replace('"optional"', '"compute": {"zip": "zip || 0"}, "optional"')
        linked.write("spec.yaml", spec)
        assert [linked.run(day).golden_rows for day in (2, 1)] == [2, 2]

    def test_six_identical_rows_are_linked_together(self, project, steward):
        project.define({"a": {"optional": ["vin"], "header_row": 1}}, {"match_on": [["vin"]]}, overrides=OVERRIDES)
        project.feed("a", 1, *["Pine,Oak Avenue"] * 6, "Pine School,Oak Avenue", header="name,street")
        project.run(1)
        ids = project.ids(1, "name")
        steward.decide(entity=ids["Pine"], same_as=ids["Pine School"])
        assert project.run(1).golden_rows == 1

    def test_identical_rows_are_taken_out_together(self, project, steward):
        project.define("ab", overrides=OVERRIDES).feed("a", 1, "V1,O7,")
        project.feed("b", 1, "V1,,5", "V1,,5")
        project.run(1)
        steward.decide(entity=project.ids(1)["V1"], take_out=[1, 2])
        project.run(1)
        assert project.values(1, "von", "price") == [("O7", None), (None, "5")]

    def test_a_daily_price_does_not_count_against_a_row(self, project, steward):
        project.define(overrides=OVERRIDES, merge={"match_on": [["vin"]]})
        for day in (1, 2, 3):
            rows = (f"V{n},{day + n},{day * 7 + n},{day}{n}" for n in range(3))
            project.feed("a", day, *rows, header="vin,price,views,bids")
        project.run(1)
        steward.decide(entity=project.ids(1)["V0"], same_as=project.ids(1)["V1"])
        assert (project.run(3).golden_rows, kinds(project, 3)) == (2, [])

    def test_the_real_owner_of_a_number_joins_her_entity_and_the_stranger_keeps_his_id(self, people, steward):
        people.feed("crm", 1, "1,ann@,Ann,yes", header=CRM)
        people.feed("mail", 1, "ann@,Uwe,Kiel,1951", header=MAIL)
        people.feed("mail", 2, "uwe@,Uwe,Kiel,1951", "ann@,Ann,Oslo,1980", header=MAIL)
        people.run(1)
        steward.decide(entity=people.ids(1, "name")["Ann"], take_out=1)
        people.run(1, 2)
        assert people.values(2, "name", "cid", "town") == [("Ann", "1", "Oslo"), ("Uwe", None, "Kiel")]
        assert people.ids(2, "name") == people.ids(1, "name")
        assert kinds(people, 2) == ["lapsed"]

    def test_a_corrected_file_of_the_same_day_does_not_take_out_the_real_owner(self, people, steward):
        people.feed("crm", 1, "1,ann@,Ann,yes", header=CRM)
        people.feed("mail", 1, "ann@,Uwe,Kiel,1951", header=MAIL)
        people.run(1)
        steward.decide(entity=people.ids(1, "name")["Ann"], take_out=1)
        people.feed("mail", 1, "ann@,Uwe,Kiel,1952", header=MAIL)
        assert people.run(1).golden_rows == 2
        people.feed("mail", 1, "ann@,Ann,Oslo,1980", header=MAIL)
        assert people.run(1).golden_rows == in_another_store(people, 1).run(1).golden_rows == 1

    def test_a_row_that_was_taken_out_joins_its_own_entity_once_its_key_is_corrected(self, people, steward):
        people.feed("crm", 1, "1,ann@,Ann,yes", "2,uwe@,Uwe,yes", header=CRM)
        people.feed("shop", 1, "S1,ann@", header="account,email")
        people.feed("shop", 2, "S1,uwe@", header="account,email")
        people.run(1)
        steward.decide(entity=people.ids(1, "name")["Ann"], take_out=1)
        people.run(1, 2)
        assert len(people.table(1)) == 3
        assert people.values(2, "name", "account") == [("Ann", None), ("Uwe", "S1")]

    @pytest.mark.parametrize("source", ["shop", "mail"])
    def test_a_link_to_her_old_address_does_not_join_its_next_holder_to_her(self, people, steward, source):
        for day, rows in enumerate([["1,sales@,Cy,"], ["1,cy@,Cy,"], ["1,cy@,Cy,", "2,sales@,Bob,"]], 1):
            people.feed("crm", day, *rows, header=CRM)
            people.feed(source, day, "S1,sales@", header="account,email")
        people.run(2)
        steward.decide(entity=people.ids(2, "name")["Cy"], same_as=people.ids(2, "account")["S1"])
        people.run(3)
        accounts = ["S1", None] if source == "mail" else [None, "S1"]
        assert people.values(3, "name", "account") == list(zip(["Bob", "Cy"], accounts, strict=True))
        assert ("lapsed" in kinds(people, 3)) == (source == "mail")

    @pytest.mark.parametrize("action", ["same_as", "different_from"])
    def test_a_decision_lapses_if_its_row_is_deleted_and_the_rest_go_against_it(self, people, steward, action):
        people.feed("crm", 1, "1,ann@,Ann,", "2,bob@,Bob,", header=CRM)
        people.feed("shop", 1, "S1,ann@", header="account,email")
        people.feed("crm", 2, "1,,gone,", "2,bob@,Bob,", header=CRM)
        people.feed("shop", 2, "S1,ann@" if action == "same_as" else "S1,bob@", header="account,email")
        people.run(1)
        steward.decide(entity=people.ids(1, "name")["Ann"], **{action: people.ids(1, "name")["Bob"]})
        people.run(2)
        assert "lapsed" in kinds(people, 2)

    def test_a_link_does_not_take_in_a_new_contact_who_has_the_linked_rows_key(self, people, steward):
        people.feed("crm", 1, "1,ann@,Ann,yes", header=CRM)
        people.feed("mail", 1, "sales@,Ann,Oslo,1980", header=MAIL)
        people.feed("shop", 2, "S1,sales@", header="account,email")
        people.feed("crm", 3, "1,ann@,Ann,yes", "2,sales@,Bob,no", header=CRM)
        people.run(1)
        steward.decide(entity=people.ids(1, "email")["ann@"], same_as=people.ids(1, "email")["sales@"])
        assert [people.run(day).golden_rows for day in (2, 4)] == [1, 2]
        assert (kinds(people, 4), people.ids(4, "name")["Ann"]) == (["lapsed"], people.ids(2, "name")["Ann"])

    def test_a_keyless_row_that_returns_after_a_gap_is_listed(self, project, steward):
        project.define({"a": {"optional": ["code"], "header_row": 1}}, {"match_on": [["code"]]}, overrides=OVERRIDES)
        for day, rows in enumerate([["Ann,Oslo,yes", "Bob,Bonn,no"], ["Bob,Bonn,no"], ["Ann,Oslo,yes"]], 1):
            project.feed("a", day, *rows, header="name,town,consent")
        project.run(1)
        steward.decide(entity=project.ids(1, "name")["Ann"], set={"consent": "no"})
        project.run(2, 3)
        assert [kinds(project, day) for day in (2, 3)] == [[], ["lapsed"]]

    def test_frames_go_by_the_values_that_were_seen(self, people, steward):
        people.feed("mail", 1, "ann@,Ann,Oslo,1980", header=MAIL)
        people.run(1)
        steward.decide(entity=people.ids(1, "name")["Ann"], set={"born": "1981"})
        for row, born in [("ann@,Ann,Bergen,1980", "1981"), ("ann@,Uwe,Kiel,1951", "1951")]:
            frame = pd.DataFrame([row.split(",")], columns=MAIL.split(","))
            assert merge_pipeline.merge(people.spec_file, {"mail": frame}, date(2)).golden["born"].tolist() == [born]

    @needs_data
    def test_links_among_chicagos_sites_outlast_edits_and_a_new_export_date(self, project, steward):
        sites = pd.read_csv(DATA / "linkage" / "chicago" / "rows.csv.gz", dtype=str)[
            ["name", "address", "zip", "phone"]
        ]
        sites = sites[~sites["name"].str.lower().duplicated(keep=False)].dropna().reset_index(drop=True)
        project.define({"a": {"optional": ["code"]}}, {"match_on": [["code"]]}, overrides=OVERRIDES)
        project.write(f"a/{date(1)}.csv", sites.assign(exported="1 Mar").to_csv(index=False))
        sites.loc[:9, "address"] += " Rear"
        later = sites.assign(exported="2 Mar").sample(frac=1, random_state=0)
        project.write(f"a/{date(2)}.csv", later.to_csv(index=False))
        project.run(1)
        ids = project.ids(1, "name")
        for one, other in zip(sites["name"][:10], sites["name"][10:], strict=False):
            steward.decide(entity=ids[one], same_as=ids[other])
        assert project.run(2).golden_rows == len(sites) - 10
        assert project.ids(2, "golden_id").keys() < set(ids.values())


class TestQuestionsThatWereAnswered:
    def test_different_stands_when_a_row_joins_one_side(self, project, steward):
        project.define("ab", overrides=OVERRIDES).feed("a", 1, "V1,O7,", "V2,O7,")
        project.feed("b", 2, "V1,O7,5")
        project.run(1)
        steward.choose(*steward.items(), "Different")
        project.run(2)
        assert kinds(project, 2) == []
        assert "keeps those rows apart" in steward.decide(
            409, entity=project.ids(2)["V1"], same_as=project.ids(2)["V2"]
        )

    def test_a_third_entity_is_a_new_question_but_not_about_the_two(self, project, steward):
        project.define(overrides=OVERRIDES).feed("a", 1, "V1,O7,", "V2,O7,")
        project.feed("a", 2, "V1,O7,", "V2,O7,", "V3,O7,")
        project.run(1)
        steward.choose(*steward.items(), "Different")
        project.run(2)
        [item] = steward.items()
        assert [label for label in item["choices"].values() if "same" in label] == [
            "Just a row 1 and a row 3 are the same",
            "Just a row 2 and a row 3 are the same",
        ]

    @pytest.mark.parametrize("choice", ["Same", "Different"])
    def test_a_moved_key_is_settled(self, project, steward, choice):
        project.define(overrides=OVERRIDES).feed("a", 1, "V1,S7,")
        project.feed("a", 2, "V2,S7,")
        project.run(2)
        steward.choose(*steward.items(kind="key_moved"), choice)
        project.run(3)
        assert kinds(project, 3) == []

    @pytest.mark.parametrize("choice", ["different", "dismiss"])
    def test_an_answer_holds_under_another_kind(self, project, steward, choice):
        project.define("ab", overrides=OVERRIDES).feed("a", 1, "V1,O7,")
        project.feed("b", 1, "V2,O7,")
        project.run(1)
        [item] = steward.items(kind="conflict")
        decision = steward.decide(item=item["item"], choice=choice)
        tiers = [{"fields": ["vin"], "decisive": False}, {"fields": ["von"], "unless": "a.vin <> b.vin"}]
        assert project.define("ab", {"match_on": tiers}, overrides=OVERRIDES).run(1).clusters.review_counts == {}
        steward.undo(decision)
        assert project.run(1).clusters.review_counts == {"vetoed": 1}

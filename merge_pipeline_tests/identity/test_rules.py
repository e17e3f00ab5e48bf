"""One story for each branch of the rules for ids, in the order of model.py.

A day is a mapping of sources to their rows. `crm` and `shop` have ids, and `mail` and `ads` have none. A row is written
as `id email phone`, or without the id, with `-` for an empty cell and a closing `!` for a deletion. What is expected
is a letter for each golden id, beside the rows that have it.
"""

import json

import pytest

from merge_pipeline import resolve_id
from merge_pipeline_tests.project import date

WITH_IDS = ("crm", "shop")


class Story:
    def __init__(self, project):
        self.project, self.letters, self.day, self.overrides = project, {}, 0, []
        self.of("crm", "shop", "mail", "ads")

    def of(self, *sources, permanent=False, decisive=True, **settings):
        listed = {name: {"deleted_when": "gone"} | settings.get(name, {}) for name in sources}
        for name in set(listed) & set(WITH_IDS):
            listed[name]["id"] = f"{name}_id"
        merge = {"match_on": [{"fields": ["email"], "decisive": decisive}, ["phone"]]}
        self.project.define(listed, merge, fields={"email": {"permanent": permanent}}, overrides="overrides.yaml")
        self.project.write("overrides.yaml", json.dumps(self.overrides))
        return self

    def send(self, day, **files):
        for source, rows in files.items():
            header = [f"{source}_id"] * (source in WITH_IDS) + ["email", "phone"]
            cells = [[*row.strip("! ").split(), "-"][: len(header)] for row in rows.split(", ")]
            lines = [
                ",".join([*row, str(written.endswith("!"))])
                for row, written in zip(cells, rows.split(", "), strict=True)
            ]
            self.project.feed(
                source, day, *(line.replace("-", "") for line in lines), header=",".join([*header, "gone"])
            )

    def then(self, **files):
        """The next day, and what it comes to."""
        self.day += 1
        self.send(self.day, **files)
        return self.run(self.day)

    def steward(self, **override):
        self.overrides.append(override | {"reason": "I asked", "from": str(date(self.day + 1))})
        self.project.write("overrides.yaml", json.dumps(self.overrides))

    def run(self, day):
        self.project.run(day)
        entities = {}
        for member in self.project.table(day, "clusters"):
            letter = self.letters.setdefault(member["golden_id"], chr(ord("A") + len(self.letters)))
            entities.setdefault(letter, []).append(member["source"] + (member["source_id"] or ""))
        return {letter: " ".join(rows) for letter, rows in entities.items()}

    def resolve(self, letter):
        [golden_id] = [golden_id for golden_id, known in self.letters.items() if known == letter]
        return self.letters.get(resolve_id(self.project.spec_file, golden_id, store=self.project.store_location))


@pytest.fixture
def story(project):
    return Story(project)


class TestWhichRowsCount:
    def test_a_row_that_only_followed_a_moved_key_does_not(self, story):
        story.then(crm="1 sales", mail="sales")
        assert story.then(crm="1 cy", mail="sales") == {"A": "crm1", "B": "mail"}
        assert story.then(crm="1 cy, 2 sales", mail="sales") == {"A": "crm1", "C": "crm2 mail"}
        assert story.resolve("B") is None

    def test_nor_does_one_with_an_id_that_no_longer_leads(self, story):
        story.then(crm="1 sales", shop="1 sales")
        assert story.then(crm="1 cy", shop="1 sales") == {"A": "crm1", "B": "shop1"}
        assert story.then(crm="1 cy, 2 sales", shop="1 sales") == {"A": "crm1", "C": "crm2 shop1"}

    def test_a_lead_with_an_id_does_even_when_its_source_is_the_last_to_hear(self, story):
        story.then(crm="1 sales", shop="1 sales")
        assert story.then(crm="1 sales", shop="1 cy, 2 sales") == {"A": "crm1 shop2", "B": "shop1"}
        assert story.then(crm="1 cy", shop="1 cy, 2 sales") == {"A": "crm1 shop1", "C": "shop2"}

    def test_and_when_an_older_row_of_its_own_source_joins_it(self, story):
        story.then(crm="2 new, 1 ann", shop="1 ann, 2 new")
        assert story.then(shop="1 other, 2 new") == {"A": "crm2 shop2", "B": "crm1", "C": "shop1"}
        assert story.then(crm="2 ann, 1 ann", shop="1 other, 2 ann") == {"A": "crm2 crm1 shop2", "C": "shop1"}
        assert story.resolve("B") == "A"

    def test_a_row_that_was_last_seen_before_the_move_does(self, story):
        story.then(crm="1 sales", mail="sales")
        story.then(crm="1 cy", mail="sales")
        assert story.then(crm="1 cy, 2 sales") == {"A": "crm1", "C": "crm2", "B": "mail"}

    def test_a_row_that_is_taken_out_does_not(self, story):
        story.then(crm="1 ann", mail="ann")
        story.steward(take_out={"source": "crm", "crm_id": "1"})
        assert story.then() == {"B": "crm1", "A": "mail"}

    def test_nor_does_one_that_is_taken_out_and_linked_elsewhere(self, story):
        assert story.then(crm="1 ann, 2 bob", mail="ann") == {"A": "crm1 mail", "B": "crm2"}
        story.steward(take_out={"source": "crm", "crm_id": "1"})
        story.steward(link=[{"crm_id": "1"}, {"crm_id": "2"}])
        assert story.then() == {"B": "crm1 crm2", "A": "mail"}

    def test_rows_that_are_taken_out_do_if_they_are_the_whole_entity(self, story):
        story.of("crm", "mail", permanent=True).then(crm="1 ann")
        story.steward(separate={"crm_id": "1"})
        assert story.then(crm="1 ann", mail="bob") == {"A": "crm1", "B": "mail"}

    def test_the_key_of_a_row_that_was_taken_out_leads_nowhere(self, story):
        story.steward(take_out={"source": "crm", "crm_id": "1"})
        assert story.then(crm="1 ann") == {"A": "crm1"}
        assert story.then(crm="1 ann !", mail="ann") == {"B": "mail"}

    @pytest.mark.parametrize("days_between", [0, 2])
    def test_an_entity_keeps_its_id_when_a_key_moves_from_a_row_that_was_taken_out(self, story, days_between):
        story.then(crm="7 pine", mail="pine")
        story.steward(take_out={"source": "crm", "crm_id": "7"})
        assert story.then() == {"B": "crm7", "A": "mail"}
        for _ in range(days_between):
            story.then(crm="7 elm", mail="pine")
        assert story.then(crm="7 elm, 8 pine", mail="pine") == {"B": "crm7", "A": "crm8 mail"}

    def test_but_only_through_that_one_move(self, story):
        story.of("mail", "crm").steward(take_out={"source": "crm", "crm_id": "7"})
        story.then(crm="7 pine", mail="pine")
        story.then(crm="7 elm, 8 pine", mail="pine")
        assert story.then(crm="7 elm, 8 oak", mail="pine") == {"A": "mail", "B": "crm7", "C": "crm8"}
        assert story.then(crm="7 elm, 8 oak, 9 pine", mail="pine") == {"D": "mail crm9", "B": "crm7", "C": "crm8"}

    def test_and_only_in_the_meaning_that_the_row_had(self, story):
        story.then(crm="1 sales", shop="1 sales", mail="sales")
        assert story.then(crm="1 cy", shop="1 sales", mail="sales") == {"A": "crm1", "B": "shop1 mail"}
        story.steward(take_out={"source": "shop", "shop_id": "1"})
        assert story.then(crm="1 cy, 2 sales", shop="1 sales") == {"A": "crm1", "C": "crm2", "D": "shop1", "B": "mail"}
        assert story.then(mail="sales")["C"] == "crm2 mail"

    def test_rows_that_were_taken_out_before_count_for_their_own_entity(self, story):
        story.steward(take_out={"source": "shop", "email": "ann"})
        assert story.then(crm="1 ann", shop="1 ann, 2 ann") == {"A": "crm1", "B": "shop1 shop2"}
        assert story.then(shop="1 ann !, 2 ann") == {"A": "crm1", "B": "shop2"}


class TestWithTheLead:
    def test_a_lead_with_an_id_takes_the_id_to_its_new_key(self, story):
        story.then(crm="1 ann", mail="ann")
        assert story.then(crm="1 new", mail="ann") == {"A": "crm1", "B": "mail"}

    def test_or_to_none(self, story):
        story.then(crm="1 ann", mail="ann")
        assert story.then(crm="1 - 555", mail="ann") == {"A": "crm1", "B": "mail"}

    def test_not_if_it_had_no_first_tier_key(self, story):
        story.then(crm="1 - 555", mail="ann 555")
        assert story.then(crm="1 bob 777", mail="ann 555") == {"B": "crm1", "A": "mail"}

    def test_not_if_the_key_is_permanent(self, story):
        story.of("crm", "mail", permanent=True).then(crm="1 v1", mail="v1")
        assert story.then(crm="1 v2", mail="v1") == {"B": "crm1", "A": "mail"}

    def test_not_if_it_leaves_behind_a_row_that_was_there_first(self, story):
        story.then(mail="pine")
        story.then(crm="7 pine", mail="pine")
        assert story.then(crm="7 elm", mail="pine") == {"B": "crm7", "A": "mail"}

    def test_unless_that_row_is_no_longer_sent(self, story):
        story.then(mail="ann")
        story.then(crm="1 ann", mail="ann")
        assert story.then(crm="1 new", mail="other") == {"A": "crm1", "B": "mail", "C": "mail"}

    def test_or_that_row_came_with_a_key_that_moved(self, story):
        story.then(crm="1 sales", mail="sales")
        assert story.then(crm="1 cy, 2 sales", mail="sales") == {"A": "crm1", "B": "crm2 mail"}
        assert story.then(crm="1 cy, 2 bob", mail="sales") == {"A": "crm1", "B": "crm2", "C": "mail"}

    @pytest.mark.parametrize("first_entry", ["1 ann !, ", ""], ids=["deleted", "vanished"])
    def test_or_the_lead_was_only_entered_again(self, story, first_entry):
        story.then(crm="1 ann", mail="ann")
        story.then(crm=f"{first_entry}8 ann", mail="ann")
        assert story.then(crm="8 new", mail="ann")["A"] == "crm8"

    def test_not_if_it_enters_an_entity_that_has_its_own_lead(self, story):
        story.then(crm="1 red", mail="red, blue")
        assert story.then(crm="1 blue", mail="red, blue") == {"B": "crm1 mail", "A": "mail"}

    def test_unless_it_leaves_nothing_behind_that_is_still_sent(self, story):
        story.then(crm="1 ann", mail="ann, new")
        assert story.then(crm="1 new", mail="new") == {"A": "crm1 mail", "C": "mail"}

    def test_or_that_entity_was_split_from_its_own(self, story):
        story.then(crm="1 ann", shop="1 ann", mail="ann")
        assert story.then(shop="1 new") == {"A": "crm1 mail", "B": "shop1"}
        story.then()
        assert story.then(crm="1 new") == {"A": "crm1 shop1", "C": "mail"}

    def test_even_by_a_row_that_was_away_when_it_changed(self, story):
        story.of("crm", "shop", "mail", shop={"forget_after": 0}).then(crm="1 ann", shop="1 ann", mail="ann")
        story.then()
        assert story.then(shop="1 new") == {"A": "crm1 mail", "B": "shop1"}
        assert story.then(crm="1 new", shop="1 new") == {"A": "crm1 shop1", "C": "mail"}

    def test_the_lead_is_of_the_first_source_that_still_sends_a_row(self, story):
        story.then(crm="1 ann", shop="1 ann", mail="ann")
        assert story.then(crm="2 other", shop="1 new", mail="ann") == {"B": "crm2", "C": "crm1 mail", "A": "shop1"}

    def test_and_is_that_sources_oldest(self, story):
        story.then(crm="1 sales")
        assert story.then(crm="2 sales, 1 sales") == {"A": "crm2 crm1"}
        assert story.then(crm="2 sales, 1 cy") == {"B": "crm2", "A": "crm1"}

    def test_a_lead_that_was_deleted_takes_the_id_when_it_returns(self, story):
        story.then(crm="1 ann", mail="ann")
        story.then(crm="1 ann !", mail="ann")
        assert story.then(crm="1 new", mail="ann") == {"A": "crm1", "B": "mail"}


class TestWithTheKey:
    def test_of_keys_that_a_steward_linked_it_is_the_oldest(self, story):
        story.of("mail", "ads").then(ads="old")
        story.steward(link=[{"email": "old"}, {"email": "new"}], until=str(date(2)))
        assert story.then(mail="new") == {"A": "mail ads"}
        assert story.then() == {"B": "mail", "A": "ads"}

    def test_the_part_with_the_key_goes_before_the_oldest_row(self, story):
        story.of("ads", "mail").then(ads="- 555")
        story.then(ads="- 555", mail="v1 555")
        assert story.then(ads="v2 555", mail="v1 555") == {"B": "ads", "A": "mail"}

    def test_of_two_parts_with_the_key_the_one_with_the_oldest_row(self, story):
        story.then(mail="ann")
        story.then(crm="1 ann", mail="ann")
        story.steward(keep_apart=[{"crm_id": "1"}, {"source": "mail", "email": "ann"}])
        assert story.then() == {"B": "crm1", "A": "mail"}

    def test_a_new_row_can_bring_the_key_to_a_part(self, story):
        story.then(crm="1 - 555", shop="1 - 555", mail="ann 555")
        assert story.then(crm="1 - 777", mail="ann 555 !", ads="ann 555") == {"B": "crm1", "A": "shop1 ads"}

    def test_or_to_a_cluster_that_has_none_of_its_rows(self, story):
        story.of("ads", "mail", "crm").then(ads="- 555", mail="v1 555")
        assert story.then(mail="v1 555 !") == {"A": "ads"}
        story.then()
        assert story.then(crm="1 v1 777") == {"B": "ads", "A": "crm1"}

    def test_which_does_not_outrank_a_row_with_an_id(self, story):
        story.then(crm="1 - 555", mail="ann 555")
        story.then(mail="ann 555 !")
        assert story.then(ads="ann 777") == {"A": "crm1", "B": "ads"}

    def test_a_permanent_key_does_even_when_all_the_rows_go_one_way(self, story):
        story.of("crm", permanent=True).then(crm="1 v1, 2 v2")
        assert story.then(crm="1 v2, 2 v1") == {"B": "crm1", "A": "crm2"}

    def test_a_permanent_key_that_nobody_takes_up_was_a_typo(self, story):
        story.of("crm", permanent=True).then(crm="1 v12")
        assert story.then(crm="1 v21") == {"A": "crm1"}

    def test_an_entity_that_is_gone_returns_with_its_key(self, story):
        story.then(crm="1 ann, 2 bob")
        story.then(crm="1 ann !, 2 bob")
        assert story.then(mail="ann") == {"B": "crm2", "A": "mail"}

    def test_but_not_on_a_row_that_was_known_under_another(self, story):
        story.then(crm="1 ann", shop="1 bob")
        story.then(crm="1 ann !")
        assert story.then(shop="1 ann") == {"B": "shop1"}

    def test_nor_once_the_key_has_moved(self, story):
        story.of("crm", "mail", mail={"forget_after": 0}).then(crm="1 sales", mail="sales")
        assert story.then(crm="1 cy", mail="sales") == {"A": "crm1", "B": "mail"}
        story.then()
        assert story.then(crm="1 cy, 2 sales") == {"A": "crm1", "C": "crm2"}

    def test_a_lost_key_is_given_up_once_another_entity_has_it(self, story):
        story.then(ads="- 555")
        story.then(mail="v1")
        story.steward(link=[{"phone": "555"}, {"email": "v1"}], until=str(date(3)))
        assert story.then() == {"A": "mail ads"}
        assert story.then() == story.then(ads="v2 555") == {"B": "mail", "A": "ads"}

    def test_a_row_whose_permanent_key_and_most_other_values_change_is_about_another_entity(self, project):
        project.define({"a": {"id": "von"}, "b": {}}, {"match_on": [["vin"]]}, fields={"vin": {"permanent": True}})
        project.feed("a", 1, "V1,O1,red,Mesa", "V22,O2,red,Brio", header="vin,von,color,model")
        project.feed("a", 2, "V3,O1,blue,Alto", "V2,O2,blue,Brio", header="vin,von,color,model")
        project.feed("b", 4, "V1,,")
        project.run(1, 4)
        assert (project.ids(4)["V1"], project.ids(4)["V2"]) == (project.ids(1)["V1"], project.ids(1)["V22"])


class TestWithTheOldestRow:
    def test_where_no_part_has_a_first_tier_key(self, story):
        story.then(shop="1 - 555")
        story.then(crm="1 - 555")
        assert story.then(shop="1 - 777") == {"B": "crm1", "A": "shop1"}

    def test_a_row_with_only_a_lower_key_does_not_take_the_id_to_another_key(self, story):
        story.then(ads="- 555", mail="v1 555")
        story.then(mail="v1 555 !")
        assert story.then(ads="v2 555") == {"B": "ads"}

    def test_unless_it_has_an_id(self, story):
        story.then(crm="1 - 555", mail="ann 555")
        story.then(mail="ann 555 !")
        assert story.then(crm="1 new 555") == {"A": "crm1"}

    def test_which_says_nothing_of_a_permanent_key(self, story):
        story.of("crm", "mail", permanent=True).then(crm="1 - 555", mail="v1 555")
        story.then(mail="v1 555 !")
        assert story.then(crm="1 v2 555") == {"B": "crm1"}

    def test_or_the_first_tier_is_not_decisive(self, story):
        story.of("mail", "ads", decisive=False).then(ads="- 555", mail="ann 555")
        story.then(mail="ann 555 !")
        assert story.then(ads="new 555") == {"A": "ads"}


class TestWithALowerKey:
    def test_an_entity_whose_rows_are_gone_is_known_by_it(self, story):
        story.then(ads="- 555")
        assert story.then(ads="- 555 !", mail="- 555") == {"A": "mail"}

    def test_but_not_if_several_clusters_have_it(self, story):
        story.then(ads="- 555")
        assert story.then(ads="- 555 !", mail="ann 555, bob 555") == {"B": "mail", "C": "mail"}

    def test_nor_if_it_had_a_first_tier_key(self, story):
        story.then(ads="ann 555")
        assert story.then(ads="ann 555 !", mail="- 555") == {"B": "mail"}

    def test_only_its_best_key_counts(self, project):
        project.define({"a": {"forget_after": 0}, "b": {}}, {"match_on": [["vin"], ["von"], ["price"]]})
        project.feed("a", 1, ",O1,5")
        project.feed("b", 2, ",O1,6", ",O2,5")
        project.run(1, 2)
        assert project.ids(2, "von")["O1"] == project.ids(1, "von")["O1"]


class TestMerges:
    def test_an_id_that_returns_takes_part_in_the_merge(self, story):
        story.then(crm="1 ann, 2 stays")
        assert story.then(crm="1 ann !, 2 stays", mail="new") == {"B": "crm2", "C": "mail"}
        assert story.then(crm="1 new, 2 stays") == {"A": "crm1 mail", "B": "crm2"}

    def test_one_whose_row_has_been_elsewhere_since_does_not(self, story):
        story.then(shop="1 sales")
        assert story.then(crm="1 cy, 2 sales", mail="x") == {"B": "crm1", "A": "crm2 shop1", "C": "mail"}
        story.then(crm="1 cy, 2 bob", shop="1 sales")
        assert story.then(crm="1 cy, 2 bob, 3 sales", shop="1 sales")["E"] == "crm3 shop1"
        assert story.then(shop="1 cy")["B"] == "crm1 shop1"

    def test_a_merged_id_does_not_return_by_its_key_alone(self, story):
        story.of("crm", "mail", crm={"forget_after": 0}).then(crm="1 ann, 2 bob", mail="x")
        assert story.then(crm="1 ann, 2 ann") == {"A": "crm1 crm2", "C": "mail"}
        story.then()
        assert story.then(mail="x, bob") == {"C": "mail", "D": "mail"}

    def test_the_id_with_the_oldest_row_survives_even_if_that_row_has_left(self, story):
        story.then(crm="1 ann")
        story.then(shop="1 other")
        story.then(mail="ann")
        assert story.then(crm="1 ann !", shop="1 ann") == {"A": "shop1 mail"}
        assert story.resolve("B") == "A"

    def test_an_id_that_was_made_for_a_split_is_no_older_than_the_split(self, story):
        assert story.then(crm="1 ann", shop="1 ann") == {"A": "crm1 shop1"}
        story.then(mail="new")
        assert story.then(shop="1 other") == {"A": "crm1", "C": "shop1", "B": "mail"}
        assert story.then(shop="1 new") == {"A": "crm1", "B": "shop1 mail"}

    def test_nor_is_one_that_has_an_old_row_only_because_a_key_moved(self, story):
        story.then(crm="1 sales", mail="sales")
        story.then(shop="1 other")
        assert story.then(crm="1 cy, 2 sales", mail="sales") == {"A": "crm1", "C": "crm2 mail", "B": "shop1"}
        assert story.then(shop="1 sales") == {"A": "crm1", "B": "crm2 shop1 mail"}

    def test_each_part_has_its_old_id_again(self, story):
        story.then(shop="1 ann")
        assert story.then(crm="1 bob") == {"B": "crm1", "A": "shop1"}
        assert story.then(shop="1 bob") == {"A": "crm1 shop1"}
        assert story.then(shop="1 ann") == {"B": "crm1", "A": "shop1"}

    def test_whichever_part_a_later_row_goes_with(self, story):
        story.then(shop="1 ann")
        story.then(crm="1 bob")
        story.then(shop="1 bob")
        story.then(mail="bob")
        assert story.then(shop="1 ann") == {"B": "crm1 mail", "A": "shop1"}

    def test_even_if_a_new_row_brings_the_other_part_the_key(self, story):
        story.then(ads="- 555")
        story.then(mail="v1")
        story.steward(link=[{"phone": "555"}, {"email": "v1"}], until=str(date(3)))
        story.then()
        assert story.then(crm="1 v1") == {"B": "crm1 mail", "A": "ads"}

    def test_a_part_that_has_rows_of_both_can_keep_the_id(self, story):
        story.then(crm="1 ann", shop="1 other", mail="ann")
        assert story.then(shop="1 ann") == {"A": "crm1 shop1 mail"}
        assert story.then(crm="1 new", shop="1 new") == {"A": "crm1 shop1", "C": "mail"}

    def test_but_not_a_part_that_only_a_lower_key_ties_to_it(self, story):
        story.of("ads", "mail").then(ads="- 555", mail="v1")
        assert story.then(mail="v1 555") == {"A": "ads mail"}
        assert story.then(ads="v2 555") == {"C": "ads", "A": "mail"}

    def test_but_a_permanent_key_keeps_the_id_that_it_was_published_with(self, story):
        story.of("crm", "mail", permanent=True).then(crm="1 v12")
        story.then(mail="v21")
        assert story.then(crm="1 v21") == {"A": "crm1 mail"}
        assert story.then(crm="1 v3") == {"C": "crm1", "A": "mail"}

    def test_a_merged_id_does_not_go_to_the_next_holder_of_a_lower_key(self, story):
        story.of("mail", "ads").then(mail="v1")
        assert story.then(ads="- 555") == {"A": "mail", "B": "ads"}
        assert story.then(mail="v1 555") == {"A": "mail ads"}
        assert story.then(ads="v2 555") == {"A": "mail", "C": "ads"}

    def test_unless_that_is_the_same_row_by_its_id(self, story):
        story.of("mail", "crm", permanent=True).then(mail="v1")
        story.then(crm="1 - 555")
        assert story.then(mail="v1 555") == {"A": "mail crm1"}
        assert story.then(crm="1 v2 555") == {"A": "mail", "B": "crm1"}

    def test_a_merged_id_does_not_displace_one_that_is_in_use(self, story):
        story.then(crm="1 ann, 2 bob")
        story.then(mail="cy")
        assert story.then(crm="1 ann, 2 ann") == {"A": "crm1 crm2", "C": "mail"}
        assert story.then(crm="1 ann, 2 cy") == {"A": "crm1", "C": "crm2 mail"}


class TestLateFiles:
    def test_a_row_that_came_in_by_a_moved_key_does_not_keep_the_id_when_the_rest_has_left(self, story):
        story.of("crm", "ads").then(crm="1 ann 555", ads="- 555")
        story.send(3, ads="- 555")
        assert story.run(3) == {"A": "crm1 ads"}
        story.send(2, crm="1 ann 555 !, 2 bob 555")
        story.send(3, crm="2 bob 555 !")
        assert "A" not in story.run(3)

    def test_an_older_file_takes_the_id_from_a_later_day_by_its_sources_id(self, story):
        story.send(2, crm="1 new")
        story.run(2)
        story.send(1, crm="1 ann")
        assert story.run(1) == story.run(2) == {"A": "crm1"}

    def test_a_key_that_changed_twice_keeps_the_id_on_the_day_between(self, story):
        story.then(crm="1 ann")
        story.send(3, crm="1 third")
        story.run(3)
        assert story.then(crm="1 second") == {"A": "crm1"}

    def test_a_later_day_that_followed_on_from_this_one_has_nothing_to_add(self, story):
        story.of("ads", "mail").send(1, ads="- 555", mail="v1")
        story.send(2, mail="v1 555")
        assert story.run(2) == {"A": "ads mail"}
        story.project.cli("prune", "--spare-hours", "0", "--yes")  # which deletes the first day's draft
        assert story.run(1) == {"A": "ads", "B": "mail"}

    def test_the_day_before_says_which_part_of_a_publication_is_the_entity(self, story):
        story.then(crm="1 ann 555")
        assert story.then(crm="1 - 555", mail="ann 555") == {"A": "crm1 mail"}
        story.send(2, crm="1 new 777")
        assert story.run(2) == {"A": "crm1", "B": "mail"}

    def test_but_it_cannot_move_a_published_id_to_rows_that_did_not_have_it(self, story):
        story.of("crm", "mail", "ads", permanent=True).then(crm="1 ann", mail="ann", ads="ann")
        assert story.then(crm="1 new") == {"B": "crm1", "A": "mail ads"}
        story.of("crm", "mail", "ads").send(2, ads="ann !")
        assert story.run(2) == {"B": "crm1", "A": "mail"}

    def test_a_move_that_comes_to_light_late_passes_no_id_on(self, story):
        story.then(crm="1 sales", mail="sales")
        story.then(crm="1 cy", mail="sales")
        assert story.then(mail="sales") == {"A": "crm1", "B": "mail"}
        story.send(3, crm="1 cy, 2 sales")
        assert story.run(3) == {"A": "crm1", "C": "crm2 mail"}

    @pytest.fixture
    def mistaken(self, story):
        """Without the second day's file, two cars that had one stock number look like one."""
        story.of("mail", "ads").then(ads="- s7")
        story.send(3, ads="v2 s7")
        assert story.run(3) == {"A": "ads"}
        story.send(2, ads="v1 s7")
        return story

    def test_an_id_that_a_stranger_holds_on_an_outdated_last_day_is_not_given_out(self, mistaken):
        assert mistaken.run(2) == {"B": "ads"}

    def test_unless_the_cluster_has_had_it_under_its_own_key(self, story):
        story.of("crm", "mail", permanent=True).then(crm="1 v12")
        story.send(3, crm="1 v21")
        story.run(3)
        assert story.then(crm="1 v12", mail="late") == {"A": "crm1", "B": "mail"}

    def test_or_with_one_of_its_sources_ids(self, story):
        story.send(2, crm="1 ann", mail="ann")
        story.send(3, crm="1 ann !")
        assert (story.run(2), story.run(3)) == ({"A": "crm1 mail"}, {"A": "mail"})
        story.send(1, crm="1 ann, 2 late")
        story.send(2, crm="1 new, 2 late")
        assert story.run(2)["A"] == "crm1"

    @pytest.fixture
    def disputed(self, story):
        """A is published for V1 on the second day. While that day's file lacks the VIN, it goes on to V2."""
        story.of("mail", "ads").then(mail="- s7")
        assert story.then(mail="v1 s7") == {"A": "mail"}
        story.send(2, mail="- s7")
        assert story.then(mail="v2 s7") == {"A": "mail"}
        story.send(2, mail="v1 s7")
        story.run(3)
        return story

    def test_a_disputed_id_stays_with_its_holder(self, disputed):
        ids = disputed.project.ids(3, "email")
        assert {key: disputed.letters[golden_id] for key, golden_id in ids.items()} == {"v2": "A", "v1": "B"}

    def test_and_the_others_earlier_days_take_its_new_id_when_they_are_run_again(self, disputed):
        assert disputed.run(2) == {"B": "mail"}

    def test_even_if_they_have_been_pruned(self, disputed):
        disputed.run(4)
        disputed.project.cli("prune", "--before", date(4), "--yes")
        assert disputed.run(2) == {"B": "mail"}

    @pytest.mark.parametrize("forget_after", [None, 0], ids=["is still there", "has left"])
    def test_a_pruned_day_whose_file_is_corrected_gives_no_id_of_anothers_to_one_that(self, story, forget_after):
        story.of("mail", mail={"forget_after": forget_after})
        for keys in ("- s7", "- s7", "v2 s7", "v2 s7"):
            assert story.then(mail=keys) == {"A": "mail"}
        story.project.cli("prune", "--before", date(4), "--yes")
        story.send(2, mail="v1 s7")
        story.run(4)
        assert story.run(2) == {"B": "mail"}

    def test_a_rerun_keeps_an_id_whose_rows_all_went_to_a_part_that_was_split_off(self, story):
        story.then(crm="1 ann", mail="ann")
        story.then(crm="8 ann", mail="ann")
        assert story.then(crm="8 new", mail="ann") == {"A": "crm8", "B": "crm1 mail"}
        assert story.run(1) == {"A": "crm1 mail"}
        story.run(4)
        story.project.cli("prune", "--before", date(4), "--yes")
        assert story.run(1) == {"A": "crm1 mail"}

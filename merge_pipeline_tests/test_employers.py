"""References against the truth of made-up firms and their people: none dangles, and none names the wrong firm."""

import random
from collections import Counter
from dataclasses import dataclass

import pytest

from merge_pipeline import open_publication, resolve_id
from merge_pipeline.pipeline.status import Backlog
from merge_pipeline_tests.employers import Employees, Firms, ids_of
from merge_pipeline_tests.helpers import seeds
from merge_pipeline_tests.people import FIELDS
from merge_pipeline_tests.project import date
from merge_pipeline_tests.references.family import Family, Member

DAYS = range(1, 6)


@dataclass
class Choice:
    """From this day on, the steward sets a reference on the entity that has the row with this id."""

    day: int
    row_id: str
    golden_id: str


class Specs:
    """The firms, their people, and each firm's headcount, in one store. `world` and `employees` know the truth."""

    def __init__(self, folder, rng, **settings):
        self.rng, self.world = rng, Firms(rng, len(DAYS))
        self.employees = Employees(rng, self.world)
        self.firms, self.people, self.headcounts = (Member(folder, name) for name in ("firms", "people", "headcounts"))
        self.world.define(self.firms, **settings)
        self.employees.define(self.people, **settings)
        self.headcounts.define(
            {"people": {"golden": "people.yaml", "only": ["employer"]}},
            {"match_on": [["employer"]], "column_selection": {"people_id": ["count"]}},
            fields={"employer": {"refers_to": "firms.yaml"}},
            **settings,
        )
        self.parents_set, self.employers_set = [], []
        self.ids = {}  # by day: each firm's golden id, by the ids of its records

    def send(self, days=DAYS, but_not_the_firms_of=None):
        for source, day in self.world.files:
            if day in days and day != but_not_the_firms_of:
                self.world.send(self.firms, source, day)
        for source, day in self.employees.files:
            if day in days:
                self.employees.send(self.people, source, day)

    def let_the_steward_decide(self):
        """She needs golden ids to set a reference to, and takes them from the first day. Her decisions start later."""
        self.firms.decide(*self.world.overrides).run(1)
        golden_ids = [row["golden_id"] for row in self.firms.table(1)]
        sets_of_firms, sets_of_people = [], []
        for day in DAYS[1:]:
            record = self.rng.choice(self.rng.choice(self.world.on[day]))
            self.parents_set.append(parent := Choice(day, record.id, self.rng.choice(golden_ids)))
            sets_of_firms.append(
                {"set": {"parent": parent.golden_id}, "where": record.selector, "from": str(date(day))}
            )
            cid = str(self.rng.choice(self.employees.files["crm", 1])["cid"])
            self.employers_set.append(employer := Choice(day, cid, self.rng.choice(golden_ids)))
            where = {"source": "crm", "cid": cid}
            sets_of_people.append({"set": {"employer": employer.golden_id}, "where": where, "from": str(date(day))})
        self.firms.decide(*self.world.overrides, *sets_of_firms)
        self.people.decide(*sets_of_people)

    def assert_true(self, days=DAYS):
        """Earlier days must have been checked before, since an id that was set is followed through them."""
        for day in days:
            self._assert_firms(day)
            self._assert_parents(day)
            self._assert_headcounts(day, self._assert_employers(day))

    def _assert_firms(self, day):
        """Ids are the product's to choose. All else is then worked out from the world."""
        records = {}
        for row in self.firms.table(day, "clusters"):
            records.setdefault(row["golden_id"], set()).add(row["source_id"])
        self.ids[day] = {frozenset(ids): golden_id for golden_id, ids in records.items()}
        assert set(self.ids[day]) == {ids_of(firm) for firm in self.world.on[day]}, day

    def _assert_parents(self, day):
        records = {record.id: record for firm in self.world.on[day] for record in firm}
        members = published_members(self.firms, day, "parent")
        for member in members:
            member["cell"] = records[member["source_id"]].parent
            found = self._lookup(member["cell"], day)
            assert member["parent"] == (None if found == member["golden_id"] else found), (day, member)
        self._assert_rejects(self.firms, day, members)

        parents = {}
        for firm in self.world.on[day]:
            own_id = self.ids[day][ids_of(firm)]
            named = [self._lookup(record.parent, day) for record in sorted(firm, key=lambda record: -record.size)]
            if choice := latest(self.parents_set, ids_of(firm), day):
                named = [self._follow(choice.golden_id, day)]
            parents[own_id] = next((one for one in named if one not in (None, own_id)), None)
        published = {
            row["golden_id"]: (row["parent"], row["parent_root"], row["parent_depth"]) for row in self.firms.table(day)
        }
        assert published == {one: (parent, *root_and_depth(parents, one)) for one, parent in parents.items()}, day

    def _assert_employers(self, day):
        """Gives the employer of each golden row. Which rows make a person is `test_people.py`'s to judge."""
        members = published_members(self.people, day, "employer")
        for member in members:
            sent_on = int(member["file"].removesuffix(".csv")[-2:])
            member["cell"] = self.employees.files[member["source"], sent_on][member["row"] - 1]["employer"]
            assert member["employer"] == self._lookup(member["cell"], day), (day, member)
        self._assert_rejects(self.people, day, members)

        golden = self.people.table(day)
        for row in golden:
            own = [member for member in members if member["golden_id"] == row["golden_id"]]
            if choice := latest(self.employers_set, {member["source_id"] for member in own}, day):
                assert row["employer"] == self._follow(choice.golden_id, day), (day, row)
            else:
                assert row["employer"] in first_employers(own), (day, row)
        return [row["employer"] for row in golden]

    def _assert_headcounts(self, day, employers):
        """Someone without an employer has no key, and so is a row of her own."""
        counts = [*Counter(filter(None, employers)).items(), *[(None, 1)] * employers.count(None)]
        assert self.headcounts.values(day, "employer", "people_id") == sorted(counts, key=str), day

    def _assert_rejects(self, spec, day, members):
        """A cell that names an erased firm is not listed, since that would leave a trace of it."""
        expected = []
        for member in members:
            cell = member["cell"]
            if cell and cell not in self.world.erased_names and not self._lookup(cell, day):
                reason = "several_entities" if self.world.named(cell, day) else "no_entity"
                expected.append((member["file"], member["row"], cell, reason))
        assert spec.values(day, "file", "row", "value", "reason", table="rejects") == sorted(expected, key=str), day

    def _lookup(self, cell, day):
        firms = self.world.named(cell, day)
        return self.ids[day][ids_of(firms[0])] if len(firms) == 1 else None

    def _follow(self, golden_id, day):
        """The id itself, or that of the firm that its records went to, or None if they closed or were erased."""
        days_with_it = [one for one in range(1, day + 1) if golden_id in self.ids[one].values()]
        if not days_with_it:
            return None
        if (last := days_with_it[-1]) == day:
            return golden_id
        [records] = [ids for ids, one in self.ids[last].items() if one == golden_id]
        heirs = [one for ids, one in self.ids[last + 1].items() if ids & records]
        return self._follow(heirs[0], day) if heirs else None


def published_members(spec, day, field):
    """The table `clusters`, with each member's own reference. `explain` shows that too, but takes far longer."""
    publication = open_publication(spec.spec_file, date(day), spec.store_location)
    references = publication.merged.clusters.members.column(field).to_pylist()
    rows = publication.arrow("clusters").to_pylist()
    return [row | {field: reference} for row, reference in zip(rows, references, strict=True)]


def latest(choices, row_ids, day):
    return next((one for one in reversed(choices) if one.day <= day and one.row_id in row_ids), None)


def root_and_depth(parents, firm):
    """Both are empty in a circle, and under one."""
    path = [firm]
    while parent := parents[path[-1]]:
        if parent in path:
            return None, None
        path.append(parent)
    return path[-1], len(path) - 1


def first_employers(members):
    """Those of the newest rows, in the first source that has any. File order chooses among them."""

    def rank(member):
        return list(FIELDS).index(member["source"]), -member["last_seen"].toordinal()

    employed = [member for member in members if member["employer"]]
    return {member["employer"] for member in employed if rank(member) == min(map(rank, employed))} or {None}


def never_mistaken(specs, today):
    """The golden ids of today that have had all the rows of one person, and no others. `erase` stops at the rest."""
    members = (member for day in DAYS[:today] for member in specs.employees.members(specs.people, day))
    pairs = {(golden_id, row.get("person") or row["subscriber"]) for golden_id, _, row in members}
    counts = Counter(one for pair in pairs for one in pair)
    alone = {golden_id for golden_id, name in pairs if counts[golden_id] == counts[name] == 1}
    return sorted(alone.intersection(row["golden_id"] for row in specs.people.table(today)))


def run_outdated(spec):
    """As `run --outdated` does."""
    backlog = Backlog(spec.spec, spec.store, [date(day) for day in DAYS])
    for day in backlog.days:
        if backlog.still_needs(day):
            spec.run(day)


def references_of(people, day):
    """All that the day says of employers. It is in the same order after every run."""
    members = [member["employer"] for member in published_members(people, day, "employer")]
    return members, people.values(day, "golden_id", "employer"), people.table(day, "rejects")


@pytest.mark.parametrize("seed", seeds(1, 1))
def test_days_that_are_run_as_their_files_come_and_again_once_they_are_pruned(tmp_path, seed):
    specs = Specs(tmp_path, rng := random.Random(f"pruned {seed}"), retain=1)
    specs.send([1])
    specs.let_the_steward_decide()
    for day in DAYS:
        specs.send([day])
        specs.headcounts.run(day)
        specs.assert_true([day])

    day = rng.choice(DAYS[:-2])
    ids = specs.ids[day]
    assert specs.firms.states(day) == specs.people.states(day) == ["pruned"]
    specs.headcounts.run(day)
    specs.assert_true([day])
    assert specs.ids[day] == ids


@pytest.mark.parametrize("seed", seeds(0, 1))
def test_days_and_specs_that_are_run_in_any_order(tmp_path, seed):
    specs = Specs(tmp_path, rng := random.Random(f"any order {seed}"))
    specs.send()
    specs.let_the_steward_decide()
    for day in rng.sample(DAYS, len(DAYS)):
        rng.choice([specs.firms, specs.people]).run(rng.choice([day, day, rng.choice(DAYS)]))
        specs.headcounts.run(day)
    specs.assert_true()


@pytest.mark.parametrize("seed", seeds(1, 1))
def test_late_files_of_the_firms_outdate_just_the_days_whose_references_they_change(tmp_path, seed):
    specs = Specs(tmp_path, rng := random.Random(f"late file {seed}"))
    late_day = rng.choice(DAYS[1:-1])
    specs.send(but_not_the_firms_of=late_day)
    specs.let_the_steward_decide()
    specs.headcounts.run(*DAYS)
    before = [references_of(specs.people, day) for day in DAYS]

    specs.send([late_day])
    at_once = specs.people.states(*DAYS)
    # Every day of the firms is published anew, but this changes no reference.
    specs.firms.define(compute={"is_top": "parent_depth = 0"})
    run_outdated(specs.firms)
    with_new_firms = specs.people.states(*DAYS)
    run_outdated(specs.headcounts)
    specs.assert_true()
    assert specs.people.states(*DAYS) == specs.headcounts.states(*DAYS) == ["current"] * len(DAYS)

    for day, old, first_state, second_state in zip(DAYS, before, at_once, with_new_firms, strict=True):
        if second_state == "current":
            specs.people.run(day)
        is_the_same = references_of(specs.people, day) == old
        assert first_state != "current" or is_the_same, day
        assert second_state == ("current" if is_the_same else "out of date"), day


@pytest.mark.parametrize("seed", seeds(0, 1))
def test_a_firm_and_a_person_are_erased_on_the_way(tmp_path, seed):
    specs = Specs(tmp_path, rng := random.Random(f"erased {seed}"))
    specs.send()
    specs.let_the_steward_decide()
    today = rng.choice(DAYS[1:3])
    specs.headcounts.run(*DAYS[:today])

    cells = [row.get("employer") for rows in specs.employees.files.values() for row in rows]
    firm = max(specs.world.keeping_to_themselves(today), key=lambda firm: sum(cells.count(one.id) for one in firm))
    person = rng.choice(never_mistaken(specs, today))
    for spec, query in rng.sample([(specs.firms, f"id={firm[0].id}"), (specs.people, person)], 2):
        result = spec.cli("erase", query, "--yes")
        assert result.exit_code == 0, result.output
    specs.world.erase(firm, today)

    run_outdated(specs.headcounts)  # which also builds the days to come
    specs.assert_true()
    assert all(row["golden_id"] != person for day in DAYS for row in specs.people.table(day))


# Cases that few seeds have. In each, an id that was merged away must still lead to the buyer.


def set_to_a_firm_that_is_taken_over_on_day_2(folder):
    family = Family(folder)
    family.accounts.feed("crm", 1, "A1,T1,Acme,", "A2,T2,North,", "A3,T2,North,")
    family.accounts.feed("crm", 2, "A1,T1,Acme,", "A2,T1,North,", "A3,T1,North,")
    family.contacts.feed("crm", 1, "C1,cy@x.org,Cy,")
    family.accounts.run(1)
    family.contacts.decide({"set": {"account": family.accounts.ids(1, "tax")["T2"]}, "where": {"cid": "C1"}})
    return family


def test_a_reference_that_was_set_stays_with_the_buyer_when_a_row_leaves_it(tmp_path):
    family = set_to_a_firm_that_is_taken_over_on_day_2(tmp_path)
    family.accounts.decide({"take_out": {"source": "crm", "aid": "A3"}, "from": str(date(3))})
    family.contacts.run(3)
    assert family.employers(3) == {"Cy": "Acme"}


def test_a_reference_that_was_set_stays_with_the_buyer_when_a_pruned_day_is_run_again(tmp_path):
    family = set_to_a_firm_that_is_taken_over_on_day_2(tmp_path)
    family.accounts.define(retain=1).run(2, 3, 4)
    family.contacts.run(2)
    assert family.employers(2) == {"Cy": "Acme"}


def test_a_cell_and_a_set_parent_stay_with_the_buyer_when_all_the_rows_leave_it(tmp_path):
    family = set_to_a_firm_that_is_taken_over_on_day_2(tmp_path)
    ids = family.accounts.ids(1, "tax")
    family.accounts.feed("crm", 3, "A1,T1,Acme,", "A2,T4,Birch,", "A3,T4,Birch,", "A4,T4,Birch,", "A5,T5,Cedar,")
    family.accounts.feed("crm", 2, "A1,T1,Acme,", "A2,T1,North,", "A3,T1,North,", "A4,T4,Birch,", "A5,T5,Cedar,")
    family.accounts.decide({"set": {"parent": ids["T2"]}, "where": {"aid": "A5"}})
    family.contacts.define({"crm": {"id": "cid", "references": {"account": {"by": "golden_id"}}}})
    family.contacts.feed("crm", 3, f"C2,di@x.org,Di,{ids['T2']}")
    family.contacts.run(3)
    assert family.employers(3) == {"Cy": "Acme", "Di": "Acme"}
    assert ("Cedar", ids["T1"]) in family.accounts.values(3, "name", "parent")


@pytest.mark.parametrize("day", [1, 2])
def test_a_reference_follows_an_id_that_only_a_replaced_publication_had(tmp_path, day):
    family = Family(tmp_path).with_rows()
    family.accounts.run(1)
    ids = family.accounts.ids(1, "name")
    family.accounts.feed("crm", 1, "A1,T-1001,Acme,", "A2,T-1001,Acme North,", "A3,T-3003,Birch,")
    family.accounts.decide({"set": {"parent": ids["Acme North"]}, "where": {"aid": "A3"}})
    family.contacts.decide({"set": {"account": ids["Acme North"]}, "where": {"cid": "C3"}})
    family.contacts.run(day)
    assert family.employers(day)["Cy"] == "Acme"
    assert ("Birch", ids["Acme"]) in family.accounts.values(day, "name", "parent")


def test_a_reference_follows_a_merge_of_a_day_that_was_stored_without_its_retired_ids(tmp_path):
    family = set_to_a_firm_that_is_taken_over_on_day_2(tmp_path)
    family.accounts.run(2)
    manifest = family.accounts.store.manifest(date(2))
    clusters = manifest.clusters.model_copy(update={"retired": None})
    family.accounts.store.switch_to(manifest.model_copy(update={"clusters": clusters}))
    family.contacts.run(2, 3)
    assert family.employers(2) == family.employers(3) == {"Cy": "Acme"}


def test_a_firm_is_merged_after_its_tax_number_has_left_one_source(project):
    """A1 never changes. Its tax number moves from B1 to B2, on the day when the older A2 takes it too."""
    project.define({"a": {"id": "id"}, "b": {"id": "id"}}, {"match_on": [["tax"]]})
    for day, (of_a2, of_b1) in enumerate([("T2", "T1"), ("T2", "T9"), ("T1", "T9")], 1):
        project.feed("a", day, f"A2,{of_a2}", "A1,T1", header="id,tax")
        project.feed("b", day, f"B1,{of_b1}", f"B2,{of_a2}", header="id,tax")
    project.run(1, 2, 3)
    old_id, new_id = (project.ids(day, "tax")["T1"] for day in (2, 3))
    assert resolve_id(project.spec_file, old_id, date(3), project.store_location) == new_id

"""The product against the truth of made-up people, with a steward at work and the days run in any order."""

import random
import shutil
from collections import Counter

import pytest

from merge_pipeline.errors import ConflictError
from merge_pipeline.stewardship.console.access import User
from merge_pipeline.stewardship.console.desk import Desk
from merge_pipeline.stewardship.deciding import Request
from merge_pipeline_tests.helpers import seeds
from merge_pipeline_tests.people import FIELDS, People
from merge_pipeline_tests.project import Project, date

DAYS = 10


def whose(row):
    return row.get("person") or row["subscriber"]


def crm_ids(world, project, day):
    return {row["person"]: golden_id for golden_id, source, row in world.members(project, day) if source == "crm"}


class Steward:
    """Decides truly, as the console's pages would have it done, and notes what each decision must come to."""

    def __init__(self, world, project, rng):
        self.world, self.project, self.rng = world, project, rng
        self.opted_out, self.cities, self.parted = {}, {}, {}

    def decide(self, day, **request):
        desk = Desk(self.project.spec, self.project.store_location)
        try:
            signed = Request(reason="I asked", author="a steward", **request)
            return desk.decide(desk.day(str(date(day))), signed, User("a steward", False, True, True))
        except ConflictError:
            return None

    def work(self, day):
        members = list(self.world.members(self.project, day))
        ids = crm_ids(self.world, self.project, day)
        # An entity that has two people's rows from the CRM is nobody's.
        clear = [name for name in ids if list(ids.values()).count(ids[name]) == 1]
        for name in clear:
            if self.rng.random() < 0.1 and self.decide(day, entity=ids[name], set={"consent": f"no: {name}"}):
                self.opted_out.setdefault(name, day)
            if self.rng.random() < 0.1 and self.decide(day, entity=ids[name], set={"city": f"home of {name}"}):
                self.cities.setdefault(name, set()).add(day)
            own = [(source, row) for golden_id, source, row in members if golden_id == ids[name]]
            strangers = [place for place, (source, row) in enumerate(own) if whose(row) != name and source == "shop"]
            if strangers and self.rng.random() < 0.7 and self.decide(day, entity=ids[name], take_out=strangers):
                self.parted |= {(name, whose(own[place][1])): day for place in strangers}
            for other in {golden_id for golden_id, source, row in members if whose(row) == name and source == "shop"}:
                is_hers = all(whose(row) == name for golden_id, _, row in members if golden_id == other)
                if is_hers and other != ids[name] and self.rng.random() < 0.3:
                    self.decide(day, entity=ids[name], same_as=other)


def assert_true_to(world, project, steward):
    owners, ids, crm_city = {}, {}, {}
    for day in world.days:
        members = list(world.members(project, day))
        golden = {row["golden_id"]: row for row in project.table(day)}
        in_crm = {row["person"]: (golden_id, row) for golden_id, source, row in members if source == "crm"}
        assert set(in_crm) == world.in_crm_on[day], day

        for name, (golden_id, row) in in_crm.items():
            assert ids.setdefault(name, golden_id) == golden_id, f"{name} has another id on day {day}"
            crm_city[name, day] = row["city"]
        # An entity is its lead's. A lagging source's row can be in the wrong one, but does not make that its own.
        for golden_id in golden:
            lead = min((one for one in members if one[0] == golden_id), key=lambda one: list(FIELDS).index(one[1]))
            if lead[1] == "crm":
                assert owners.setdefault(golden_id, {whose(lead[2])}) >= {whose(lead[2])}, (day, golden_id)
            else:
                owners.setdefault(golden_id, set()).update(whose(one[2]) for one in members if one[0] == golden_id)

        in_shop = {row["person"]: golden_id for golden_id, source, row in members if source == "shop"}
        for (name, stranger), since in steward.parted.items():
            if since <= day and name in in_crm:
                assert in_shop.get(stranger) != in_crm[name][0], f"{stranger} is back with {name} on day {day}"
        for row in golden.values():
            for value in filter(None, (row["consent"], row["city"])):
                if "person" in value:
                    assert ids[value.split()[-1]] == row["golden_id"], f"'{value}' has passed on, on day {day}"
        for name, (golden_id, row) in in_crm.items():
            if steward.opted_out.get(name, DAYS + 1) <= day:
                assert golden[golden_id]["consent"] == f"no: {name}", (name, day)
            if since := max((one for one in steward.cities.get(name, ()) if one <= day), default=None):
                has_moved = any(
                    crm_city.get((name, one), row["city"]) != crm_city[name, since] for one in range(since, day + 1)
                )
                assert golden[golden_id]["city"] == (row["city"] if has_moved else f"home of {name}"), (name, day)


CONTACTS = {"email": "email", "phone": "phone"}
WITH_TYPES = [(seed, CONTACTS | {"person": "person_name"} if seed % 2 else CONTACTS) for seed in seeds(1, 2)]


@pytest.mark.parametrize(("seed", "types"), [*((seed, None) for seed in seeds(1, 12)), *WITH_TYPES])
def test_ids_and_decisions_stay_with_their_people_in_any_order_of_runs(tmp_path, seed, types):
    # A contact's former keys are deleted with her, and a row that only they held then goes on alone with her id.
    world, forwards = People(rng := random.Random(seed), DAYS, are_deleted=not types), Project(tmp_path / "forwards")
    world.define(forwards, types, overrides="overrides.yaml")
    forwards.write("overrides.yaml", "")
    steward = Steward(world, forwards, rng)
    for day in world.days:
        for source in (source for source, sent_on in world.files if sent_on == day):
            world.send(forwards, source, day)
        forwards.run(day)
        if rng.random() < 0.5:
            steward.work(day)
            if rng.random() < 0.5:  # or the next day's run is the first to apply the decisions
                forwards.run(day)
    forwards.run(*(day for day in world.days if f"{date(day)}  out of date" in forwards.cli("status").stdout), DAYS)
    assert_true_to(world, forwards, steward)

    # Here the decisions are there from the start, so some ids are minted from other rows than above.
    in_order, shuffled = Project(tmp_path / "in order"), Project(tmp_path / "shuffled")
    for other in (in_order, shuffled):
        shutil.copytree(forwards.folder, other.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("store"))
    in_order.run(*world.days)
    shuffled.run(*rng.sample(world.days, DAYS))
    assert_true_to(world, shuffled, steward)
    for day in world.days:
        assert shuffled.table(day) == in_order.table(day), day
        assert without_ids(shuffled.table(day)) == without_ids(forwards.table(day)), day


def without_ids(rows):
    return [{name: value for name, value in row.items() if name != "golden_id"} for row in rows]


@pytest.mark.parametrize("seed", seeds(1, 8))
def test_late_files_change_no_published_id_and_pass_none_on(project, seed):
    world = People(rng := random.Random(seed), DAYS)
    world.define(project)
    late = rng.sample(sorted(one for one in world.files if one != ("crm", 1)), 3)
    for source, day in (one for one in world.files if one not in late):
        world.send(project, source, day)
    project.run(*rng.sample(world.days, DAYS))
    # Without the late files, two people can look like one, or one like two. What was published then has to stand.
    before = {day: crm_ids(world, project, day) for day in world.days}
    shared_already = shared_ids(world, project, FIELDS)
    ids_held = {
        (whose(row), golden_id)
        for day in world.days
        for golden_id, source, row in world.members(project, day)
        if source != "mail"
    }
    has_one_id = {name for name, count in Counter(name for name, _ in ids_held).items() if count == 1}

    for source, day in late:
        world.send(project, source, day)
    project.run(*rng.sample(world.days, DAYS))
    assert shared_ids(world, project, ["crm"]) <= shared_already
    for day, ids in before.items():
        for name, golden_id in crm_ids(world, project, day).items():
            assert name not in has_one_id or ids.get(name, golden_id) in (golden_id, *shared_already), (
                f"{name} has another id on day {day}"
            )


def shared_ids(world, project, sources):
    """Those that the rows of several people have been published under."""
    members = (member for day in world.days for member in world.members(project, day))
    owners = {(golden_id, whose(row)) for golden_id, source, row in members if source in sources}
    return {golden_id for golden_id, count in Counter(golden_id for golden_id, _ in owners).items() if count > 1}

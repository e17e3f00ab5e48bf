"""The product against the truth of a made-up world, with its days run in any order."""

import contextlib
import random
import shutil

import pytest

from merge_pipeline import MergeError
from merge_pipeline_tests.helpers import promise_one_in, seeds
from merge_pipeline_tests.project import Project, date
from merge_pipeline_tests.world import World

MORE_SEEDS = seeds(0, 20)
DAYS = 10


def try_days(project, days):
    for day in days:
        with contextlib.suppress(MergeError):
            project.run(day)


def members_by_id(world, project, day):
    """Each golden id's members, as the source, the day of the file and the row."""
    members = {}
    for member in project.table(day, "clusters"):
        sent_on = int(member["file"].removesuffix(".csv")[-2:])
        row = world.files[member["source"], sent_on][member["row"] - 1]
        members.setdefault(member["golden_id"], []).append((member["source"], sent_on, row))
    return members


def assert_true_to(world, project, excused_ids=()):
    owners = {}
    good_days = [day for day in world.days if not any(day == bad for _, bad in world.refused)]
    good_days = [day for day in good_days if world.live_cars("lot", day)]
    assert {date(day) for day in good_days} <= set(project.store.published_days())
    for day in good_days:
        clusters = members_by_id(world, project, day)
        members = [member for cluster in clusters.values() for member in cluster]
        assert not [member for member in members if member[:2] in world.refused]
        for source in ("lot", "crm"):
            published = [row["car"] for name, _, row in members if name == source]
            assert sorted(published) == sorted(world.live_cars(source, day)), (source, day)
        for golden_id, cluster in clusters.items():
            cars = {row["car"] for _, _, row in cluster}
            assert len(cars) == 1, (day, cluster)
            assert owners.setdefault(golden_id, cars) == cars or golden_id in excused_ids, (day, golden_id)
    return good_days


@pytest.mark.usefixtures("either_way")
def test_any_order_gives_the_truth_with_loops_compiled_or_not(tmp_path):
    test_any_order_gives_the_truth_and_the_same_ids(tmp_path, 45)


@pytest.mark.parametrize("seed", MORE_SEEDS or [0])
def test_any_order_gives_the_truth_and_the_same_ids(tmp_path, seed):
    world, forwards = World(rng := random.Random(seed), DAYS), Project(tmp_path / "forwards")
    world.define(forwards)
    for source, day in world.files:
        world.send(forwards, source, day)
    shuffled = Project(tmp_path / "shuffled")
    shutil.copytree(forwards.folder, shuffled.folder, dirs_exist_ok=True)
    try_days(forwards, world.days)
    try_days(shuffled, rng.sample(world.days, DAYS))

    ids = {}
    for day in assert_true_to(world, forwards):
        assert shuffled.table(day) == forwards.table(day)
        for golden_id, cluster in members_by_id(world, forwards, day).items():
            for car in (row["car"] for source, _, row in cluster if source == "lot"):
                assert ids.setdefault(car, golden_id) == golden_id, (day, car)


@pytest.mark.parametrize("seed", promise_one_in(3, sorted({19, 35, 83, *MORE_SEEDS})))
def test_late_and_corrected_files_pass_no_id_on(project, seed):
    world = World(rng := random.Random(seed), DAYS)
    world.define(project)
    to_come = rng.sample(sorted(world.files), 5)
    for source, day in world.files:
        if (source, day) not in to_come:
            world.send(project, source, day)
        elif rng.random() < 0.5:  # a first version, which lacks some of its rows
            world.send(project, source, day, [row for row in world.files[source, day] if rng.random() < 0.6])

    vins = {}

    def run(days):
        """Whatever was missing at the time, no id is ever published with two VINs."""
        for day in days:
            with contextlib.suppress(MergeError):
                project.run(day)
                for row in (row for row in project.table(day) if row["vin"]):
                    assert vins.setdefault(row["golden_id"], row["vin"]) == row["vin"], day

    run(rng.sample(world.days, DAYS))
    # Without the missing files, a car with no VIN can look like the next holder of its stock number.
    published = [row for day in project.store.published_days() for row in project.table(day)]
    cars = {row["golden_id"]: row["car"] for row in published}
    shared_already = {row["golden_id"] for row in published if row["car"] != cars[row["golden_id"]]}

    for source, day in to_come:
        world.send(project, source, day)
        run(rng.sample(world.days, 2))
    run(rng.sample(world.days, DAYS))
    # A refused version falls back to the first one, which the truth knows nothing of.
    for source, day in world.refused.intersection(to_come):
        while project.cli("withdraw", source, "--date", date(day)).exit_code == 0:
            pass
        run(rng.sample(world.days, DAYS))
    assert_true_to(world, project, shared_already)

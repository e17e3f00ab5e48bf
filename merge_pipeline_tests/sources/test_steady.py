"""Setting steady rows aside is only a shortcut, so a source must carry the same with it and without it."""

import datetime as dt
import random

import numpy as np
import pytest

from merge_pipeline.columns.hashing import hash_values
from merge_pipeline.sources.carrying import apply, steady
from merge_pipeline.store import merges
from merge_pipeline_tests.helpers import THOROUGH
from merge_pipeline_tests.project import date

DAYS = range(1, 5)
TIERS = [["vin"], ["von"]]
SETTINGS = {
    "forgetful": ({"forget_after": 1}, TIERS),
    "with ids": ({"id": "own"}, TIERS),
    "whose id is a key": ({"id": "von"}, TIERS),
    "filtered": ({"filter": "price <> '0'", "unique": True}, TIERS),
    "of many sources": ({"source_column": "lot"}, [["vin"], ["lot", "von"]]),
}


def write_history(project, rng):
    """Most cars are sent as they were. Others are missing or sent twice, or have lost a key or got another's."""
    for day in DAYS:
        rows = []
        for car in rng.sample(range(30), 27) + rng.sample(range(30), 2):
            vin, von = (rng.choices([car, rng.randrange(30), None], [20, 1, 2])[0] for _ in range(2))
            keys = [f"{rng.choice('vV')}{vin}" * (vin is not None), f"O{von}" * (von is not None)]
            seen = date(day) - dt.timedelta(rng.choice([0, 0, 3]))
            rows.append(",".join([*keys, f"n{car}", f"L{car % 2}", str(rng.randrange(9)), f"m{car}", str(seen)]))
        project.feed("a", day, *rows, header="vin,von,own,lot,price,model,last_seen")


def carried(project, store):
    project.store_location = project.folder / store
    return [project.run(day).clusters.sources[0].state.fingerprint for day in DAYS]


@pytest.mark.parametrize("seed", range(10 if THOROUGH else 1))
@pytest.mark.parametrize("kind", SETTINGS)
def test_a_source_carries_the_same_rows_with_and_without_it(project, monkeypatch, kind, seed):
    settings, tiers = SETTINGS[kind]
    project.define({"a": settings}, {"match_on": tiers}, fields={"vin": {"sticky": True}})
    write_history(project, random.Random(f"{kind}{seed}"))
    found = []

    def noting(*arguments):
        found.append(steady.steady_partners(*arguments))
        return found[-1]

    monkeypatch.setattr(apply, "steady_partners", noting)
    monkeypatch.setattr(merges, "BATCH_ROWS", 0)  # so that the carried rows are read as a large source's are
    with_it = carried(project, "with")
    assert 0.2 < np.mean(np.concatenate(found) >= 0) < 0.9
    monkeypatch.setattr(apply, "steady_partners", lambda *arguments: np.full(arguments[-1].num_rows, -1))
    assert with_it == carried(project, "without")


def test_a_key_that_only_shares_a_hash_does_not_inherit_an_id(project, monkeypatch):
    monkeypatch.setattr(steady, "hash_values", lambda text: np.minimum(hash_values(text), np.uint64(1)))
    project.feed("a", 1, "V1,,1")
    project.feed("a", 2, "V2,,2")
    project.run(1, 2)
    assert project.values(2, "vin", "price") == [("V1", "1"), ("V2", "2")]
    assert project.ids(2)["V1"] == project.ids(1)["V1"] != project.ids(2)["V2"]

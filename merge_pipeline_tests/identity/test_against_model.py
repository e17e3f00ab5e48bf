"""Random histories, in which keys change, collide and pass on, must give the ids that model.py gives."""

import json
import random

import pytest

from merge_pipeline.columns.arrays import day_number
from merge_pipeline.pipeline.dependencies import Inputs
from merge_pipeline.sources import keys
from merge_pipeline.store.merges import read_clusters
from merge_pipeline_tests.helpers import seeds
from merge_pipeline_tests.identity import model
from merge_pipeline_tests.project import date

DAYS = range(1, 8)
TIERS = [["email"], ["phone"]]
IDS = {"crm": "cid", "shop": "account"}
TAKEN_OUT = (5, 9)  # the outcomes of rows that a steward took out


def write_history(project, rng):
    def key(letter, chance):
        return f"{letter}{rng.randrange(9)}" if rng.random() < chance else None

    sources = {name: {"deleted_when": "gone", "forget_after": rng.choice([None, 0, 1])} for name in (*IDS, "mail")}
    for name, field in IDS.items():
        sources[name]["id"] = field
    names = rng.sample(list(sources), 3)
    fields = {"email": {"permanent": rng.random() < 0.25}}
    project.define({name: sources[name] for name in names}, {"match_on": TIERS}, fields=fields, overrides="o.yaml")

    def some_days():
        first = rng.choice(DAYS)
        return {"from": str(date(first)), "until": str(date(first + rng.randrange(4))), "reason": "chance"}

    strangers = [{"take_out": {"source": name, field: str(rng.randrange(5))}} for name, field in IDS.items()]
    project.write("o.yaml", json.dumps([one | some_days() for one in strangers]))

    for source in sources:
        rows = [{IDS.get(source): n, "email": key("e", 0.8), "phone": key("p", 0.6)} for n in range(5)]
        for day in DAYS:
            for row in rows:
                row["email"] = key("e", 0.8) if rng.random() < 0.2 else row["email"]
                row["phone"] = key("p", 0.6) if rng.random() < 0.15 else row["phone"]
                row["gone"] = rng.random() < (0.5 if row.get("gone") else 0.1)
            if day == 1 or source == "mail" or rng.random() < 0.85:
                sent = [row for row in rng.sample(rows, 5) if rng.random() < 0.85 and (row["email"] or row["phone"])]
                sent += [{IDS.get(source): 9, "email": "always here"}] * (source == "mail")
                project.feed_records(source, day, sent, [*filter(None, [IDS.get(source)]), "email", "phone", "gone"])


def as_the_model_sees_it(project, manifest):
    """The day's clusters without their ids, and the ids apart."""
    spec, clusters = project.spec, read_clusters(project.store.folder, manifest.clusters)
    members = clusters.members
    hashes = zip(*(keys.key_hashes(spec, tier, members.column).tolist() for tier in TIERS), strict=True)
    columns = {name: members.column(name).to_pylist() for name in ("_origin", "_born_at", "_missing", *IDS.values())}
    entities = [model.Entity([]) for _ in clusters.ids]
    for i, all_keys in enumerate(hashes):
        name = spec.sources[members.source[i]].name
        row = model.Row(
            origin=columns["_origin"][i],
            own_id=(name, columns[IDS[name]][i]) if name in IDS else None,
            source=int(members.source[i]),
            all_keys=tuple(key or None for key in all_keys),
            born=int(members.numbers("_born")[i]),
            place=columns["_born_at"][i],
            last_seen=int(members.last_seen[i]),
            is_sent=not columns["_missing"][i],
            is_taken_out=clusters.outcome[i] in TAKEN_OUT,
        )
        entities[clusters.cluster[i]].rows.append(row)
    moves = [(move["key"], day_number(move["date"])) for move in members.moves.to_pylist()]
    return model.Merge(entities, moves), dict(zip(entities, clusters.ids.tolist(), strict=True))


@pytest.mark.parametrize("seed", seeds(3, 40))
def test_days_that_are_run_and_then_run_again_after_late_files(project, seed):
    write_history(project, rng := random.Random(seed))
    # Only sources with ids come late, since the model has no other way to know a row whose origin has changed.
    files = sorted(file for name in IDS for file in (project.folder / name).iterdir())
    late = {file: file.read_bytes() for file in rng.sample(files, 3)}
    for file in late:
        file.unlink()

    published = {}
    for has_all_files in (False, True, True):
        for file, content in late.items() if has_all_files else ():
            file.write_bytes(content)
        for day in DAYS:
            last = project.store.manifest(date(DAYS[-1]))
            inputs = Inputs(project.spec, project.store, date(DAYS[-1]))
            manifest = project.run(day)
            is_last_outdated = bool(last and inputs.with_other_files(last.clusters.sources, last.day))
            new, ids = as_the_model_sees_it(project, manifest)
            around = [published.get(other) for other in (day, day - 1, day + 1, DAYS[-1])]
            is_permanent = project.spec.is_permanent(0)
            published[day] = model.keep_ids(
                new, day_number(date(day)), is_permanent, ids.get, *around, is_last_outdated
            )
            assert {cluster: cluster.id for cluster in new.entities} == ids, day

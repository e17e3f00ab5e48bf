"""How early the review queue shows the items that are really wrong, on rows whose true entities are known.

An item about one entity is wrong if its rows are of several true entities. An item about several is wrong if two of
them hold rows of one true entity.
"""

import datetime as dt
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from benchmarks import linkage
from benchmarks.timing import DATA
from merge_pipeline.columns.arrays import Ints, Mask
from merge_pipeline.pipeline.day import build_day
from merge_pipeline.pipeline.run import open_run
from merge_pipeline.spec import load_spec
from merge_pipeline.spec.review_kinds import REVIEW_KINDS, Asks
from merge_pipeline.stewardship.queue import Queue
from merge_pipeline.store.publication import Publication
from merge_pipeline.store.store import open_store

Tiers = list[Any]
DAY = dt.date(2026, 1, 1)
FEBRL_FIELDS = ["given_name", "surname", "street_number", "address_1", "suburb", "postcode", "date_of_birth"]
FEBRL_TIERS: dict[str, Tiers] = {
    "one key": [["soc_sec_id"]],
    "two keys": [["soc_sec_id"], ["given_name", "surname", "date_of_birth"]],
    "a key and similarity": [{"fields": ["soc_sec_id"], "decisive": False}, {"similar": FEBRL_FIELDS}],
}
# Sets of ../shared/data/linkage, each with exact tiers, or with None for its usual similarity tier.
TUNED_ON: list[tuple[str, Tiers | None]] = [
    ("families", [["email"], ["phone"]]),
    ("chicago", [["name", "zip"], ["address"]]),
    ("historical", [["postcode_fake", "dob"], ["first_name", "surname", "birth_place"]]),
    ("customers", [["email"], ["phone"], ["name"]]),
    ("voters", [["first", "last", "zip"], ["street", "zip"]]),
    ("cds", [["artist", "title"], ["title"]]),
    ("dblp-acm", [["title"], ["authors"]]),
    ("ballplayers", [["first", "last"], ["last", "year"]]),
    *((name, None) for name in ("voters", "chicago", "abt-buy", "historical", "amazon-google", "settlements")),
]
HELD_BACK: list[tuple[str, Tiers | None]] = [
    ("namesakes", [["first", "last", "born"], ["first", "last"]]),
    ("settlements", [["lat", "lon"], ["name"]]),
    ("families", [["first", "last", "born"], ["street", "zip"]]),
    *((name, None) for name in ("families", "customers", "cds", "cyrillic", "utilities", "firms")),
]


def queue_of(spec_file: Path, day: dt.date, store_folder: Path) -> Queue:
    """The day is built, unless the store has it."""
    spec = load_spec(spec_file)
    store = open_store(spec, store_folder)
    if day not in store.published_days():
        with open_run(spec, store, day) as run:
            build_day(run).commit()
    publication = Publication.open(store, day)
    return Queue(publication.key_spec, publication.merged.clusters, publication.merged.recipe)


def febrl_with_wrong_keys(names: list[str], seed: int = 0) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """One row in a hundred gets the social security number of another person. Gives the files, and those rows' ids."""
    files = {name: pd.read_csv(DATA / f"febrl/{name}.csv", dtype=str, skipinitialspace=True) for name in names}
    rows = pd.concat(files, names=["source"]).reset_index("source").reset_index(drop=True)
    wrong = rows.sample(frac=0.01, random_state=seed).index
    rows.loc[wrong, "soc_sec_id"] = rows["soc_sec_id"].drop(wrong).sample(len(wrong), random_state=seed + 1).to_numpy()
    by_source = {str(name): some.drop(columns="source") for name, some in rows.groupby("source")}
    return by_source, rows.loc[wrong, "rec_id"].tolist()


def febrl_queue(folder: Path, names: list[str], tiers: Tiers, seed: int = 0) -> tuple[Queue, Mask]:
    """With a flag for each member: whether its key was planted."""
    files, planted = febrl_with_wrong_keys(names, seed)
    queue = _queue_of_frames(folder, files, {"id": "rec_id"}, {"merge": {"match_on": tiers}})
    return queue, np.isin(queue.clusters.members.column("rec_id").to_pylist(), planted)


def planted_among_first_ten(queue: Queue, is_planted: Mask) -> tuple[int, int]:
    """How many of those cards hold a row with a planted key, and how many mark it."""
    items = queue.items(queue.folded(queue.worst_first)[:10], 8, ())
    holding = sum(bool(is_planted[item.members].any()) for item in items)
    return holding, sum(bool(is_planted[item.causes].any()) for item in items)


def linkage_queue(folder: Path, name: str, tiers: Tiers | None) -> tuple[Queue, Mask]:
    """With a flag for each item: whether it is really wrong."""
    settings = linkage.all_sets()[name]
    spec = {"fields": settings["fields"], "merge": {"match_on": tiers or [{"similar": list(settings["fields"])}]}}
    source = {"id": "rid", "unique": settings["unique"] and not tiers}
    queue = _queue_of_frames(folder, linkage.frames_of(name), source, spec)
    truth = pd.read_csv(linkage.FOLDER / name / "truth.csv.gz", dtype=str).set_index("rid")["entity"]
    entity = pd.factorize(truth[queue.clusters.members.column("rid").to_pylist()])[0]
    return queue, really_wrong(queue, entity)


def really_wrong(queue: Queue, entity: Ints) -> Mask:
    member = queue.member_of_entry
    rows = pd.DataFrame({"item": queue.number_of_entry, "true": entity[member], "ours": queue.clusters.cluster[member]})
    is_mixed = rows.groupby("item")["true"].nunique() > 1
    is_parted = rows.groupby(["item", "true"])["ours"].nunique().groupby("item").max() > 1
    asks = np.array([kind.asks for kind in REVIEW_KINDS.values()])[queue.kind]
    return np.where(asks == Asks.ONE_ENTITY, is_mixed, is_parted & (asks != Asks.NOTHING))


def figures(queue: Queue, is_wrong: Mask) -> Iterator[str]:
    """The cells of a table's row."""
    cards = queue.folded(queue.worst_first)
    in_patterns = np.array([number for pattern in queue.patterns for number in pattern.numbers], int)
    is_wrong_card = is_wrong[cards] & ~np.isin(cards, in_patterns)
    yield f"{is_wrong.sum():,} of {len(queue):,} wrong"
    yield f"{is_wrong_card[:10].sum()} of the first 10 cards"
    yield f"{is_wrong_card[:100].sum()} of the first {len(cards[:100])}"
    yield f"{is_wrong[in_patterns].sum():,} of {len(in_patterns):,} in patterns"


def _queue_of_frames(
    folder: Path, frames: Mapping[str, pd.DataFrame], source: dict[str, Any], spec: dict[str, Any]
) -> Queue:
    folder.mkdir(parents=True, exist_ok=True)
    for name, frame in frames.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    sources = [{"name": name, "path": f"{name}.csv", "static": True} | source for name in frames]
    (folder / "spec.yaml").write_text(yaml.safe_dump({"name": "rows", "start_date": DAY, "sources": sources} | spec))
    return queue_of(folder / "spec.yaml", DAY, folder / "store")

"""How right similarity tiers, learned rules and the queue are. usage: python -m benchmarks.accuracy [PART...]"""

import datetime as dt
import itertools
import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import click
import pandas as pd
import yaml

import merge_pipeline
from benchmarks import linkage as sets
from benchmarks import queue_order as order
from benchmarks.people import make_people
from benchmarks.timing import DATA, show, timed
from merge_pipeline.stewardship.trust.truth import score_clusters

PARTS = ["linkage", "febrl", "suspects", "queue", "flights", "people"]


def compare(what: str, task: str, rows: pd.DataFrame, folder: Path, repeats: int) -> None:
    rows.to_parquet(folder / "rows.parquet")
    splink = None
    for name in ("splink", "merge", "learning"):
        timing = timed(
            "benchmarks.linkers", name, task, folder / "rows.parquet", folder / "found.parquet", repeats=repeats
        )
        found = pd.read_parquet(folder / "found.parquet")["cluster"]
        f1 = score_clusters(pd.factorize(found)[0], pd.factorize(rows["entity"])[0]).f1
        splink = splink or timing
        show(f"{what}, {name}: F1 {f1:.4f}", timing, splink, "Splink")


def febrl(folder: Path) -> None:
    for names in (["dataset4a", "dataset4b"], ["dataset3"]):
        rows = pd.concat(pd.read_csv(DATA / f"febrl/{name}.csv", dtype=str, skipinitialspace=True) for name in names)
        rows["entity"] = rows.pop("rec_id").str.split("-").str[1]
        compare(" with ".join(names), "febrl", rows.reset_index(drop=True).reset_index(names="unique_id"), folder, 3)


def linkage(folder: Path) -> None:
    warnings.simplefilter("ignore")
    for name, settings in sets.all_sets().items():
        cells = []
        for way in ("untyped", "typed"):
            if way in (settings.get("f1") or settings["false_pairs"]):
                found = sets.count_pairs(sets.with_truth(name, sets.match_set(name, way == "typed").clusters))
                rates = f"{found.f1:.3f} ({found.precision:.2f}, {found.recall:.2f})"
                cells.append(rates if found.true else f"{found.false} false")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def suspects(folder: Path) -> None:
    """One row in a hundred gets the social security number of another person."""
    for names in (["dataset4a", "dataset4b"], ["dataset3"]):
        spec = {"sources": [{"name": name, "id": "rec_id"} for name in names], "merge": {"match_on": [["soc_sec_id"]]}}
        result = merge_pipeline.merge(spec, order.febrl_with_wrong_keys(names)[0])
        people = result.clusters["source_id"].str.split("-").str[1].groupby(result.clusters["golden_id"])
        is_mixed, has_several = people.nunique() > 1, people.size() > 1
        listed = is_mixed.index.isin(result.review.query("kind == 'suspect'")["golden_ids"].str[0])
        found, false = (listed[some] for some in (is_mixed, has_several & ~is_mixed))
        counts = f"{found.sum()} of {len(found)} found | {false.sum()} of {len(false):,} sound ones listed"
        print(f"| {' with '.join(names)} | {counts} |", flush=True)


def queue(folder: Path) -> None:
    """How early the review queue shows what is really wrong."""
    warnings.simplefilter("ignore")
    companies = order.queue_of(DATA / "sp500/spec.yaml", dt.date(2024, 10, 25), folder / "sp500")
    cards = companies.items(companies.folded(companies.worst_first), 8, ())
    place = next(n for n, item in enumerate(cards, 1) if "Mega Matrix Inc" in item.names.values())
    print(f"| sp500 | Mega Matrix is card {place} of {len(cards)}, for {len(companies):,} items |", flush=True)

    for names, (how, tiers) in itertools.product((["dataset4a", "dataset4b"], ["dataset3"]), order.FEBRL_TIERS.items()):
        holding, marking = order.planted_among_first_ten(*order.febrl_queue(folder / names[0] / how, names, tiers))
        found = f"{holding} of the first 10 cards hold a planted key | {marking} mark its row"
        print(f"| {' with '.join(names)}, {how} | {found} |", flush=True)

    for part, some in (("tuned on", order.TUNED_ON), ("held back", order.HELD_BACK)):
        for number, (name, keys) in enumerate(some):
            cells = order.figures(*order.linkage_queue(folder / part / str(number), name, keys))
            print(f"| {name}, {'keys' if keys else 'similarity'}, {part} | {' | '.join(cells)} |", flush=True)


def people(folder: Path) -> None:
    compare("a million people", "people", make_people(1_000_000), folder, 1)


def flights(folder: Path) -> None:
    """Learn on every fifth flight and score on the rest, from each of the five starting points."""
    truth, spec = pd.read_csv(DATA / "flights/truth.csv"), folder / "spec.yaml"
    source = {"name": "feeds", "path": str(DATA / "flights/dirty.csv"), "static": True, "source_column": "src"}

    def command(name: str, *arguments: object) -> str:
        return subprocess.check_output(
            [sys.executable, "-m", "merge_pipeline", name, spec, *map(str, arguments)], text=True
        )

    def share_right(rules: dict[str, object]) -> float:
        merge = {"match_on": [["flight"]]} | rules
        spec.write_text(
            yaml.safe_dump({"name": "flights", "start_date": "2026-01-01", "sources": [source], "merge": merge})
        )
        command("run", "--date", "2026-01-01")
        score = json.loads(command("evaluate", "--truth", folder / "rest.csv", "--json"))["values"]["all values"]
        return score["right"] / score["known"]

    for start in range(5):
        truth[truth.index % 5 == start].to_csv(folder / "fifth.csv", index=False)
        truth[truth.index % 5 != start].to_csv(folder / "rest.csv", index=False)
        majority = share_right({"default_rules": ["modal_exact"]})
        learned = share_right(yaml.safe_load(command("learn", "--truth", folder / "fifth.csv")))
        print(
            f"| flights, from number {start + 1} | majority vote {majority:.3f} | learned {learned:.3f} |", flush=True
        )


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
def main(parts: tuple[str, ...]) -> None:
    for part in parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            globals()[part](Path(folder))


if __name__ == "__main__":
    main()

"""How right similarity tiers and learned rules are. usage: python -m benchmarks.accuracy [PART...]"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import pandas as pd
import yaml

from benchmarks.people import make_people
from benchmarks.timing import DATA, show, timed
from merge_pipeline.trust.evaluate import score_clusters


def compare(what: str, task: str, rows: pd.DataFrame, folder: Path, repeats: int) -> None:
    rows.to_parquet(folder / "rows.parquet")
    splink = None
    for name in ("splink", "merge"):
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
@click.argument("parts", nargs=-1, type=click.Choice(["febrl", "flights", "people"]))
def main(parts: tuple[str, ...]) -> None:
    for part in parts or ["febrl", "flights", "people"]:
        with tempfile.TemporaryDirectory() as folder:
            globals()[part](Path(folder))


if __name__ == "__main__":
    main()

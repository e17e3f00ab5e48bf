"""The sets with known matches in ../shared/data/linkage, each matched by `{similar: [its fields]}` and nothing else."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import yaml

import merge_pipeline
from benchmarks.timing import DATA

FOLDER = DATA / "linkage"


@dataclass(frozen=True)
class PairCounts:
    right: int
    made: int
    true: int

    @property
    def false(self) -> int:
        return self.made - self.right

    @property
    def precision(self) -> float:
        return self.right / max(self.made, 1)

    @property
    def recall(self) -> float:
        return self.right / max(self.true, 1)

    @property
    def f1(self) -> float:
        return 2 * self.right / max(self.made + self.true, 1)


def all_sets() -> dict[str, dict[str, Any]]:
    """Each set's fields with their types, whether its sources are unique, and the score to reach."""
    return yaml.safe_load((FOLDER / "sets.yaml").read_text())


def frames_of(name: str) -> dict[str, pd.DataFrame]:
    files = sorted(file for file in (FOLDER / name).glob("*.gz") if not file.name.startswith("truth"))
    return {file.name.partition(".")[0]: pd.read_csv(file, dtype=str, keep_default_na=False) for file in files}


def match_set(name: str, is_typed: bool) -> merge_pipeline.MergeResult:
    settings, frames = all_sets()[name], frames_of(name)
    spec = {
        "fields": settings["fields"] if is_typed else {},
        "sources": [{"name": source, "id": "rid", "unique": settings["unique"]} for source in frames],
        "merge": {"match_on": [{"similar": list(settings["fields"])}]},
    }
    return merge_pipeline.merge(spec, frames)


def with_truth(name: str, clusters: pd.DataFrame) -> pd.DataFrame:
    truth = pd.read_csv(FOLDER / name / "truth.csv.gz", dtype=str).set_index("rid")["entity"]
    return clusters.assign(entity=clusters["source_id"].map(truth))


def count_pairs(rows: pd.DataFrame) -> PairCounts:
    """From each row's `source`, `golden_id` and true `entity`. With two sources, only the pairs across them count."""

    def within(*columns: str) -> int:
        sizes = rows.groupby(list(columns), observed=True).size()
        return int((sizes * (sizes - 1) // 2).sum())

    def sharing(*columns: str) -> int:
        return within(*columns) - (within(*columns, "source") if rows["source"].nunique() == 2 else 0)

    return PairCounts(sharing("golden_id", "entity"), sharing("golden_id"), sharing("entity"))

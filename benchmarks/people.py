"""Made-up people, three in ten of them entered twice with mistakes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.feeds import DAY

FIELDS = ["given_name", "surname", "street", "postcode", "birth_date"]
LETTERS = "abcdefghijklmnopqrstuvwxyz"


def make_people(count: int, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    syllables = np.array([a + b + c for a in "bcdfghjklmnprstvwz" for b in "aeiou" for c in ("", "n", "l", "r", "s")])

    def words(distinct: int) -> np.ndarray:
        """A few are common and most are rare, as with real names."""
        vocabulary = np.array(["".join(rng.choice(syllables, rng.integers(2, 4))) for _ in range(distinct)])
        popularity = 1 / (np.arange(distinct) + 20)
        return rng.choice(vocabulary, count, p=popularity / popularity.sum())

    def mistyped(text: str) -> str | None:
        at, draw = rng.integers(len(text)), rng.random()
        other = rng.choice(list("0123456789" if text[at].isdigit() else LETTERS))
        return None if draw < 0.2 else text[:at] + ("" if draw < 0.45 else other) + text[at + 1 :]

    people = pd.DataFrame(
        {
            "entity": np.arange(count),
            "given_name": words(3_000),
            "surname": words(50_000),
            "street": pd.Series(rng.integers(1, 300, count)).astype(str) + " " + words(20_000),
            "postcode": pd.Series(rng.integers(count // 10, size=count) * 7 + 100_000).astype(str),
            "birth_date": pd.Series(np.datetime64("1935-01-01") + rng.integers(26_000, size=count)).dt.strftime(
                "%Y%m%d"
            ),
        }
    )
    again = people.sample(frac=0.3, random_state=0).reset_index(drop=True)
    for field in FIELDS:
        wrong = rng.random(len(again)) < 0.2
        again.loc[wrong, field] = [mistyped(text) for text in again.loc[wrong, field]]
    return (
        pd.concat([people, again]).sample(frac=1, random_state=0).reset_index(drop=True).reset_index(names="unique_id")
    )


def write_people(folder: Path, count: int) -> pd.DataFrame:
    people = make_people(count)
    people.drop(columns="entity").to_parquet(folder / f"{DAY}.parquet", row_group_size=250_000)
    return people


def write_people_spec(folder: Path, tier: dict[str, object] | None = None, **settings: object) -> Path:
    source = {"name": "crm", "path": "{date}.parquet", "id": "unique_id"}
    merge = {"match_on": [{"similar": FIELDS} | (tier or {})]}
    spec = {"name": "people", "start_date": str(DAY), "sources": [source], "merge": merge}
    (folder / "people.yaml").write_text(json.dumps(spec | settings))
    return folder / "people.yaml"

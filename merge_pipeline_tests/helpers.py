import os
from pathlib import Path

import pandas as pd
import pytest

import merge_pipeline

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
DAY = "2026-03-10"
HOSTILE = '</td><img src=x onerror="document.title=1"><script>document.title=1</script>'
THOROUGH = os.environ.get("THOROUGH") == "1"
PROMISES_IN_FULL = os.environ.get("THOROUGH") in ("1", "promises")  # the tests of ids and of crashes, as in CI
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="needs ../shared/data")


def one_in(count, cases):
    """So that the tests stay quick. With THOROUGH=1, all of them."""
    return cases[:: 1 if THOROUGH else count]


def promise_one_in(count, cases):
    return cases[:: 1 if PROMISES_IN_FULL else count]


def seeds(quick, thorough):
    """SEEDS=100:200 tries those instead."""
    if chosen := os.environ.get("SEEDS"):
        return range(*map(int, chosen.split(":")))
    return range(thorough if PROMISES_IN_FULL else quick)


def merge(spec, date=DAY, **sources):
    return merge_pipeline.merge(spec, {name: pd.DataFrame(rows) for name, rows in sources.items()}, date=date)


def records(frame):
    cells = frame.astype(object).to_numpy(copy=True)
    cells[pd.isna(cells)] = None
    return [dict(zip(frame.columns, row, strict=True)) for row in cells]


def by_members(result):
    """Golden rows by their members, such as ("a1", "b2")."""
    members = {}
    for row in records(result.clusters):
        members.setdefault(row["golden_id"], []).append(f"{row['source']}{row['row']}")
    golden = records(result.golden)
    assert len(golden) == len(members)
    return {tuple(sorted(members[row["golden_id"]])): row for row in golden}

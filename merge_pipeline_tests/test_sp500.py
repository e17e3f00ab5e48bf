import datetime as dt
import itertools
from decimal import Decimal

import pandas as pd
import pytest

from merge_pipeline.columns.arrays import plain_table
from merge_pipeline.spec import load_spec
from merge_pipeline.stewardship.queue import Queue
from merge_pipeline.store.publication import Publication
from merge_pipeline.store.store import open_store
from merge_pipeline_tests.helpers import DATA, THOROUGH, needs_data, one_in
from merge_pipeline_tests.project import cli, run_day

pytestmark = needs_data
SPEC = DATA / "sp500" / "spec.yaml"


def table_on(day, store, table="golden"):
    assert cli("run", SPEC, "--date", day, "--store", store).exit_code == 0
    assert (
        cli("export", SPEC, "--date", day, "--table", table, "-o", store / "t.parquet", "--store", store).exit_code == 0
    )
    return pd.read_parquet(store / "t.parquet")


@pytest.mark.parametrize(
    ("day", "rows", "with_cik", "with_price", "total"),
    one_in(
        3,
        [
            ("2024-10-01", 8008, 8008, 0, "0"),
            ("2024-10-24", 9624, 8067, 501, "110437.6395"),
            ("2024-10-26", 9646, 8091, 0, "0"),
            ("2024-12-01", 9764, 8171, 501, "115061.160"),
        ],
    ),
)
def test_a_day_on_an_empty_store(tmp_path, day, rows, with_cik, with_price, total):
    golden = table_on(day, tmp_path)
    assert (len(golden), golden["cik"].count(), golden["price"].count()) == (rows, with_cik, with_price)
    assert golden["price"].dropna().sum() == Decimal(total)
    assert (golden["ticker"] == "NA").sum() == 1


def test_blackrock_changes_its_cik(tmp_path):
    review = table_on("2024-10-23", tmp_path, "review")
    assert set(review[review["keys"].astype(str).str.contains(r"ticker=BLK\b")]["kind"]) >= {"conflict", "ambiguous"}
    blackrock = table_on("2024-10-24", tmp_path).query("ticker == 'BLK'")
    assert (blackrock["cik"].tolist(), blackrock["price"].count()) == ([2012383], 1)


def test_mega_matrix_hands_its_ticker_to_another_company_and_leads_the_queue(tmp_path):
    run_day(spec := load_spec(SPEC), store := open_store(spec, tmp_path), dt.date(2024, 10, 25))
    publication = Publication.open(store)
    assert publication.table(where={"ticker": "MPU"})["cik"].nunique() == 2
    moves = publication.table("review", {"kind": "key_moved"})
    assert moves["keys"].astype(str).str.contains(r"ticker=MPU\b").sum() == 1

    queue = Queue(publication.key_spec, publication.merged.clusters, publication.merged.recipe)
    cards = queue.folded(queue.worst_first)
    [first] = queue.items(cards[:1], 8, ())
    assert set(first.names.values()) == {"Mega Matrix Inc", "Mega Matrix Corp."}
    [tickers] = queue.patterns
    assert (len(cards) < 40, len(tickers.numbers) > 1300, len(tickers.beyond_rule)) == (True, True, 0)


def test_days_forwards_and_backwards(tmp_path):
    spec = load_spec(SPEC)
    days = list(spec.days())[slice(None) if THOROUGH else slice(19, 29)]  # in which keys move and a source starts
    forwards, backwards = open_store(spec, tmp_path / "forwards"), open_store(spec, tmp_path / "backwards")
    for one_way, other_way in zip(days, reversed(days), strict=True):
        run_day(spec, forwards, one_way)
        run_day(spec, backwards, other_way)
    assert forwards.published_days() == days
    for day, table in itertools.product(days, ("golden", "clusters", "review")):
        ours, theirs = (plain_table(Publication.open(store, day).arrow(table)) for store in (forwards, backwards))
        assert ours.equals(theirs), (day, table)

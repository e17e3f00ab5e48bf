"""Reading a store from Python. Without a date, each function answers for the latest published day."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

import pandas as pd

from merge_pipeline.columns.frames import to_frame
from merge_pipeline.days import retired_ids
from merge_pipeline.days.tables import published_table
from merge_pipeline.reporting import explain as explanations
from merge_pipeline.spec import Spec, load_spec
from merge_pipeline.spec.load import SpecLike, as_day
from merge_pipeline.store.records import Manifest
from merge_pipeline.store.store import Store, StoreLocation

Date = dt.date | str | None


def read_table(spec: SpecLike, table: str = "golden", date: Date = None, store: StoreLocation = None) -> pd.DataFrame:
    """golden, clusters, lineage, review, rejects, changes or audit."""
    loaded, opened, manifest = _open(spec, date, store, even_if_pruned=table == "audit")
    return to_frame(published_table(loaded, opened, table, manifest))


def resolve_id(spec: SpecLike, golden_id: str, date: Date = None, store: StoreLocation = None) -> str | None:
    """The id itself, or the one that it was merged into, or None if its entity is gone."""
    loaded, opened, manifest = _open(spec, date, store)
    return retired_ids.resolve(loaded, opened, golden_id, manifest)


def explain(
    spec: SpecLike,
    query: str | Mapping[str, object],
    date: Date = None,
    store: StoreLocation = None,
    history: bool = False,
) -> list[dict[str, Any]]:
    """What `explain --json` prints, for `"vin=V1"`, `{"vin": "V1"}` or a golden id."""
    terms = [query] if isinstance(query, str) else [f"{field}={value}" for field, value in query.items()]
    return explanations.explain(*_open(spec, date, store), explanations.parse_query(terms), history)


def _open(
    spec: SpecLike, date: Date, store: StoreLocation, even_if_pruned: bool = False
) -> tuple[Spec, Store, Manifest]:
    loaded = load_spec(spec)
    opened = Store(loaded, store)
    return loaded, opened, opened.require_manifest(as_day(date) if date else None, even_if_pruned)

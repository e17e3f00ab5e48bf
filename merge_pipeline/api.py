"""Reading a store from Python. Without a date, each function answers for the latest published day.

Where one takes a spec, it uses only its name and its folder. The spec's own folder in the store will do as well.
"""

import datetime as dt
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from merge_pipeline.columns.frames import to_frame
from merge_pipeline.spec import load_spec
from merge_pipeline.spec.load import SpecLike, as_day, name_and_folder
from merge_pipeline.store import events
from merge_pipeline.store.publication import Publication, Where, published_table
from merge_pipeline.store.store import Store, StoreLocation, store_location

Date = dt.date | str | None


def open_publication(spec: SpecLike, date: Date = None, store: StoreLocation = None) -> Publication:
    """One published day, as in `open_publication("merge-store/vehicles", "2026-03-14")`."""
    return Publication.open(find_store(spec, store), as_day(date) if date else None)


def read_table(
    spec: SpecLike, table: str = "golden", date: Date = None, store: StoreLocation = None, where: Where = None
) -> pd.DataFrame:
    """golden, clusters, lineage, review, rejects, changes, crosswalk, corrections, history, audit or events."""
    return to_frame(published_table(find_store(spec, store), table, as_day(date) if date else None, where)[1])


def read_events(spec: SpecLike, after: int = 0, store: StoreLocation = None) -> pd.DataFrame:
    """The changes to the latest golden table, from the one that follows the `sequence` given as `after`."""
    return to_frame(events.read_events(find_store(spec, store), int(after)))


def resolve_id(spec: SpecLike, golden_id: str, date: Date = None, store: StoreLocation = None) -> str | None:
    """The id itself, or the one that it was merged into, or None if its entity is gone."""
    return open_publication(spec, date, store).resolve(golden_id)


def explain(
    spec: SpecLike,
    query: str | Mapping[str, object],
    date: Date = None,
    store: StoreLocation = None,
    history: bool = False,
) -> list[dict[str, Any]]:
    """What `explain --json` prints, for `"vin=V1"`, `{"vin": "V1"}` or a golden id."""
    return open_publication(spec, date, store).entities(query, history)


def match_record(
    spec: SpecLike, record: Mapping[str, Any], source: str | None = None, date: Date = None, store: StoreLocation = None
) -> dict[str, Any]:
    """Which entity a record would join, and why. It is a mapping of fields, or of the columns of `source`.

    Nothing is written. This needs the whole spec, and not only its folder in the store.
    """
    from merge_pipeline.stewardship.match_record import would_join

    loaded = load_spec(spec)
    return would_join(loaded, open_publication(loaded, date, store), record, source)


def find_store(spec: SpecLike, store: StoreLocation) -> Store:
    if isinstance(spec, str | os.PathLike) and ("://" in os.fspath(spec) or os.path.isdir(spec)):
        location, _, name = store_location(Path(), spec).rpartition("/")
        return Store(location, name)
    name, folder = name_and_folder(spec)
    return Store(store_location(folder, store), name)

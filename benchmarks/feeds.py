"""Made-up vehicle feeds, with 2.2 rows for each vehicle."""

import datetime as dt
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
import yaml

DAY = dt.date(2026, 3, 10)
NEXT_DAY = DAY + dt.timedelta(1)
SOURCES = ("orders", "inventory", "listings")
COVERAGE = (0.9, 0.7, 0.6)
WITH_VIN = (0.7, 0.9, 0.95)
WITH_VON = (1.0, 0.8, 0.3)
# Field: how many values it has, and the share of rows that have one.
NUMBERS = {"price": (70_000, 0.9), "msrp": (70_000, 0.8), "mileage": (500, 0.7)}
LABELS = {
    "offer": (20, 0.5),
    "dealer_code": (3000, 0.9),
    "model": (40, 0.95),
    "trim": (200, 0.8),
    "color": (30, 0.8),
    "status": (8, 0.9),
}
FIELDS = ["vin", "von", *NUMBERS, *LABELS]
LATEST = ["price", "dealer_code"]
COALESCE = {"coalesce": {"use_latest": LATEST, "evict_stale": ["offer"]}}


def serial(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.utf8_replace_slice(pa.array(numbers + 10**8).cast(pa.string()), 0, 0, prefix)


def make_feed(
    vehicles: int,
    coverage: float,
    with_vin: float,
    with_von: float,
    seed: int,
    more_columns: int = 0,
    agreeing: Sequence[str] = (),
) -> pa.Table:
    """Values are random, except that an `agreeing` field has its vehicle's own value in 98% of the rows."""
    rng = np.random.default_rng(seed)
    vehicle = rng.permutation(vehicles)[: int(vehicles * coverage)]
    count, draw = len(vehicle), rng.random(len(vehicle))

    def some(values: Any, share: float) -> pa.Array:
        return pc.if_else(rng.random(count) < share, values, None)

    columns = {
        "vin": pc.if_else(draw < with_vin, serial("1ZZMP4AB", vehicle * 7), None),
        "von": pc.if_else(draw > 1 - with_von, serial("", vehicle), None),
        "last_seen": pa.array(np.datetime64(DAY) - rng.choice([0, 1, 2, 7], count, p=[1 / 2, 1 / 6, 1 / 6, 1 / 6])),
    }
    for field, (distinct, share) in NUMBERS.items():
        columns[field] = some(rng.integers(distinct, size=count) + distinct // 3, share)
    for field, (distinct, share) in (LABELS | {f"extra_{i}": (50, 0.8) for i in range(more_columns)}).items():
        label = rng.integers(distinct, size=count)
        if field in agreeing:
            own = np.random.default_rng(distinct).integers(distinct, size=vehicles)[vehicle]
            label = np.where(rng.random(count) < 0.98, own, label)
        columns[field] = some(pa.array([f"{field} {n}" for n in range(distinct)]).take(label), share)
    return pa.table(columns)


def write_feed(table: pa.Table, folder: Path, source: str, extension: str = "parquet", day: dt.date = DAY) -> None:
    (folder / source).mkdir(parents=True, exist_ok=True)
    path = folder / source / f"{day}.{extension}"
    if extension == "csv":
        arrow_csv.write_csv(table, path, arrow_csv.WriteOptions(quoting_style="none"))
    else:
        pq.write_table(table, path)


def write_feeds(
    folder: Path,
    vehicles: int,
    *,
    all_forms: bool = False,
    more_columns: int = 0,
    agreeing: Sequence[str] = (),
    owners: int = 0,
) -> None:
    """With `all_forms`, also as CSV, and for a second day on which 2% of the rows have another price."""
    for seed, (source, *shares) in enumerate(zip(SOURCES, COVERAGE, WITH_VIN, WITH_VON, strict=True)):
        table = make_feed(vehicles, *shares, seed, more_columns, agreeing)
        if owners:
            rng = np.random.default_rng([seed, owners])
            owner = serial("A", rng.integers(owners, size=table.num_rows))
            table = table.append_column("owner", pc.if_else(rng.random(table.num_rows) < 0.9, owner, None))
        write_feed(table, folder, source)
        if all_forms:
            write_feed(table, folder, source, "csv")
            price = pc.add(table["price"], (np.random.default_rng(seed).random(table.num_rows) < 0.02).astype(np.int64))
            seen = pc.add(table["last_seen"].cast(pa.int32()), pa.scalar(1, pa.int32())).cast(pa.date32())
            table = (
                table.drop_columns(["price", "last_seen"])
                .append_column("price", price)
                .append_column("last_seen", seen)
            )
            write_feed(table, folder, source, day=NEXT_DAY)


def write_owners(folder: Path, count: int) -> Path:
    """A spec for the feeds' owners to refer to."""
    write_feed(
        pa.table({"owner_id": serial("A", np.arange(count)), "tax_id": serial("T", np.arange(count))}),
        folder,
        "register",
    )
    source = {"name": "register", "path": "register/{date}.parquet", "id": "owner_id"}
    spec = {"name": "owners", "start_date": str(DAY), "sources": [source], "merge": {"match_on": [["tax_id"]]}}
    (folder / "owners.yaml").write_text(yaml.safe_dump(spec))
    return folder / "owners.yaml"


def write_spec(
    folder: Path,
    name: str,
    merge: dict[str, Any] = COALESCE,
    extension: str = "parquet",
    sources: Any = SOURCES,
    settings: Sequence[dict[str, Any]] = (),
    **more: Any,
) -> Path:
    spec = {
        "name": "vehicles",
        "start_date": str(DAY),
        "fields": {"vin": "vin"} | (dict.fromkeys(NUMBERS, "integer") if extension == "csv" else {}),
        "sources": [{"name": source, "path": f"{source}/{{date}}.{extension}"} for source in sources],
        "merge": {"match_on": [["vin"], ["von"]]} | merge,
    }
    for source, own in zip(spec["sources"], settings, strict=False):
        source.update(own)
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(spec | more))
    return folder / f"{name}.yaml"

"""The benchmark's golden table by other means. usage: python -m benchmarks.peers NAME FOLDER OUTPUT

The hand-written ones take every shortcut that the data allows: no cleaning, repeated keys, ambiguity, ids, lineage or
checks. Each imports only its own library.
"""

import datetime as dt
import sys

DAY = dt.date(2026, 3, 10)
SOURCES = ("orders", "inventory", "listings")
LATEST = ["price", "dealer_code"]
LABELS = ["offer", "dealer_code", "model", "trim", "color", "status"]
FIRST = ["vin", "von", "msrp", "mileage", "offer", "model", "trim", "color", "status"]


def with_merge(files: list[str], output: str) -> None:
    import pyarrow.parquet as pq

    import merge_pipeline

    tables = {source: pq.read_table(file, read_dictionary=LABELS) for source, file in zip(SOURCES, files, strict=True)}
    rules = {"match_on": [["vin"], ["von"]], "coalesce": {"use_latest": LATEST, "evict_stale": ["offer"]}}
    merge_pipeline.merge({"fields": {"vin": "vin"}, "merge": rules}, tables, DAY).export(output)


def with_duckdb(files: list[str], output: str) -> None:
    import duckdb

    def dated(file: str) -> str:
        seen = ", ".join(f"case when {f} is not null then last_seen end as {f}_seen" for f in LATEST)
        return f"select * replace (case when last_seen = '{DAY}' then offer end as offer), {seen} from '{file}'"

    picks = [f"coalesce(known.{f}, new.{f}) as {f}" for f in FIRST] + [
        "greatest(known.last_seen, new.last_seen) as last_seen"
    ]
    for f in LATEST:
        picks.append(
            f"case when new.{f}_seen > known.{f}_seen then new.{f} else coalesce(known.{f}, new.{f}) end as {f}"
        )
        picks.append(f"greatest(known.{f}_seen, new.{f}_seen) as {f}_seen")
    duckdb.execute("set preserve_insertion_order = false")
    merged = dated(files[0])
    for i, file in enumerate(files[1:]):
        duckdb.execute(f"create table known{i} as {merged}; create table new{i} as {dated(file)}")
        duckdb.execute(f"""
            create table link{i} as
            select new.rowid as new_row,
                   case when by_vin.vin is not null then by_vin.rowid
                        when new.vin is null or by_von.vin is null then by_von.rowid end as known_row
            from new{i} new left join known{i} by_vin on new.vin = by_vin.vin
            left join known{i} by_von on new.von = by_von.von""")
        linked = f"select new{i}.*, known_row from new{i} join link{i} on new_row = new{i}.rowid"
        merged = f"select {', '.join(picks)} from known{i} known full join ({linked}) new on known_row = known.rowid"
    duckdb.execute(f"copy (select {', '.join(FIRST + LATEST)}, last_seen from ({merged})) to '{output}'")


def with_polars(files: list[str], output: str) -> None:
    import polars as pl

    def dated(file: str) -> pl.LazyFrame:
        seen = {f"{f}_seen": pl.when(pl.col(f).is_not_null()).then("last_seen") for f in LATEST}
        return pl.scan_parquet(file).with_columns(offer=pl.when(pl.col("last_seen") == DAY).then("offer"), **seen)

    picks = {f: pl.coalesce(f, f"{f}_new") for f in FIRST}
    picks |= {f: pl.max_horizontal(f, f"{f}_new") for f in ["last_seen", *(f"{f}_seen" for f in LATEST)]}
    for f in LATEST:
        picks[f] = (
            pl.when(pl.col(f"{f}_seen_new") > pl.col(f"{f}_seen"))
            .then(f"{f}_new")
            .otherwise(pl.coalesce(f, f"{f}_new"))
        )
    merged = dated(files[0]).collect()
    for file in files[1:]:
        known = merged.lazy().with_row_index("row")
        new = dated(file).join(known.select("vin", vin_row="row").drop_nulls(), "vin", "left")
        new = new.join(
            known.select("von", von_row="row", has_vin=pl.col("vin").is_not_null()).drop_nulls(), "von", "left"
        )
        row = pl.coalesce("vin_row", pl.when(pl.col("vin").is_null() | ~pl.col("has_vin")).then("von_row"))
        merged = known.join(new.with_columns(row=row), "row", "full", suffix="_new").select(**picks).collect()
    merged.select(*FIRST, *LATEST, "last_seen").write_parquet(output, compression="snappy")


def with_pandas(files: list[str], output: str) -> None:
    import pandas as pd

    def dated(file: str) -> pd.DataFrame:
        frame = pd.read_parquet(file, dtype_backend="pyarrow")
        seen = {f"{f}_seen": frame["last_seen"].where(frame[f].notna()) for f in LATEST}
        return frame.assign(offer=frame["offer"].where(frame["last_seen"] == DAY), **seen)

    merged = dated(files[0])
    for file in files[1:]:
        known, new = merged.reset_index(names="row"), dated(file)
        by_vin = new[["vin"]].merge(known[["vin", "row"]].dropna(), "left", "vin")
        by_von = new[["von"]].merge(known[["von", "row", "vin"]].dropna(subset="von"), "left", "von")
        row = by_vin["row"].fillna(by_von["row"].where(new["vin"].isna() | by_von["vin"].isna()))
        both = known.merge(new.assign(row=row), "outer", "row", suffixes=("", "_new"))
        merged = pd.DataFrame({f: both[f].fillna(both[f"{f}_new"]) for f in FIRST})
        for seen, fields in {"last_seen": [], **{f"{f}_seen": [f] for f in LATEST}}.items():
            is_newer = (both[f"{seen}_new"] > both[seen]).fillna(False) | both[seen].isna()
            merged = merged.assign(**{f: both[f].mask(is_newer, both[f"{f}_new"]) for f in [seen, *fields]})
    merged[[*FIRST, *LATEST, "last_seen"]].to_parquet(output)


def with_splink(files: list[str], output: str) -> None:
    """Links on VIN or VON, which also joins the few bridges that tiers leave for review."""
    import duckdb
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on

    database = duckdb.connect()
    feeds = " union all ".join(f"select *, {priority} as priority from '{file}'" for priority, file in enumerate(files))
    database.execute(f"create table feeds as select *, row_number() over () as unique_id from ({feeds})")
    settings = SettingsCreator(
        "dedupe_only",
        blocking_rules_to_generate_predictions=[block_on("vin"), block_on("von")],
        retain_matching_columns=False,
    )
    linker = Linker(DuckDBAPI(database).register("feeds"), settings, log_level="ERROR")
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(linker.inference.deterministic_link())
    picks = [f"arg_min({f}, priority) {f'filter (last_seen = {str(DAY)!r})' * (f == 'offer')} as {f}" for f in FIRST]
    picks += [f"arg_min({f}, priority - 3 * (last_seen - date '{DAY}')) as {f}" for f in LATEST]
    golden = f"select {', '.join(picks)}, max(last_seen) as last_seen from {clusters.physical_name} group by cluster_id"
    database.execute(f"copy ({golden}) to '{output}'")


if __name__ == "__main__":
    name, folder, output = sys.argv[1:]
    globals()[f"with_{name}"]([f"{folder}/{source}/{DAY}.parquet" for source in SOURCES], output)

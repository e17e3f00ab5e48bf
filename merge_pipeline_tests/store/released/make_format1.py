"""Write a small store, and what its tables held, as a fixture.

Run it with the commit that released the format installed: python make_format1.py format1.zip
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import merge_pipeline

SOURCES = """\
start_date: 2026-03-01
end_date: 2026-03-06
fields: {vin: vin, price: decimal, views: integer}
sources:
  - {name: orders, path: "orders/{date}.csv", id: row_id}
  - {name: lot, path: "lot/{date}.csv"}
"""
SPECS = {
    "cars.yaml": f"""name: cars\n{SOURCES}overrides: overrides.yaml
merge:
  match_on: [[vin], [stock]]
  coalesce: {{use_latest: [price]}}
  column_selection: {{views: [sum]}}
  options: [audit_preferred]
""",
    "whole.yaml": f"""name: whole\n{SOURCES}merge:
  match_on: [[vin], [stock]]
  master_selection: [most_filled]
  options: [member_is_preferred]
""",
    "overrides.yaml": "- {set: {color: Ember Red}, where: {stock: S1}, reason: repainted}\n",
}
V1, V2, V3, V4, V5 = (f"1ZZMP4AB7TD10000{n}" for n in range(1, 6))
ORDERS = "row_id,vin,stock,color,views"
LOT = "vin,stock,model,price,views"
FILES = {
    "orders/2026-03-01.csv": [ORDERS, f"r1,{V1},S1,Red,1", "r2,,S2,Crème,2"],
    "lot/2026-03-01.csv": [LOT, f"{V1},S1,Mesa,41000.50,10", f"{V2},,Brio,23000,20", f"{V4},S4,Alto,9000,5"],
    # The order gains its VIN, and two entities merge.
    "orders/2026-03-02.csv": [ORDERS, f"r1,{V1},S1,Red,1", f"r2,{V2},S2,Crème,3"],
    "lot/2026-03-03.csv": [LOT, f"{V3},S3,Withdrawn,1,1"],
    # Stock number S4 is used again. Format 1 took that for a correction.
    "lot/2026-03-04.csv": [LOT, f"{V1},S1,Mesa,39999.99,12", f"{V2},,Brio,soon,25", f"{V5},S4,Vela,52000,1"],
    "orders/2026-03-05.csv": [ORDERS, f"r1,{V1},S1,Red,4", f"r2,{V2},S2,Crème,3", "r3,,S9,Blue,", "r4,,,Green,7"],
}
TABLES = ("golden", "clusters", "lineage", "review", "rejects", "changes", "audit")


def command(*arguments):
    subprocess.run([sys.executable, "-m", "merge_pipeline", *map(str, arguments)], check=True)


def tables_of(spec):
    found = {}
    for day in (f"2026-03-0{n}" for n in range(1, 6)):
        for table in TABLES:
            try:
                frame = merge_pipeline.read_table(spec, table, day)
            except merge_pipeline.MergeError:
                continue
            found[f"{spec.stem} {day} {table}"] = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return found


def main(output):
    folder = Path(tempfile.mkdtemp())
    for name, text in (SPECS | {name: "\n".join([*lines, ""]) for name, lines in FILES.items()}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    cars, whole = folder / "cars.yaml", folder / "whole.yaml"
    command("withdraw", cars, "lot", "--date", "2026-03-03")
    command("run", cars, "--date", "2026-03-01", "--to", "2026-03-05")
    command("run", whole, "--date", "2026-03-05")
    first_ids = merge_pipeline.read_table(cars, date="2026-03-01")["golden_id"]
    command("prune", cars, "--before", "2026-03-03", "--spare-hours", "0", "--yes")
    expected = {
        "tables": tables_of(cars) | tables_of(whole),
        "resolved": {golden_id: merge_pipeline.resolve_id(cars, golden_id) for golden_id in first_ids},
    }
    (folder / "expected.json").write_text(
        json.dumps(expected, default=lambda value: getattr(value, "tolist", value.__str__)())
    )
    for gone in ("orders", "lot", "merge-store/.dagster"):
        shutil.rmtree(folder / gone)
    shutil.make_archive(output.removesuffix(".zip"), "zip", folder)


if __name__ == "__main__":
    main(sys.argv[1])

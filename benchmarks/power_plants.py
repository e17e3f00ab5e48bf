"""Operators, plants and units from ../shared/data/power by the specs in power/, scored against JRC's own links.

A pair is a JRC plant and another registry's id. It is made if one golden row holds both, and true if links.csv.gz has
it. A link whose target is not in that registry's file is left out. Only the plants that still have a link to the
registry are scored, since an empty cell often stands for a match that JRC did not record. The strict precision takes
such a cell at its word: it counts the pairs made for every plant that the file lists.

The specs were tuned on every other country, in alphabetical order. The links say nothing of operators.
"""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import merge_pipeline
from benchmarks.linkage import PairCounts
from benchmarks.timing import DATA

FOLDER = DATA / "power"
SPECS = Path(__file__).parent / "power"
DAY = "2026-01-01"
REGISTRIES = {"geodb_id": "GEODB", "eprtr_id": "E-PRTR"}


@dataclass(frozen=True)
class Golden:
    operators: pd.DataFrame
    plants: pd.DataFrame
    units: pd.DataFrame


def build(store: Path) -> Golden:
    command = [sys.executable, "-m", "merge_pipeline", "run", str(SPECS), "--date", DAY, "--store", str(store)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return Golden(*(merge_pipeline.read_table(store / name) for name in ("operators", "plants", "units")))


def raw(name: str) -> pd.DataFrame:
    return pd.read_csv(FOLDER / f"{name}.csv.gz", dtype=str)


def halves() -> dict[str, set[str]]:
    """The codes of JRC's plants."""
    units = raw("jrc_units").dropna(subset="eic_p")
    countries = sorted(set(units["country"]))
    parts = {"tuned half": countries[::2], "held-back half": countries[1::2], "all": countries}
    return {name: set(units.loc[units["country"].isin(part), "eic_p"]) for name, part in parts.items()}


def true_pairs(field: str) -> set[tuple[str, str]]:
    links = raw("links")
    if field == "geodb_id":
        targets, known = "GEODB" + links["GEO_id"].str.zfill(7), set(raw("geodb_plants")["gppd_idnr"])
    else:
        targets, known = links["eprtr_facilityID"], set(raw("eprtr_plants")["FacilityID"])
    return {(plant, target) for plant, target in zip(links["eic_p"], targets, strict=True) if target in known}


def count_pairs(plants: pd.DataFrame, field: str, among: set[str], is_strict: bool = False) -> PairCounts:
    true = {pair for pair in true_pairs(field) if pair[0] in among}
    scored = among & set(raw("links")["eic_p"]) if is_strict else {plant for plant, _ in true}
    pairs = plants[["jrc_id", field]].explode("jrc_id").dropna().itertuples(index=False, name=None)
    made = {pair for pair in pairs if pair[0] in scored}
    return PairCounts(len(made & true), len(made), len(true))


def count_units(golden: Golden, field: str) -> tuple[int, int]:
    """How many units refer to a plant that holds a linked id, and of how many whose JRC plant has a link."""
    true = true_pairs(field)
    units = golden.units[golden.units["eic_p"].isin({plant for plant, _ in true})]
    held = units["plant"].map(golden.plants.set_index("golden_id")[field])
    return sum(pair in true for pair in zip(units["eic_p"], held, strict=True)), len(units)


def main() -> None:
    with tempfile.TemporaryDirectory() as store:
        golden = build(Path(store))
    operators, plants, units = golden.operators, golden.plants, golden.units

    print("| JRC to | countries | links | precision | recall | strict precision |\n" + "| --- " * 6 + "|")
    for field, registry in REGISTRIES.items():
        for half, among in halves().items():
            pairs, strict = count_pairs(plants, field, among), count_pairs(plants, field, among, is_strict=True)
            scores = f"{pairs.precision:.3f} | {pairs.recall:.3f} | {strict.precision:.3f}"
            print(f"| {registry} | {half} | {pairs.true} | {scores} |")

    in_jrc, in_eprtr = plants.dropna(subset="jrc_units_last_seen"), plants.dropna(subset="eprtr_id")
    print(f"\n{len(plants)} plants, of which JRC has {len(in_jrc)}, with {in_jrc['capacity_mw'].sum():.0f} MW")
    print(f"{len(operators)} operators, not scored, since the links have no truth for them")
    print(f"{in_eprtr['operator'].isin(operators['golden_id']).sum()} of {len(in_eprtr)} E-PRTR plants refer to one")
    print(f"{units['plant'].isin(plants['golden_id']).sum()} of {len(units)} units refer to a plant")
    for field, registry in REGISTRIES.items():
        right, linked = count_units(golden, field)
        print(f"{right} of {linked} units with a link to {registry} refer to a plant that holds the linked id")


if __name__ == "__main__":
    main()

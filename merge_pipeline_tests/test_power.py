"""The specs in benchmarks/power, on the real registries."""

import pytest

from benchmarks.power_plants import build, count_pairs, count_units, halves, raw
from merge_pipeline_tests.helpers import needs_data, one_in

pytestmark = needs_data


@pytest.fixture(scope="module")
def golden(tmp_path_factory):
    return build(tmp_path_factory.mktemp("power"))


@pytest.mark.parametrize(
    ("field", "precision", "recall"), one_in(2, [("geodb_id", 0.97, 0.73), ("eprtr_id", 0.95, 0.70)])
)
def test_plants_match_as_jrc_links_them(golden, field, precision, recall):
    pairs = count_pairs(golden.plants, field, halves()["all"])
    assert pairs.precision >= precision
    assert pairs.recall >= recall


def test_capacity_is_counted_once(golden):
    units = raw("jrc_units").astype({"capacity_p": float, "capacity_g": float})
    units["jrc_id"] = units["eic_p"].fillna(units["name_p"])
    # Two plants in Kosovo have a name and a figure for each unit, under one code.
    stated = units.drop_duplicates(["jrc_id", "name_p"]).groupby("jrc_id")["capacity_p"].sum(min_count=1)
    of_units = units.groupby("jrc_id")["capacity_g"].sum()
    repeated = units[units["eic_g"].notna() & units.duplicated("eic_g")].groupby("jrc_id")["capacity_g"].sum()

    plants = golden.plants.dropna(subset="jrc_units_last_seen").set_index("golden_id")
    parts = plants["jrc_id"].explode()
    assert sorted(parts) == sorted(of_units.index)

    def total(figures):
        return parts.map(figures).groupby("golden_id").sum(min_count=1)

    expected = total(stated).fillna(total(of_units)) - total(repeated).fillna(0)
    assert plants["capacity_mw"].astype(float).to_dict() == pytest.approx(expected.to_dict())
    whatever_is_matched = stated.fillna(of_units).sum() - repeated.sum()
    assert float(plants["capacity_mw"].sum()) == pytest.approx(whatever_is_matched, rel=0.0005)


def test_a_plant_that_jrc_lacks_has_the_capacity_in_geodb(golden):
    plants = golden.plants[golden.plants["jrc_units_last_seen"].isna()].dropna(subset="geodb_id")
    stated = raw("geodb_plants").set_index("gppd_idnr")["capacity_mw"].astype(float)
    assert list(plants["capacity_mw"].astype(float)) == pytest.approx(list(stated[plants["geodb_id"]]), nan_ok=True)


def test_every_unit_refers_to_its_plant(golden):
    units = raw("jrc_units")
    assert len(golden.units) == units["eic_g"].nunique() + units["eic_g"].isna().sum()
    plant_of = golden.plants.explode("jrc_id").dropna(subset="jrc_id").set_index("jrc_id")["golden_id"]
    assert list(golden.units["plant"]) == list(plant_of[golden.units["eic_p"].fillna(golden.units["name_p"])])


@pytest.mark.parametrize(("field", "share"), [("geodb_id", 0.71), ("eprtr_id", 0.72)])
def test_units_reach_the_other_registries(golden, field, share):
    right, linked = count_units(golden, field)
    assert right / linked >= share


def test_a_plant_refers_to_an_operator_if_eprtr_names_one(golden):
    named = raw("eprtr_plants").dropna(subset="ParentCompanyName")["FacilityID"]
    plants = golden.plants.dropna(subset="operator")
    assert set(plants["eprtr_id"]) == set(named)
    assert plants["operator"].isin(golden.operators["golden_id"]).all()

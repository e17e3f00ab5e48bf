"""Where `link_bridges`, `match_aliases` and `on_ambiguous: freshest` join, and where they hold back."""

import pytest

from merge_pipeline_tests.matching.stories import matched, on, overridden

BRIDGES = on("vin", "von", link_bridges=True)
FRESHEST = on("vin", "von", on_ambiguous="freshest")


@pytest.mark.parametrize("sources", [{"a": ",O1", "b": "V1,"}, {"a": "V1,", "b": ",O1"}], ids=["order", "listing"])
def test_a_bridge_links_whichever_cluster_came_first_and_leaves_nothing_to_review(sources):
    found = matched(BRIDGES, "vin,von", **sources, c="V1,O1")
    assert (found.entities, found.review) == ({"a1 b1 c1"}, [])


def test_a_bridge_to_two_clusters_links_neither():
    spec = BRIDGES | {"sources": [{"name": "a", "unique": True}, {"name": "b"}, {"name": "c"}]}
    found = matched(spec, "vin,von", a=",O1 / ,O1", b="V1,", c="V1,O1")
    assert (found.entities, found.review) == ({"a1", "a2", "b1 c1"}, [("bridge", "a1 a2 c1")])


def test_a_bridge_heeds_its_tiers_veto_for_every_member():
    spec = on("vin", {"fields": ["von"], "unless": "a.make <> b.make"}, link_bridges=True)
    found = matched(spec, "vin,von,make", a=",O1,Ford", b="V1,,Kia", c="V1,O1,")
    assert found.entities == {"a1", "b1 c1"}


def test_a_bridge_does_not_link_clusters_that_are_kept_apart(project):
    spec = overridden(project, BRIDGES, {"keep_apart": [{"n": "1"}, {"n": "2"}]})
    assert matched(spec, "vin,von,n", a=",O1,1 / V1,,2", b="V1,O1,3").entities == {"a1", "a2 b1"}


def test_two_aliases_do_not_bring_two_vins_into_one_cluster():
    spec = on("vin", "von", "stock", match_aliases=True)
    order = ",O1,S1 / ,O1,S2 / ,O1,S3"
    assert matched(spec, "vin,von,stock", a=order, b="V1,,S2").rows["b1"]["outcome"] == "alias"
    assert matched(spec, "vin,von,stock", a=order, b="V1,,S2 / V2,,S3").entities == {"a1 a2 a3", "b1", "b2"}


def test_an_alias_of_two_clusters_is_ambiguous():
    found = matched(on("vin", "von", match_aliases=True), "vin,von", a="V1,O1 / V1,O7 / V2,O2 / V2,O7", b=",O7")
    assert (found.entities, found.rows["b1"]["outcome"]) == ({"a1 a2", "a3 a4", "b1"}, "ambiguous")


def test_a_key_is_as_fresh_as_the_latest_member_that_has_it():
    a = "V1,O7,2026-03-01 / V2,O7,2026-03-05"
    found = matched(FRESHEST, "vin,von,last_seen", a=a, b="V1,O7,2026-03-07 / V2,,2026-03-09", c=",O7,2026-03-09")
    assert (found.entities, found.rows["c1"]["outcome"]) == ({"a1 b1 c1", "a2 b2"}, "freshest")
    assert found.listed("ambiguous") == []


def test_the_freshest_cluster_is_not_joined_if_another_group_fits_it_too():
    """b1 fits both rows of a. b2 has another order number than a1, so it fits a2 alone."""
    spec = on("vin", "von", "stock", on_ambiguous="freshest")
    spec["sources"] = [{"name": "a", "unique": True}, {"name": "b"}]
    header, a = "vin,von,stock,last_seen", ",O1,S7,2026-03-01 / ,,S7,2026-03-09"
    assert matched(spec, header, a=a, b="V1,,S7,2026-03-09").entities == {"a1", "a2 b1"}
    found = matched(spec, header, a=a, b="V1,,S7,2026-03-09 / V2,O2,S7,2026-03-09")
    assert found.entities == {"a1", "a2", "b1", "b2"}


def test_two_groups_do_not_both_join_the_freshest_cluster_by_its_aliases():
    spec = on("vin", "von", "stock", on_ambiguous="freshest", match_aliases=True)
    orders = (("O1", "2026-03-01"), ("O2", "2026-03-09"))
    a = " / ".join(f",{von},{stock},{seen}" for von, seen in orders for stock in (f"S{von}", "S7", "S8"))
    found = matched(spec, "vin,von,stock,last_seen", a=a, b="V1,,S7,2026-03-09 / V2,,S8,2026-03-09")
    assert found.entities == {"a1 a2 a3", "a4 a5 a6", "b1", "b2"}


def test_the_freshest_cluster_is_not_joined_against_a_steward(project):
    spec = overridden(project, FRESHEST, {"keep_apart": [{"vin": "V2"}, {"source": "b", "von": "O7"}]})
    found = matched(spec, "vin,von,last_seen", a="V1,O7,2026-03-01 / V2,O7,2026-03-09", b=",O7,2026-03-09")
    assert found.entities == {"a1", "a2", "b1"}

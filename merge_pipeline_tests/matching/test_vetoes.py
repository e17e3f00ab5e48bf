"""`unless`, `unique` and `keep_apart`: what each forbids, and what review then lists."""

from merge_pipeline_tests.matching.stories import matched, on, overridden

FAR = {"fields": ["code"], "unless": "abs(a.lat - b.lat) > 1"}
LAT = {"fields": {"lat": "float"}}
UNIQUE_B = {"sources": [{"name": "a"}, {"name": "b", "unique": True}]}


def test_a_veto_between_sources_is_listed_with_the_rows_that_it_is_about():
    found = matched(on(FAR) | LAT, "code,lat", a="AAA,10 / BBB,20", b="AAA,50 / BBB,20.5")
    assert (found.entities, found.review) == ({"a1", "b1", "a2 b2"}, [("vetoed", "a1 b1")])


def test_one_member_is_enough_to_veto_a_cluster():
    found = matched(on(FAR) | LAT, "code,lat", a="AAA,11", b="AAA,10", c="AAA,12")
    assert (found.entities, found.review) == ({"a1 b1", "c1"}, [("vetoed", "b1 c1")])


def test_a_vetoed_cluster_is_no_rival_to_the_one_that_fits():
    assert matched(on(FAR) | LAT, "code,lat", a="AAA,10 / AAA,50", b="AAA,50").entities == {"a1", "a2 b1"}


def test_a_vetoed_row_tries_its_next_tier_where_the_veto_does_not_count():
    found = matched(on(FAR, "name") | LAT, "code,name,lat", a="AAA,North,10", b="AAA,North,50")
    assert (found.entities, found.rows["b1"]["tier"], found.review) == ({"a1 b1"}, 2, [])


def test_either_row_may_be_a():
    spec = on({"fields": ["code"], "unless": "a.lat > b.lat"}) | LAT
    assert matched(spec, "code,lat", a="AAA,1 / BBB,2", b="AAA,2 / BBB,1").entities == {"a1", "a2", "b1", "b2"}


def test_an_expression_that_fails_on_a_pair_forbids_it():
    spec = on({"fields": ["code"], "unless": "cast(a.floor as integer) <> cast(b.floor as integer)"})
    assert matched(spec, "code,floor", a="AAA,1 / BBB,2", b="AAA,ground / BBB,2").entities == {"a1", "b1", "a2 b2"}


def test_rows_of_a_unique_source_are_not_listed_as_vetoed():
    assert matched(on(FAR) | LAT | UNIQUE_B, "code,lat", a="BBB,1", b="AAA,10 / AAA,50").review == []


def test_a_cluster_with_a_row_of_a_unique_source_takes_no_second_one_and_lists_no_veto():
    found = matched(on("name", FAR) | LAT | UNIQUE_B, "name,code,lat", a="North,AAA,10", b="North,,10 / ,AAA,50")
    assert (found.entities, found.review) == ({"a1 b1", "b2"}, [])


def test_a_link_joins_rows_of_a_unique_source(project):
    spec = overridden(project, on("vin"), {"link": [{"n": "1"}, {"n": "2"}]}, sources={"a": {"unique": True}})
    assert matched(spec, "vin,n", a="V1,1 / V1,2 / V1,3").entities == {"a1 a2", "a3"}


def test_to_be_kept_from_one_candidate_is_not_to_join_the_other(project):
    spec = overridden(project, on("vin", "von"), {"keep_apart": [{"vin": "V1"}, {"source": "b", "von": "O7"}]})
    found = matched(spec, "vin,von", a="V1,O7 / V2,O7", b=",O7")
    assert (found.entities, found.listed("ambiguous")) == ({"a1", "a2", "b1"}, ["a1 a2 b1"])


def test_a_row_that_is_kept_from_its_only_candidate_tries_its_next_tier(project):
    spec = overridden(project, on("vin", "von"), {"keep_apart": [{"n": "1"}, {"n": "3"}]})
    assert matched(spec, "vin,von,n", a="V1,,1 / ,O7,2", b="V1,O7,3").entities == {"a1", "a2 b1"}

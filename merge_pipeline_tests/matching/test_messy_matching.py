import random

import pytest

from merge_pipeline import build_definitions, explain
from merge_pipeline_tests.helpers import DATA, by_members, merge, needs_data, records
from merge_pipeline_tests.project import cli
from merge_pipeline_tests.test_against_model import random_sources

TIERS = {"match_on": [["vin"], ["von"]]}


def clusters(merge_block, fields=None, **sources):
    return {" ".join(members) for members in by_members(merge({"merge": merge_block, "fields": fields}, **sources))}


@pytest.mark.parametrize(
    ("field", "same", "different"),
    [
        ({"normalize": "alphanumeric"}, ["BRK.B", "brk-b"], "BRKA"),
        ({"normalize": "accents"}, ["Søren Müller", "Soren Muller"], "Soren Miller"),
        ({"normalize": "accents"}, ["Иванов", "ИВАНОВ"], "Ivanov"),
        ({"normalize": ["leading_zeros", "alphanumeric"]}, ["0-07", "7"], "70"),
        ({"normalize": "email"}, ["A.B+x@GoogleMail.com", "Ab <ab@gmail.com>"], "a.b@example.com"),
        ({"normalize": "email"}, ["mailto:a.b@example.com", "A.B+1@example.com"], "ab@example.com"),
        ({"normalize": "phone", "phone_region": "US"}, ["(202) 555-0101", "+1 202 555 0101"], "+44 202 555 0101"),
    ],
)
def test_normalizing_is_for_comparing_only(field, same, different):
    result = merge({"fields": {"k": field}, "merge": {"match_on": [["k"]]}}, a=[{"k": k} for k in (*same, different)])
    assert {members: row["k"] for members, row in by_members(result).items()} == {
        ("a1", "a2"): same[0],
        ("a3",): different,
    }


@pytest.mark.parametrize("junk", ["no phone", "tel. 000-000-0000", "ext 1"])
def test_a_phone_with_no_number_in_it_is_no_key(junk):
    fields = {"k": {"normalize": "phone", "phone_region": "US"}}
    assert clusters({"match_on": [["k"]]}, fields, a=[{"k": junk}] * 2) == {"a1", "a2"}


def test_a_tier_that_is_not_decisive():
    rows = {"a": [{"email": "x", "phone": "1"}], "b": [{"email": "y", "phone": "1"}, {"email": "x", "phone": "2"}]}
    assert clusters({"match_on": [{"fields": ["email"], "decisive": False}, ["phone"]]}, **rows) == {"a1 b1 b2"}
    assert clusters({"match_on": [["email"], ["phone"]]}, **rows) == {"a1 b2", "b1"}


def test_aliases_count_only_where_no_own_key_matches():
    a = [{"vin": "V1", "von": "O1"}, {"vin": "V1", "von": "O2"}, {"vin": "V1", "von": "O3"}, {"vin": "V2", "von": "O3"}]
    b = [{"von": "O1"}, {"von": "O2"}, {"von": "O3"}, {"vin": "V9", "von": "O2"}]
    assert clusters(TIERS | {"match_aliases": True}, a=a, b=b[:3]) == {"a1 a2 a3 b1 b2", "a4 b3"}
    assert clusters(TIERS | {"match_aliases": True}, a=a, b=b[3:]) == {"a1 a2 a3", "a4", "b1"}


@pytest.mark.parametrize(
    ("listing", "dealer", "expected"),
    [
        ([{"vin": "V1"}], [{"vin": "V1", "von": "O1"}], {"a1 b1 c1 d1"}),
        ([{"vin": "V1", "von": "O2"}], [{"vin": "V1", "von": "O1"}], {"a1 d1", "b1 c1"}),
        (
            [{"vin": "V1"}, {"vin": "V2"}],
            [{"vin": v, "von": "O1"} for v in ("V1", "V2")],
            {"a1", "b1 c1", "b2 c2", "d1"},
        ),
    ],
    ids=["one to one", "a decisive key differs", "two cars claim the order"],
)
def test_bridges(listing, dealer, expected):
    assert (
        clusters(TIERS | {"link_bridges": True}, a=[{"von": "O1"}], b=listing, c=dealer, d=[{"von": "O1"}]) == expected
    )


def test_a_cluster_that_one_bridge_has_linked_is_not_linked_by_another():
    a = [{"vin": "V1"}, {"vin": "V2"}, {"von": "O1", "stock": "S2"}]
    b = [{"vin": "V1", "von": "O1"}, {"vin": "V2", "stock": "S2"}]
    result = merge({"merge": {"match_on": [["vin"], ["von"], ["stock"]], "link_bridges": True}}, a=a, b=b)
    assert set(by_members(result)) == {("a1", "a3", "b1"), ("a2", "b2")}
    assert list(result.clusters["outcome"])[-2:] == ["bridge", "joined"]


@pytest.mark.parametrize(("seen", "expected"), [("2026-03-09", {"a1", "a2 b1"}), ("2026-03-01", {"a1", "a2", "b1"})])
def test_the_freshest_candidate_if_there_is_just_one(seen, expected):
    a = [{"vin": "V1", "von": "O7", "last_seen": "2026-03-01"}, {"vin": "V2", "von": "O7", "last_seen": seen}]
    assert clusters(TIERS | {"on_ambiguous": "freshest"}, a=a, b=[{"von": "O7"}]) == expected


@pytest.mark.parametrize("seed", range(60))
def test_no_option_puts_two_first_tier_keys_in_a_cluster(seed):
    rng = random.Random(seed)
    tiers = [["p"], {"fields": ["q"], "decisive": rng.random() < 0.5}, ["r", "s"], ["r"]]
    tiers += [{"similar": ["t", "u"], "block_on": [["w"], ["u"]], "threshold": 0.7}] * rng.randrange(2)
    options = {"match_aliases": rng.random() < 0.7, "link_bridges": rng.random() < 0.7, "on_ambiguous": "freshest"}
    sources = random_sources(rng)
    found = clusters({"match_on": tiers} | options, **sources)
    rows = {f"{name}{i}": row for name, some in sources.items() for i, row in enumerate(some, 1)}
    assert sorted(" ".join(found).split()) == sorted(rows)
    assert all(len({(rows[name].get("p") or "").lower() for name in one.split()} - {""}) <= 1 for one in found)


def alike(*names, threshold=0.8, tiers=(), **settings):
    rows = [{"zip": "1"} | (name if isinstance(name, dict) else {"name": name}) for name in names]
    tier = {"similar": ["name"], "block_on": [["zip"]], "threshold": threshold} | settings
    result = merge({"merge": {"match_on": [*tiers, tier]}}, a=rows)
    return {" ".join(one) for one in by_members(result)}, [
        (r["kind"], r["rows"], r["score"]) for r in records(result.review)
    ]


def test_a_chain_of_weak_matches_does_not_snowball():
    assert alike("aaaaaaaaaa", "aaaaaaaaab", "aaaaaaabbb") == ({"a1 a2", "a3"}, [("close_rival", ["a:2", "a:3"], 0.8)])


def test_a_near_miss_is_listed_with_its_score():
    assert alike("Anna", "ANNE") == ({"a1", "a2"}, [("near_miss", ["a:1", "a:2"], 0.75)])


def test_the_best_score_wins_and_decisive_keys_forbid():
    rows = [{"id": "1", "name": "Katherine"}, {"id": "2", "name": "Katharine"}, {"name": "Katharina"}]
    assert alike(*rows, threshold=0.7, tiers=[["id"]]) == ({"a1", "a2 a3"}, [("close_rival", ["a:1", "a:3"], 0.778)])


def test_the_score_is_a_weighted_mean_over_shared_fields():
    rows = [{"name": "Anna", "city": "Oslo", "job": "cook"}, {"name": "Anne", "city": "Oslo"}, {"job": "cook"}]
    settings = {"similar": ["name", "city", "job"], "threshold": 0.9, "review_margin": 0.2}
    assert alike(*rows, **settings)[1] == [("near_miss", ["a:1", "a:2"], 0.875)]
    assert alike(*rows, **settings, weights={"city": 4})[0] == {"a1 a2", "a3"}
    assert alike("Berg, Zoë", "zoe\u0308 berg", measure="token_sort", threshold=1)[0] == {"a1 a2"}


def test_an_oversized_block_is_reported_and_not_compared():
    assert alike(*["Anna"] * 3, max_block_size=2) == (
        {"a1", "a2", "a3"},
        [("oversized_block", ["a:1", "a:2", "a:3"], None)],
    )
    assert len(alike(*["Anna"] * 300)[0]) == 1


def test_the_options_are_ops_and_show_in_explain(project):
    similar = {"similar": ["price"], "block_on": [["von"]], "threshold": 0.7}
    tiers = [["vin"], {"fields": ["von", "price"], "decisive": False}, similar]
    options = {"match_on": tiers, "match_aliases": True, "link_bridges": True, "on_ambiguous": "freshest"}
    project.define("a", options, fields={"vin": {"normalize": "alphanumeric"}}).feed("a", 1, "V-1,O1,1000", ",O1,1001")
    job = build_definitions(project.spec_file).resolve_job_def("cars_daily")
    steps = ("encode_keys", "a_vin_aliases", "a_von_price_freshest", "a_vin_bridges", "similar_price")
    assert {op.name for op in job.graph.iterate_op_defs()} >= {f"cars_{step}" for step in steps}
    assert project.cli("run", "--date", "2026-03-01").exit_code == 0
    [entity] = explain(project.spec_file, "vin=V1", store=project.store_location)
    assert [(member["tier"], member["score"]) for member in entity["members"]] == [(1, None), (3, 0.75)]
    assert "compared: vin by alphanumeric" in project.cli("explain", "vin=V1").stdout


def test_only_a_similarity_tier_from_day_to_day(project):
    project.define(
        {"a": {"id": "vin"}}, {"match_on": [{"similar": ["price"], "block_on": [["von"]], "threshold": 0.7}]}
    )
    project.feed("a", 1, "V1,O1,1000", "V2,O1,1001", "V3,O1,1999")
    project.feed("a", 2, "V1,O1,1002")
    assert project.cli("run", "--date", "2026-03-01", "--to", "2026-03-02").exit_code == 0
    assert project.ids(2) == project.ids(1)
    assert project.values(2, "vin", "price") == [("V1", "1002"), ("V3", "1999")]


@needs_data
def test_goog_reaches_alphabet(tmp_path):
    spec = (DATA / "sp500/spec.yaml").read_text().replace("path: ", f"path: {DATA}/sp500/") + "  match_aliases: true\n"
    (tmp_path / "spec.yaml").write_text(spec)
    assert cli("run", tmp_path / "spec.yaml", "--date", "2024-10-24").exit_code == 0
    [alphabet] = explain(tmp_path / "spec.yaml", "ticker=GOOG")
    prices = [(m["values"]["ticker"], m["outcome"]) for m in alphabet["members"] if m["values"]["price"]]
    assert (alphabet["fields"]["cik"]["value"], prices) == ("1652044", [("GOOGL", "joined"), ("GOOG", "alias")])


def test_an_id_outlasts_an_edit_of_the_oldest_keyless_member(project):
    project.define("ab", {"match_on": [{"similar": ["price"], "block_on": [["von"]], "threshold": 0.7}]})
    project.feed("a", 1, ",O1,1000")
    project.feed("b", 1, ",O1,1001")
    project.feed("a", 2, ",O1,1002")
    project.run(1, 2)
    assert project.ids(2) == project.ids(1)


def test_placeholders_are_not_alike():
    assert len(alike("UNKNOWN", "UNKNOWN", *[{"name": "Ann", "zip": "N/A"}] * 2)[0]) == 4
    fields = {"k": {"normalize": "alphanumeric"}}
    assert clusters({"match_on": [["k"]]}, fields, a=[{"k": "un-known"}, {"k": "unknown."}]) == {"a1", "a2"}

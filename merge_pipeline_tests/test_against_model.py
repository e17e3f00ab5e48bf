import datetime as dt
import random

import pytest

from merge_pipeline_tests import model
from merge_pipeline_tests.helpers import by_members, merge, one_in, records

pytestmark = pytest.mark.usefixtures("either_way")

DAY = dt.date(2026, 3, 10)
TIERS = [
    [["p"], ["q"]],
    [["p"], ["q"], ["r"]],
    [["p"], ["q", "r"]],
    [["p", "q"], ["r"], ["s"]],
    [["p", "q"], ["q", "r"], ["s"], ["r"]],
]
VALUES = {"n": [1, 2, 30, 400], "m": [-5, 0, 7], "t": ["x", "X", "yy", "zzz"], "u": ["k", "l", "mm"], "w": ["e", "ff"]}
FIELDS = ["p", "q", "r", "s", *VALUES, "note"]
SHARED_RULES = ["priority", "latest", "earliest", "most_data", "modal_exact", {"source_order": ["c", "b"]}]
SHARED_RULES += [{"rank": {"column": "t", "values": ["yy", "x"]}}]
BY_COLUMN = [{"column_max": "n"}, {"column_min": "m"}, {"column_equals": {"column": "u", "value": "k"}}]
MASTER_RULES = [*SHARED_RULES, *BY_COLUMN, "most_filled"]
COLUMN_RULES = [*SHARED_RULES, "from_master", "prefer_master", "least_data"]
COLUMN_RULES += [{f"other_{name}": argument} for rule in BY_COLUMN for name, argument in rule.items()]


def random_sources(rng):
    spread, sources = rng.choice([2, 4, 9]), {}
    for source in "abc":
        choices = {key: [f"{letter}{n}" for n in range(spread) for letter in "kK"] for key in "pqrs"} | VALUES
        choices = {field: values for field, values in choices.items() if source == "a" or rng.random() < 0.85}
        sources[source] = [
            {field: rng.choice(values) if rng.random() < 0.6 else None for field, values in choices.items()}
            | {"note": "a row", "last_seen": DAY - dt.timedelta(rng.randrange(3))}
            for _ in range(rng.randint(1, 14))
        ]
    return sources


def run_both(sources, merge_block):
    result = merge({"fields": {"n": "integer", "m": "integer"}, "merge": merge_block}, **sources)
    return result, in_the_model(sources, model.Matcher(merge_block["match_on"], merge_block.get("fall_through", True)))


def in_the_model(sources, matcher):
    for source, rows in sources.items():
        for number, row in enumerate(rows, 1):
            row.update(source=source, name=f"{source}{number}")
        for order, row in enumerate(model.in_member_order(rows)):
            row["order"] = order
    return {tuple(sorted(row["name"] for row in cluster)): cluster for cluster in matcher.match(sources)}


def assert_same_values(result, clusters, merge_block):
    golden, lineage = by_members(result), {}
    for row in records(result.lineage):
        lineage.setdefault((row["golden_id"], row["field"]), []).append(row)
    assert golden.keys() == clusters.keys()
    for members, cluster in clusters.items():
        for field, (value, rows) in model.golden(cluster, merge_block, FIELDS, DAY).items():
            assert golden[members][field] == (pytest.approx(value) if isinstance(value, float) else value), field
            traced = lineage.get((golden[members]["golden_id"], field), [])
            givers = [f"{row['source']}{row['row']}" for row in traced if row["source"]]
            assert givers == ([] if value is None else [row["name"] for row in rows]), field
            disagreed = len({row.get(field) for row in cluster} - {None}) > 1
            assert all(row["disagreed"] == disagreed for row in traced)


@pytest.mark.parametrize("seed", one_in(10, range(150)))
def test_matching_and_coalescing(seed):
    rng = random.Random(seed)
    coalesce = {"use_latest": ["n", "t"], "evict_stale": ["t", "u"]}
    merge_block = {"match_on": rng.choice(TIERS), "fall_through": rng.random() < 0.8, "coalesce": coalesce}
    result, clusters = run_both(random_sources(rng), merge_block)
    assert_same_values(result, clusters, merge_block)
    assert_same_outcomes(result, clusters)


def assert_same_outcomes(result, clusters):
    rows = [row for cluster in clusters.values() for row in cluster]
    outcomes = {f"{row['source']}{row['row']}": row["outcome"] for row in records(result.clusters)}
    assert outcomes == {row["name"]: row["outcome"] for row in rows}
    kinds = set(result.review["kind"])
    assert ("ambiguous" in kinds) == ("ambiguous" in outcomes.values())
    assert ("bridge" in kinds) == any("bridge" in row for row in rows)


@pytest.mark.parametrize("seed", one_in(6, range(100)))
def test_several_values_and_vetoes(seed):
    rng = random.Random(seed)
    sources, tiers = random_sources(rng), rng.choice(TIERS)
    several, unique = rng.sample("pqrs", rng.randrange(3)), rng.sample("abc", rng.randrange(2))
    with_unless = rng.sample(range(len(tiers)), rng.randrange(2))
    for row, field in (
        (row, field) for rows in sources.values() for row in rows for field in several if row.get(field)
    ):
        row[field] = [row[field], *rng.sample([f"k{n}" for n in range(9)], rng.randrange(3))]
    spec = {
        "fields": {"n": "integer"} | {field: {"split": ";"} for field in several},
        "sources": [{"name": name, "unique": name in unique} for name in sources],
        "merge": {
            "match_on": [
                {"fields": one, "unless": "a.n > b.n + 1" if t in with_unless else None} for t, one in enumerate(tiers)
            ]
        },
    }
    written = {
        name: [
            {field: ";".join(value) if isinstance(value, list) else value for field, value in row.items()}
            for row in rows
        ]
        for name, rows in sources.items()
    }
    result = merge(spec, **written)
    unless = dict.fromkeys(with_unless, lambda a, b: bool(a.get("n") and b.get("n") and a["n"] > b["n"] + 1))
    clusters = in_the_model(sources, model.Matcher(tiers, True, several, unless, unique))
    assert by_members(result).keys() == clusters.keys()
    assert_same_outcomes(result, clusters)


@pytest.mark.parametrize("seed", one_in(10, range(150)))
def test_rule_chains(seed):
    rng = random.Random(seed)

    def entry(more=(), last=()):
        rules = rng.choices([*COLUMN_RULES, *more], k=rng.randint(1, 3)) + rng.sample(
            last, min(len(last), rng.randrange(2))
        )
        return {"rules": rules, "keep_empty": rng.random() < 0.3}

    merge_block = {
        "match_on": TIERS[0],
        "master_selection": rng.choices(MASTER_RULES, k=rng.randrange(4)),
        "coalesce": {"evict_stale": rng.sample(["n", "t", "u", "r"], rng.randrange(3))},
        "column_selection": {
            "n": entry(["max", "min"], model.AGGREGATES),
            "t": entry(last=["count", "collect"]),
            "both": entry() | {"fields": ["u", "w"]},
        },
    }
    if rng.random() < 0.3:
        merge_block["default_rules"] = entry()["rules"]
    assert_same_values(*run_both(random_sources(rng), merge_block), merge_block)

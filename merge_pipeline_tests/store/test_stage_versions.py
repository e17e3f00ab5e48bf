"""Stores reuse a stage's results until its version goes up. So each stage's results for fixed inputs are on record."""

import datetime as dt
import gzip
import random

import pytest

from merge_pipeline import MergeError
from merge_pipeline.pipeline.stage_versions import OF_DRAFTS, OF_STATES
from merge_pipeline.records import fingerprint
from merge_pipeline.sources.reading.read import read_file
from merge_pipeline.spec import Source
from merge_pipeline_tests.helpers import merge, records
from merge_pipeline_tests.project import Project
from merge_pipeline_tests.saving import parquet, workbook, zipped
from merge_pipeline_tests.steward import at_the_console

# By stage and version, the fingerprint of what it gives. Add a line for a new version, and never edit one.
ON_RECORD = {
    ("reading", 1): "799ddd3ad4d420b13045b7eb",
    ("cleaning", 1): "93bb4b7f594e1242bfaa92c6",
    ("checking", 1): "f924c2b354520a9fccd35328",
    ("carrying", 1): "135f82c41e75d362fc347f08",
    ("matching", 2): "d969aa86967c36ce2c4f72cf",
    ("matching", 3): "d969aa86967c36ce2c4f72cf",
    ("matching", 4): "d969aa86967c36ce2c4f72cf",
    ("identity", 2): "12264ae905795e398d85cd6a",
    ("identity", 3): "12264ae905795e398d85cd6a",
    ("decisions", 1): "a5174c72410ece87b516eb19",
}
DAYS = range(1, 7)
PLAIN = 'k,name,price\nK1,"Zoë, A",1.50\nK2,"two\nlines",2\n'
FILES = [
    *(("a.csv", PLAIN.encode(encoding), {}) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
    ("a.csv", PLAIN.replace("ë", "€").encode("cp1252"), {"encoding": "cp1252"}),
    ("a.csv", "k,name\nK1,山田\n".encode("shift_jis"), {"encoding": "shift_jis"}),
    ("a.csv", b'Prices of March\r\n\r\nk;price;\r\n="007";1,5;\r\nk;price;\r\nK2;2;\r\nTotal;3,5;\r\n', {}),
    ("a.tsv", b'k\tname\rK1\t5" nail\r', {}),
    ("a.csv", b'"k","price"\n"1","K1",5\n', {}),
    ("a.csv", b"K1|1\nK2\nprinted today", {"header_row": "none", "ragged_rows": True, "footer_rows": 1}),
    ("a.csv", b"k,price\nK1,1\nK2,2,3\n", {}),
    ("a.csv.gz", gzip.compress(PLAIN.encode()), {}),
    ("a.zip", zipped(first=PLAIN, README="Nothing."), {}),
    ("a.json", b'{"rows": [{"k": 1, "at": {"zip": "007"}, "tags": ["x"]}, {"k": 2.5, "new": NaN}]}', {}),
    ("a.jsonl", b'{"k": "K1", "big": 12345678901234567890}\n\n{"k": null, "yes": true}\n', {}),
    ("a.xlsx", workbook(Cars=[["Cars"], [], ["k", "on"], [(7, "00000"), dt.date(2026, 3, 4)], [2.5, "soon"]]), {}),
    ("a.parquet", parquet([{"k": b"K1", "n": 1, "on": dt.datetime(2026, 3, 4, 5)}, {"k": b"\xff"}]), {}),
]
VALUES = [
    ({}, [" a ", "007", "\\N", "N/A", "000-00-0000", "11111", "--", "NA", "a\xa0b", "\u200b"]),
    ({"type": "integer"}, ["1,234,567", "(3)", "3-", "1e3", "2.0", "2.5", "x"]),
    ({"type": "decimal"}, ["1.234,50", "1 234", "€5", "-0,125"]),
    ({"type": "float"}, ["1.5", "1e-3", "NaN", "inf"]),
    ({"type": "boolean"}, ["Y", "no", "1", "F", "maybe"]),
    ({"type": "date"}, ["20260304", "4 Mar 2026", "March 4th, 2026", "13/04/26", "03/04/2026", "46085", "31/02/2026"]),
    ({"type": "timestamp"}, ["2026-03-04T05:06:07.5+01:00", "4/13/26 9:05 PM", "2026-03-04"]),
    ({"type": "vin", "check_digit": True}, ["1m8gdm9axkp042788", "1M8GDM9A1KP042788", "SHORT"]),
    ({"pattern": "[A-Z]+", "null_values": ["none"], "split": ";"}, ["A; B", "a;C", "NONE"]),
]


def or_refused(work):
    """A refusal's words are not kept for long, so they may change."""
    try:
        return work()
    except MergeError:
        return "refused"


def reading(folder):
    def tables(name, content, settings):
        read = read_file(Source(name="a", **settings), name, content, {"k"})
        return [
            (raw.table.column_names, [one.to_pylist() for one in raw.table.columns], sorted(raw.not_data), raw.errors)
            for raw in read
        ]

    return [or_refused(lambda file=file: tables(*file)) for file in FILES]


def cleaning(folder):
    results = []
    for field, values in VALUES:
        source = {"name": "a", "maps": {"x": {"maybe": "yes"}}, "compute": {"text": "concat(x, '')"}}
        spec = {"fields": {"x": field}, "sources": [source], "merge": {"match_on": [["k"], ["x"]]}}
        merged = merge(spec, a=[{"K": f"K{n}", "X": value} for n, value in enumerate(values)])
        results.append([(row["k"], row["x"], row["text"]) for row in records(merged.golden)])
        results.append([(row["row"], row["reason"]) for row in records(merged.rejects)])
    return results


def checking(folder):
    checks = [
        {"not_null": "von", "tolerate": 0.4},
        {"unique": "vin"},
        {"range": {"field": "price", "min": 0}},
        {"holds": "price < 100"},
        {"row_change": 0.5},
        {"fill_change": {"field": "price", "max": 0.4}},
    ]
    blocking = [check | {"blocking": True} for check in checks]
    project = Project(folder).define(fields={"price": "integer"}, checks={"a": blocking})
    seconds = [
        "V2,O2,2",
        "V2,,2",
        "V1,O2,2",
        "V2,O2,-1",
        "V2,O2,100",
        "V2,O2,",
        "V2,O2,2\nV3,,3",
        "V2,O2,2\nV3,O3,3\n" * 3,
    ]
    for day, second in enumerate(seconds, 1):
        project.feed("a", day, "V1,O1,1", second)
    project.feed("a", len(seconds) + 1, "V1,O1,1", "V2,O2,2", header="vin,order,price")
    return [or_refused(lambda day=day: project.run(day).golden_rows) for day in range(1, len(seconds) + 2)]


def churning(folder, **more):
    """Four kinds of source, whose few keys go from row to row."""
    rng = random.Random(1)
    changes = {"mode": "changes", "id": "n", "modified_at": "at", "deleted_when": "gone"}
    sources = {"a": changes, "b": {"id": "n", "forget_after": 1}, "c": {}, "d": changes | {"partial": True}}
    merge = {"match_on": [["vin"], {"fields": ["von"], "unless": "a.tint = 'x' and b.tint = 'y'"}]}
    project = Project(folder).define(sources, merge, fields={"at": "integer"}, **more)
    for source in sources:
        rows = [{"n": n, "name": f"{source}{n}", "size": n % 3, "tint": "xyz"[n % 3]} for n in range(1, 13)]
        for day in DAYS:
            for row in (row for row in rows if day == 1 or rng.random() < 0.3):
                row["vin"] = rng.choice([None, f"V{row['n']}", f"V{rng.randrange(1, 16)}"])
                row["von"] = rng.choice([None, f"O{row['n']}", f"O{rng.randrange(1, 16)}"])
                row |= {"at": day - rng.randrange(3), "gone": rng.random() < 0.1, "size": rng.choice([row["size"], 9])}
            project.feed_records(
                source, day, rng.sample(rows, 10), ["n", "vin", "von", "name", "size", "tint", "at", "gone"]
            )
    return project


def members(project, *columns):
    project.run(*DAYS)
    return [project.values(day, "source", "file", "row", *columns, table="clusters") for day in DAYS]


def carrying(folder):
    return members(churning(folder), "first_seen", "last_seen")


def matching(folder):
    return members(churning(folder), "tier", "outcome")


def identity(folder):
    return members(churning(folder), "golden_id")


def decisions(folder):
    project = churning(folder, overrides="overrides.yaml")
    project.write("overrides.yaml", "")
    project.run(1)
    ids = [
        row["golden_id"] for row in sorted(project.table(1, "clusters"), key=lambda row: (row["source"], row["row"]))
    ]
    shared = [one for one in dict.fromkeys(ids) if ids.count(one) > 1]
    alone = [one for one in ids if ids.count(one) == 1]
    with at_the_console(project.spec_file, project.store_location) as steward:
        steward.decide(entity=shared[0], take_out=0)
        steward.decide(entity=alone[0], same_as=alone[-1])
        for entity in shared[1:5]:
            steward.decide(entity=entity, set={"size": "set"})
    return members(project, "golden_id", "outcome"), [project.values(day, "golden_id", "size") for day in DAYS]


@pytest.mark.parametrize(("stage", "version"), (OF_STATES | OF_DRAFTS).items())
def test_a_stage_gives_what_its_version_gave(tmp_path, stage, version):
    found = fingerprint(globals()[stage](tmp_path))
    assert found == ON_RECORD.get((stage, version)), (
        f"{stage} gives another result than is on record. If that is meant, raise its version in "
        f"pipeline/stage_versions.py, and record {found} for the new one."
    )

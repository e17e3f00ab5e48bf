import datetime as dt
import random

import pytest
import yaml

from merge_pipeline import MergeError, SpecError
from merge_pipeline_tests.helpers import merge, records
from merge_pipeline_tests.project import cli

DEFINITION = """\
* Other sections are passed over.
SYSTEM-DEFINITION
=================
NAME= crm
OPTIONS= anything "at all

merge-definition
================
Name= people ** a trailing comment
COMMENT= "One row a ** "
         "person"
OPTIONS= Audit-Preferred
MASTER-SELECTION= Gold,
                  fullest
COLUMN-SELECTION= paid-rules, Born

MERGE-MASTER-DEFINITION
NAME= gold
TYPE= Column-Equals
COLUMN= KIND
VALUE= "go"
       "ld"

MERGE-MASTER-DEFINITION
NAME= fullest
TYPE= most-filled

MERGE-COLUMN-DEFINITION
NAME= paid-rules
IDTCOLUMN= AmountPaid
RULE-SELECTION= total
NULL= "-1"
FORMAT= N

MERGE-COLUMN-DEFINITION
NAME= BORN
RULE-SELECTION= first
FORMAT= "D M Y"

MERGE-COLUMN-RULE-DEFINITION
NAME= total
TYPE= sum

MERGE-COLUMN-RULE-DEFINITION
NAME= first
TYPE= min

Section: User-Source-Tables
create_idt x sourced_from y;
"""
ROWS = [
    {"k": "K", "Kind": "plain", "AMOUNTPAID": "5", "born": "02.01.1990", "city": "Oslo"},
    {"k": "K", "Kind": "gold", "AMOUNTPAID": "-1", "born": "01x02x1990", "city": None},
    {"k": "K", "Kind": "plain", "AMOUNTPAID": "70", "born": None, "city": "Rome"},
]


def merge_with(project, text):
    return merge({"merge": {"match_on": [["k"]], "definition": project.write("m.sdf", text)}}, a=ROWS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_definition_file_is_taken_as_it_is(project, encoding):
    [row] = records(merge_with(project, DEFINITION.replace("\n", "\r\n").encode(encoding)).golden)
    assert (row["kind"], row["amount_paid"], row["born"], row["city"]) == ("gold", 75, dt.date(1990, 1, 2), None)


def test_import_sdf_prints_the_same_as_yaml(project):
    result = cli("import-sdf", project.write("m.sdf", DEFINITION))
    assert result.stdout.startswith("# people: One row a ** person\n")
    spec = yaml.safe_load(result.stdout)
    spec["merge"]["match_on"] = [["k"]]
    assert spec["merge"]["options"] == ["audit_preferred"]
    assert merge(spec, a=ROWS).golden.equals(merge_with(project, DEFINITION).golden)


@pytest.mark.parametrize("form", ["YMD", "YYYYMMDD"])
def test_date_formats_with_and_without_repeats(project, form):
    printed = cli("import-sdf", project.write("m.sdf", DEFINITION.replace('"D M Y"', form))).stdout
    assert yaml.safe_load(printed)["fields"]["born"] == {"type": "date", "date_format": "%Y%m%d"}


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("Name= people", "", 7, "needs NAME="),
        ("Name= people", "Name= " + "é" * 16, 9, "32 bytes long, and 31 is the most"),
        ("NAME= fullest", "NAME= fulest", 13, "is called 'fullest'. Did you mean 'fulest'?"),
        ("COLUMN= KIND", "", 17, "needs COLUMN="),
        ("COLUMN= KIND", "COLUMN= KINT", 17, "no source has a field 'kint'. Did you mean 'kind'?"),
        ("TYPE= sum", "TYPE= summ", 42, "Did you mean 'sum'?"),
        ("TYPE= sum", "TIPE= sum", 42, "Did you mean 'TYPE'?"),
        ("FORMAT= N", "FORMAT= Q", 33, "not a FORMAT"),
        ('NULL= "-1"', 'NULL= "-1', 32, "quote is not closed"),
        ("Gold,", "Gold", 14, "neither a heading nor"),
        ("= total\nNULL", "= total, first\nNULL", 40, "Put it last"),
        ("Audit-Preferred", "Member-is-Preferred", 15, "takes the master whole"),
        ("MERGE-MASTER-DEFINITION\nNAME= gold", "MERGE-MASTR-DEFINITION\nNAME= gold", 17, "is not a heading"),
    ],
)
def test_an_error_has_its_line(project, old, new, line, message):
    with pytest.raises(SpecError) as caught:
        merge_with(project, DEFINITION.replace(old, new))
    found = [
        (problem.file.rpartition("/")[2], problem.line)
        for problem in caught.value.problems
        if message in problem.message
    ]
    assert found == [("m.sdf", line)]


@pytest.mark.parametrize("seed", range(8))
def test_a_mangled_file_gives_a_result_or_a_message(project, seed):
    rng = random.Random(seed)
    pieces = [b'"', b"=", b",", b"\n", b"**", b"\0", b"\xff", b" ", b"%", b"?", b"Y", *DEFINITION.encode().split()]
    for _ in range(60):
        content = DEFINITION.encode() if rng.random() < 0.9 else rng.randbytes(200)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(content) + 1)
            content = content[:at] + rng.choice([b"", *pieces]) + content[at + rng.choice([0, 1, 5, 40]) :]
        result = cli("import-sdf", project.write("m.sdf", content))
        assert "merge:" in result.stdout if result.exit_code == 0 else "m.sdf:" in result.stderr
        try:
            assert len(merge_with(project, content).golden) == 1
        except MergeError as error:
            assert str(error)

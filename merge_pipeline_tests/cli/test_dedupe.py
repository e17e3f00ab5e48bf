import os

import pandas as pd
import pytest

from merge_pipeline import read_table
from merge_pipeline_tests.helpers import DATA, needs_data
from merge_pipeline_tests.project import cli

PEOPLE = [f"Person {n},p{n}@example.org,555-01{n:02}" for n in range(30)]


@pytest.fixture(autouse=True)
def in_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contacts(project, name, rows):
    return project.write(name, "\n".join(["Name,Email,Desk", *rows]) + "\n")


def read(name):
    return pd.read_csv(name, dtype=str, keep_default_na=False)


@needs_data
def test_febrl_without_its_ids(project):
    lines = (DATA / "febrl" / "dataset3.csv").read_text().splitlines()
    project.write("people.csv", "".join(line.partition(",")[2] + "\n" for line in lines))
    said = cli("dedupe", "people.csv", "--rows", "-o", "rows.csv").stdout
    rows = read("rows.csv").assign(person=[line.split("-")[1] for line in lines[1:]])
    found, true, both = (
        sum(n * (n - 1) for n in rows.groupby(by).size()) for by in ("golden_id", "person", ["golden_id", "person"])
    )
    assert 2 * both / (found + true) >= 0.99
    assert "Matched by similarity of surname" in said
    assert "Doubtful: " in said


def test_one_file_gives_one_file_which_is_as_private(project):
    contacts(project, "list.csv", [*PEOPLE, "Person 1,P1@Example.org,", "=cmd(),x@example.org,"]).chmod(0o600)
    before = set(os.listdir())
    assert "32 rows describe 31 entities" in cli("dedupe", "list.csv", "-o", "out.csv").stdout
    assert set(os.listdir()) == before | {"out.csv"}
    assert list((golden := read("out.csv")).columns) == ["golden_id", "name", "email", "desk"]
    assert (len(golden), "'=cmd()" in set(golden["name"]), os.stat("out.csv").st_mode & 0o077) == (31, True, 0)


def test_just_the_given_files_are_read_and_the_first_wins(project):
    contacts(project, "crm-2026-03-01.csv", PEOPLE)
    contacts(project, "crm-2026-03-02.csv", ["Person 0,p0@example.org,new", *PEOPLE[1:20], "Late,l@example.org,"])
    contacts(project, "crm-2026-03-03.csv", [f"Other {n},o{n}@example.org," for n in range(99)])
    files = ["crm-2026-03-02.csv", "crm-2026-03-01.csv"]
    cli("dedupe", *files, "-o", "out.csv")
    golden = read("out.csv").set_index("email")
    assert (len(golden), golden["desk"]["p0@example.org"]) == (31, "new")

    cli("dedupe", *files, "--rows", "-o", "rows.csv")
    rows = read("rows.csv")
    assert rows.drop(columns=["golden_id", "file"]).equals(pd.concat(map(read, files), ignore_index=True))
    assert rows["golden_id"].tolist() == golden["golden_id"][rows["Email"]].tolist()


def test_the_saved_spec_goes_on_to_the_next_day_with_the_same_ids(project):
    contacts(project, "in/2026-03-01.csv", [*PEOPLE, PEOPLE[0]])
    contacts(project, "in/2026-03-02.csv", [*PEOPLE, "New,n@example.org,"])
    cli("dedupe", "in/2026-03-01.csv", "-o", "out.csv", "--save-spec", "specs/people.yaml")
    assert cli("run", "specs/people.yaml", "--to", "2026-03-02").exit_code == 0
    ids = set(read_table("specs/people.yaml")["golden_id"])
    assert (len(ids), len(ids - set(read("out.csv")["golden_id"]))) == (31, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["list.csv", "-o", "list.csv"], "is one of the inputs"),
        (["list.csv", "-o", "out.txt"], "the extension chooses the format"),
        (["list.csv", "-o", "out.csv", "--save-spec", "spec.yaml"], "exists already"),
        (["old.csv", "-o", "out.csv"], "the option --encoding"),
        (["{a}.csv", "-o", "out.csv"], "Rename the file"),
        (["parts", "-o", "out.csv"], "has other columns"),
    ],
)
def test_a_mistake_writes_nothing(project, arguments, message):
    contacts(project, "list.csv", PEOPLE)
    contacts(project, "{a}.csv", PEOPLE)
    contacts(project, "parts/1.csv", PEOPLE)
    project.write("parts/2.csv", "vin\nV1\n")
    project.write("old.csv", "name,email\nZoë,z@example.org\n".encode("cp1252"))
    result = cli("dedupe", *arguments)
    assert (result.exit_code, message in result.stderr, os.path.exists("out.csv")) == (1, True, False)


def test_columns_that_are_named_like_ours_are_data_like_any_other(project):
    rows = (f"g{n:016x},p{n}@example.org,{2020 + n}-01-01,{n}" for n in range(20))
    project.write("in.csv", "\n".join(["golden_id,email,Last Seen,first_seen", *rows, ""]))
    cli("dedupe", "in.csv", "-o", "out.csv")
    golden = read("out.csv")
    assert list(golden.columns) == ["golden_id", "golden_id_", "email", "last_seen", "first_seen"]
    assert sorted(golden.iloc[:, 1:].values.tolist()) == read("in.csv").values.tolist()


def test_copies_of_one_row_change_nothing_for_the_others(project):
    rows = [
        "Ann Wu,ann@example.org,1",
        "Ann Woo,ANN@example.org,",
        "Cy Diaz,cy@example.org,2",
        "Di Fa,di@example.org,2",
    ]
    for name, copies in (("once", 0), ("often", 20)):
        cli("dedupe", contacts(project, f"{name}.csv", rows + rows[:1] * copies), "-o", f"{name}.out.csv")
    once, often = (sorted(read(f"{name}.out.csv")["email"]) for name in ("once", "often"))
    assert once == often == ["ann@example.org", "cy@example.org", "di@example.org"]


@pytest.mark.parametrize(
    "lines",
    [
        ["colour,size,count", "red,S,1", "blue,M,2", "red,M,1", "green,L,5"],
        ["jan,feb,mar", *(f"{n % 9 - 20},{n // 9 - 20},{n % 2}" for n in range(81))],
        ["name", "Ann Wu", "Bob Lee"],
        ["day,what,amount", *(f"2026-{m:02}-03,Rent {n},9{n}0.50" for m in range(1, 13) for n in range(9))],
    ],
)
def test_a_file_without_keys_or_names_loses_only_equal_rows(project, lines):
    project.write("in.csv", "\n".join([*lines, lines[1], ""]))
    assert "Matched on equal" in cli("dedupe", "in.csv", "-o", "out.csv").stdout
    assert len(read("out.csv")) == len(lines) - 1


def test_a_sheet_is_chosen(project):
    with pd.ExcelWriter("book.xlsx") as book:
        for name, count in (("Old", 3), ("New", 30)):
            read(contacts(project, "list.csv", PEOPLE[:count])).to_excel(book, sheet_name=name, index=False)
    assert "the option --sheet" in cli("dedupe", "book.xlsx", "-o", "out.csv").stderr
    assert (
        "Wrote 30 rows" in cli("dedupe", "book.xlsx", "--sheet", "New", "-o", "out.csv", "--save-spec", "s.yaml").stdout
    )
    assert "30 golden rows" in cli("run", "s.yaml").stdout

import datetime as dt
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pyarrow as pa
import pytest
import sqlalchemy as sa

from merge_pipeline import MergeError
from merge_pipeline.destinations import sql, sql_turns
from merge_pipeline.destinations.sql import publish_to_sql
from merge_pipeline.destinations.sql_tables import TableLayout, add_column_sql, wanted_table
from merge_pipeline.spec import Spec
from merge_pipeline_tests.project import Project, date
from merge_pipeline_tests.server import free_port

URL = "${TEST_DATABASE}"


def execute(database, *statements):
    with database.begin() as connection:
        if database.name == "mariadb":
            connection.exec_driver_sql("set sql_mode = 'ANSI_QUOTES'")
        results = [connection.execute(sa.text(statement)) for statement in statements]
        return [tuple(row) for row in results[-1]] if results[-1].returns_rows else None


def send(project, day):
    return publish_to_sql(project.spec, project.spec.publish, project.store, date(day))


@pytest.fixture
def stock(database):
    execute(
        database,
        "create table stock (vin text, von text, price numeric(9, 2), day date)",
        "insert into stock values ('V1', '007', 1.25, '2026-03-01'), ('V2', null, null, '2026-03-02')",
    )
    return database


def test_a_query_with_the_date_answers_for_every_day(project, stock):
    query = "select vin, von, price from stock where day = :date and vin like 'V%'"
    project.define({"a": {"path": None, "url": URL, "query": query}}, fields={"price": "decimal"}).run(3)
    assert project.values(3, "von", "price", "last_seen") == [("007", Decimal("1.25"), date(1)), (None, None, date(2))]
    execute(stock, "delete from stock")
    project.run(1)
    assert project.values(1, "vin") == [("V1",)]


def test_a_query_without_the_date_is_live(project, stock, monkeypatch):
    project.define({"a": {"path": None, "url": URL, "query": "select vin, von from stock"}})
    monkeypatch.setattr(Spec, "today", lambda self: date(2))
    with pytest.raises(MergeError, match="no source has any row"):
        project.run(1)
    project.run(2)
    execute(stock, "update stock set von = 'later'")
    monkeypatch.setattr(Spec, "today", lambda self: date(5))
    project.run(2)
    assert project.values(2, "von") == [("007",), (None,)]


def test_publishing_replaces_the_day_and_adds_columns(project, database):
    fields = {"price": "decimal", "at": "timestamp", "sold": "boolean"}
    project.define({"a": {"optional": ["at", "sold"]}}, fields=fields, publish={"url": URL, "table": 'golden "cars"'})
    hostile = "x'); drop table y; --"
    project.feed("a", 1, f"V1,{hostile},1.5,2026-03-01 10:00,yes", header="vin,von,price,at,sold")
    project.feed("a", 2, "V1,,2.125,red", header="vin,von,price,select")
    assert project.cli("run", "--date", date(1), "--to", date(2)).exit_code == 0
    send(project, 1)
    rows = execute(database, 'select partition_date, von, price, "select" from "golden ""cars""" order by 1')
    assert [(str(day), *rest) for day, *rest in rows] == [
        ("2026-03-01", hostile, 1.5, None),
        ("2026-03-02", None, 2.125, "red"),
    ]


def test_a_failed_publication_leaves_the_rows_that_were_there(project, database):
    project.define(fields={"price": "integer"}, publish={"url": URL, "table": "cars"}).feed("a", 1, "V1,,1")
    project.run(1)
    send(project, 1)
    project.define(fields={"price": "decimal"}, publish={"url": URL, "table": "cars"}).feed("a", 1, "V1,,2.5")
    result = project.cli("run", "--date", date(1))
    assert (result.exit_code, "cannot hold this day's values" in result.stderr) == (1, True)
    assert execute(database, "select price from cars") == [(1,)]
    assert "2026-03-01  failed" in project.cli("status").stdout


def test_rival_publications_leave_one_copy(project, database):
    project.define(publish={"url": URL, "table": "cars"}).feed("a", 1, "V1,,1")
    project.run(1, 2)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda day: send(project, day), [1, 2] * 3))
    assert execute(database, "select count(*) from cars") == [(2,)]


def test_someone_elses_table_is_left_alone(project, stock):
    project.define(publish={"url": URL, "table": "stock"}).feed("a", 1, "V1,,1")
    project.run(1)
    with pytest.raises(MergeError, match="Name another"):
        send(project, 1)
    assert len(execute(stock, "select * from stock")[0]) == 4


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:{secret}@127.0.0.1:{port}/db",
        "postgresql://me:x@127.0.0.1:{secret}/db",
        "postgresql://me:p@{secret}@127.0.0.1:x/db",
        "{secret}",
    ],
)
def test_a_secret_is_in_no_output_and_no_stored_file(project, monkeypatch, url):
    secret = f"s3cret{dt.datetime.now():%f}"
    monkeypatch.setenv("TEST_DATABASE", url.format(secret=secret, port=free_port()))
    project.define({"a": {"path": None, "url": URL, "query": "select :date"}})
    result = project.cli("run", "--date", date(1))
    assert (result.exit_code, "source 'a'" in result.stderr, secret in result.output) == (1, True, False)
    assert not [file for file in project.folder.rglob("*") if file.is_file() and secret.encode() in file.read_bytes()]


def test_a_query_cannot_write(project, stock):
    project.define({"a": {"path": None, "url": URL, "query": "drop table stock"}})
    with pytest.raises(MergeError):
        project.run(1)
    assert len(execute(stock, "select * from stock")) == 2


@pytest.mark.parametrize("batch_rows", [1, 2])
def test_a_number_among_text_is_not_regrouped(project, monkeypatch, batch_rows):
    monkeypatch.setattr("merge_pipeline.sources.reading.database.BATCH_ROWS", batch_rows)
    query = "select 'V1' vin, null von, 1.234 price where :date > '' union select 'V2', null, '1,5'"
    project.define({"a": {"path": None, "url": "sqlite://", "query": query}}, fields={"price": "decimal"}).run(1)
    assert project.values(1, "price") == [(Decimal("1.234"),), (Decimal("1.5"),)]


def test_status_knows_which_publication_reached_the_table(project, database):
    def status():
        return project.cli("status").stdout.splitlines()[0].removeprefix("2026-03-01  ")

    behind = "out of date  it has not reached the table cars"
    project.define(end_date="2026-03-01").feed("a", 1, "V1,,1")
    project.run(1)
    project.define(end_date="2026-03-01", publish={"url": URL, "table": "cars"})
    assert status() == behind
    send(project, 1)
    assert status() == "current"
    project.run(1)
    assert status() == behind


def test_every_type_is_published_and_read_back_exactly(project, database):
    fields = {"price": "decimal", "rate": "float", "n": "integer", "sold": "boolean", "at": "timestamp", "on": "date"}
    text = "Dvořák 🚗 100% \\. " + "x" * 70_000
    project.define(fields=fields, publish={"url": URL, "table": "100% cars"}, timezone="Asia/Tokyo")
    row = f'V1,"{text}""\n""",123456.789012,0.1,9007199254740993,no,2026-03-01 23:59:59.98,9999-12-31'
    project.feed("a", 1, row, "V2,,,,,,,", header="vin,von,price,rate,n,sold,at,on")
    project.feed("a", 2, row + ",red", header="vin,von,price,rate,n,sold,at,on,color")
    for day in (1, 2, 1):
        project.run(day)
        send(project, day)
    published = project.values(1, "vin", "von", *fields)

    quote = database.dialect.identifier_preparer.quote_identifier
    query = f"select {', '.join(map(quote, ['vin', 'von', *fields]))} from {quote('100% cars').replace('%%', '%')}"
    back = Project(project.folder / "back")
    back.define({"a": {"path": None, "url": URL, "query": f"{query} where partition_date = :date"}}, fields=fields).run(
        1
    )
    assert back.values(1, "vin", "von", *fields) == published


LOSSY = {
    "a single float": ("float", "123456.789012", {"postgresql": "real", "duckdb": "real", "mariadb": "float"}),
    "whole seconds": (
        "timestamp",
        "2026-03-01 23:59:59.98",
        {"postgresql": "timestamptz(0)", "duckdb": "timestamp_s", "mariadb": "datetime"},
    ),
    "no zone": ("timestamp", "2026-03-01 10:00", {"postgresql": "timestamp", "duckdb": "timestamp"}),
    "a date": ("timestamp", "2026-03-01 10:00", dict.fromkeys(["postgresql", "duckdb", "mariadb", "sqlite"], "date")),
    "two places": ("decimal", "1.125", dict.fromkeys(["postgresql", "duckdb", "mariadb"], "decimal(9, 2)")),
    "a float for a decimal": ("decimal", "0.1", dict.fromkeys(["postgresql", "duckdb", "mariadb"], "float8")),
    "a float for a large integer": (
        "integer",
        "9007199254740993",
        dict.fromkeys(["postgresql", "duckdb", "mariadb", "sqlite"], "double precision"),
    ),
    "a number for a list of values": ("integer", "2", {"mariadb": "enum('5', '4', '3')"}),
    "short text": ("text", "abcd", dict.fromkeys(["postgresql", "mariadb"], "varchar(3)")),
}


@pytest.mark.parametrize(
    ("database", "case"),
    [(name, case) for case, (_, _, types) in LOSSY.items() for name in types],
    indirect=["database"],
)
def test_a_column_that_would_change_a_value_is_refused(project, database, case):
    kind, value, types = LOSSY[case]
    execute(database, f"create table cars (partition_date date, golden_id varchar(17), price {types[database.name]})")
    project.define(fields={"price": kind}, publish={"url": URL, "table": "cars"}).feed("a", 1, f"V1,,{value}")
    project.run(1)
    with pytest.raises(MergeError, match=r"the column price is .* cannot hold this day's values exactly"):
        send(project, 1)
    assert execute(database, "select count(*) from cars") == [(0,)]


@pytest.mark.parametrize(
    ("database", "kind"), [("postgresql", "jsonb"), ("postgresql", "json"), ("duckdb", "json")], indirect=["database"]
)
@pytest.mark.parametrize("documents", [["{}", "{}"], ['{"a": 1}', '{"b": [true, null]}', "[1, {}]", '"text"', "1.5"]])
def test_json_is_always_its_text(project, database, kind, documents):
    rows = " union all ".join(
        f"select 'V{n}' vin, cast('{one}' as {kind}) doc where :date > date '2000-01-01'"
        for n, one in enumerate(documents)
    )
    execute(database, "create table unused (n int)")
    project.define({"a": {"path": None, "url": URL, "query": rows}}, {"match_on": [["vin"]]}).run(1)
    assert [doc for _, doc in project.values(1, "vin", "doc")] == documents


@pytest.mark.parametrize("database", ["postgresql", "mariadb"], indirect=True)
@pytest.mark.parametrize("table", ["cars", "t" * 65])
def test_a_name_that_is_too_long_is_named(project, database, table):
    project.define(publish={"url": URL, "table": table}).feed("a", 1, "V1,,1", header="vin,von," + "é" * 65)
    project.run(1)
    with pytest.raises(MergeError, match=r"the name '[té]+' is \d+ \w+ long, and this database allows 6[34]"):
        send(project, 1)


@pytest.mark.parametrize(
    ("dialect", "quoted", "text", "time"),
    [
        ("oracle", '"partition_date"', "CLOB", "TIMESTAMP WITH TIME ZONE"),
        ("mssql", "[partition_date]", "NVARCHAR(max)", "DATETIMEOFFSET(6)"),
        ("snowflake", '"partition_date"', "TEXT", "TIMESTAMP_TZ"),
    ],
)
def test_the_sql_for_databases_that_are_not_at_hand(dialect, quoted, text, time):
    compiler = sa.make_url(f"{dialect}://").get_dialect()()
    golden = pa.schema({"golden_id": pa.string(), "name": pa.string(), "at": pa.timestamp("us", "UTC")})
    table = wanted_table(
        compiler, TableLayout("table", "cars", None), golden.insert(0, pa.field("partition_date", pa.date32()))
    )
    created, inserted = (str(one.compile(dialect=compiler)) for one in (sa.schema.CreateTable(table), table.insert()))
    assert created.count(quoted) == created.count("partition_date") == 2
    assert quoted in inserted
    assert f" {text}" in add_column_sql(compiler, table.c.name)
    assert f" {time}" in created


@pytest.mark.parametrize("kind", ["timestamp", "text"])
def test_a_day_is_replaced_whatever_the_type_of_its_column(project, database, kind):
    execute(database, f"create table cars (partition_date {kind}, golden_id text)")
    project.define(publish={"url": URL, "table": "cars"}).feed("a", 1, "V1,,1")
    project.run(1)
    send(project, 1)
    send(project, 1)
    assert execute(database, "select count(*) from cars") == [(1,)]


@pytest.mark.parametrize("database", ["mariadb"], indirect=True)
def test_a_table_without_transactions_is_refused(project, database):
    execute(database, "create table cars (partition_date date, golden_id text) engine = MyISAM")
    project.define(publish={"url": URL, "table": "cars"}).feed("a", 1, "V1,,1")
    project.run(1)
    with pytest.raises(MergeError, match="MyISAM, has no transactions"):
        send(project, 1)


def test_a_databases_complaint_quotes_no_private_value(project, database):
    execute(database, "create table cars (partition_date date, golden_id text, price varchar(20) unique)")
    project.define(fields={"price": {"private": True}}, publish={"url": URL, "table": "cars"})
    project.feed("a", 1, "V1,,hush", "V2,,hush")
    project.run(1)
    with pytest.raises(MergeError, match=r"(?i)unique|duplicate") as raised:
        send(project, 1)
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    ("database", "kind", "written", "expected"),
    [
        ("mariadb", "bit(8)", "49", 49),
        ("postgresql", "interval", "'1 month'", "1 mon"),
        ("postgresql", "timetz", "'10:00+02'", "10:00:00+02"),
        ("postgresql", "numeric", "'Infinity'", "Infinity"),
        ("duckdb", "json", "'12345678901234567.89'", "12345678901234567.89"),
        ("duckdb", "float", "0.1", 0.1),
        ("duckdb", "date", "'infinity'", dt.date.max),
        ("duckdb", "hugeint", str(10**30 + 1), 10**30 + 1),
        ("duckdb", "interval", "'1 year'", "MonthDayNano(months=12, days=0, nanoseconds=0)"),
    ],
    indirect=["database"],
)
def test_a_query_loses_nothing_of_an_unusual_type(project, database, kind, written, expected):
    execute(
        database,
        f"create table odd (vin text, x {kind})",
        f"insert into odd values ('V1', {written})".replace(":", r"\:"),
    )
    source = {"path": None, "url": URL, "query": "select * from odd", "static": True}
    project.define({"a": source}, {"match_on": [["vin"]]}).run(1)
    assert project.values(1, "x") == [(expected,)]


@pytest.mark.parametrize(
    ("query", "message"), [("select ' :x' vin", r"Write :x as \\:x"), ("select 1 vin, 2 vin", "Rename one with AS")]
)
def test_a_slip_in_a_query_names_its_remedy(project, stock, query, message):
    with pytest.raises(MergeError, match=message):
        project.define({"a": {"path": None, "url": URL, "query": query, "static": True}}).run(1)


def test_the_names_of_tables_come_from_the_environment(project, database, monkeypatch):
    monkeypatch.setenv("STAGE", "test")
    project.define(publish={"url": URL, "table": "cars_${STAGE}"}).feed("a", 1, "V1,,1")
    project.run(1)
    send(project, 1)
    assert execute(database, "select vin from cars_test") == [("V1",)]


@pytest.mark.parametrize("database", ["mariadb"], indirect=True)
def test_a_turn_that_does_not_come_is_not_taken(project, database, monkeypatch):
    monkeypatch.setattr(sql_turns, "WAIT_SECONDS", 0)
    project.define(publish={"url": URL, "table": "cars_in_turn"}).feed("a", 1, "V1,,1")
    project.run(1)
    with database.connect() as rival:
        sql_turns.take_turns(rival, project.spec.publish)
        with pytest.raises(MergeError, match="another run has been writing there"):
            send(project, 1)
    assert send(project, 1) == 1


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_rivals_take_turns_where_there_is_no_lock_and_no_primary_key(project, database, monkeypatch):
    """PostgreSQL stands in for Snowflake."""
    for module in (sql, sql_turns):
        monkeypatch.setattr(module, "WITH_OWN_LOCKS", set())
    project.define(publish={"url": URL, "crosswalk": "ids"}).feed("a", 1, *(f"V{n},,1" for n in range(2000)))
    project.run(1)
    send(project, 1)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: send(project, 1), range(12)))
    assert execute(database, "select count(*) from ids") == [(2000,)]

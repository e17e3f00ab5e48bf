"""Which SQL type holds a field, and whether a column that is already there holds its values exactly."""

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from sqlalchemy.dialects import mssql, mysql, oracle, postgresql

from merge_pipeline.columns.arrays import is_text, plain
from merge_pipeline.columns.text import as_text
from merge_pipeline.errors import MergeError

SqlType = sa.types.TypeEngine[Any]
_MYSQL = ("mysql", "mariadb")
_WITHOUT_ZONES = ("sqlite", *_MYSQL)  # these get times in UTC
_DIGITS_IN_A_DOUBLE = 15


def sql_type(kind: pa.DataType, dialect: str) -> SqlType:
    if pa.types.is_decimal(kind):
        return sa.Numeric() if dialect in ("postgresql", "sqlite") else sa.Numeric(38, max(kind.scale, 9))
    if pa.types.is_timestamp(kind):
        return _timestamp_type(bool(kind.tz), dialect)
    if pa.types.is_floating(kind):
        return oracle.BINARY_DOUBLE() if dialect == "oracle" else sa.Double()
    if pa.types.is_integer(kind) and kind != pa.uint64():  # which no SQL integer holds
        return sa.BigInteger()
    if pa.types.is_boolean(kind) or pa.types.is_date(kind):
        return sa.Boolean() if pa.types.is_boolean(kind) else sa.Date()
    if dialect in _MYSQL:
        return mysql.LONGTEXT(charset="utf8mb4", collation="utf8mb4_bin")
    return sa.NVARCHAR() if dialect == "mssql" else sa.Text()


def _timestamp_type(has_zone: bool, dialect: str) -> SqlType:
    """The usual type of these three has no microseconds."""
    if dialect in _MYSQL:
        return mysql.DATETIME(fsp=6)
    if dialect == "mssql":
        return mssql.DATETIMEOFFSET(precision=6) if has_zone else mssql.DATETIME2(precision=6)
    return sa.TIMESTAMP(timezone=has_zone) if dialect == "oracle" else sa.DateTime(timezone=has_zone)


def duckdb_type(name: str) -> SqlType:
    if decimal := re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", name):
        return sa.Numeric(int(decimal[1]), int(decimal[2]))
    if name.startswith("TIMESTAMP"):
        places = {"TIMESTAMP_S": 0, "TIMESTAMP_MS": 3}.get(name, 6)
        return postgresql.TIMESTAMP(timezone="ZONE" in name, precision=places)
    types: dict[str, SqlType] = {
        "VARCHAR": sa.Text(),
        "FLOAT": sa.REAL(),
        "DOUBLE": sa.Double(),
        "BOOLEAN": sa.Boolean(),
        "DATE": sa.Date(),
    }
    return sa.BigInteger() if re.fullmatch(r"U?(\w+INT|INTEGER)", name) else types.get(name, sa.LargeBinary())


def storable(column: pa.ChunkedArray, target: sa.Column[Any], dialect: str) -> pa.Array:
    """The values as the column takes them. Refuses what the database would round or reinterpret without a word."""
    values = plain(column)
    kind = target.type
    if values.null_count == len(values):
        return pa.nulls(len(values))
    if isinstance(kind, sa.types.NullType) and dialect == "sqlite":  # whose columns need no type
        kind = sa.Text() if pa.types.is_decimal(values.type) else sql_type(values.type, dialect)
    if isinstance(kind, sa.String):
        values = as_text(values)
    elif pa.types.is_timestamp(values.type) and dialect in _WITHOUT_ZONES:
        values = values.cast(pa.timestamp(values.type.unit))
    if loss := _loss(values, kind, dialect):
        raise MergeError(
            f"the column {target.name} is {_name_of(kind)}, which cannot hold this day's values exactly: {loss}. "
            "Change the column's type, or declare the field's."
        )
    return values.cast(pa.timestamp("us", values.type.tz)) if pa.types.is_timestamp(values.type) else values


def _loss(values: pa.Array, kind: SqlType, dialect: str) -> str | None:
    ours = values.type
    if isinstance(kind, sa.Enum):  # MariaDB would take a number for the position of a value
        return (
            None if set(pc.unique(values.drop_null()).to_pylist()) <= set(kind.enums) else "it does not list them all"
        )
    if is_text(ours) and isinstance(kind, sa.String):
        is_too_long = kind.length and dialect != "sqlite" and pc.max(pc.utf8_length(values)).as_py() > kind.length
        return "some are longer" if is_too_long else None
    if pa.types.is_timestamp(ours) and isinstance(kind, sa.DateTime):
        return _loss_of_time(values, kind, dialect)
    if isinstance(kind, sa.Float) and (pa.types.is_floating(ours) or pa.types.is_integer(ours)):
        narrowed = values.cast(pa.float32() if _is_single(kind, dialect) else pa.float64(), safe=False)
        is_same = narrowed.cast(ours, safe=False).equals(values) and getattr(kind, "scale", None) is None
        return None if is_same else "it has too few digits"
    if (
        isinstance(kind, sa.Numeric)
        and not isinstance(kind, sa.Float)
        and (pa.types.is_decimal(ours) or pa.types.is_integer(ours))
    ):
        return _loss_of_digits(values, kind, dialect)
    is_whole = pa.types.is_integer(ours) or (pa.types.is_boolean(ours) and dialect in (*_MYSQL, "oracle"))
    fits = {sa.Integer: is_whole, sa.Boolean: pa.types.is_boolean(ours), sa.Date: pa.types.is_date(ours)}
    return None if any(isinstance(kind, sql) and fit for sql, fit in fits.items()) else f"they are {_in_words(ours)}"


def _is_single(kind: sa.Float[Any], dialect: str) -> bool:
    if dialect in ("sqlite", "snowflake"):
        return False
    return isinstance(kind, sa.REAL | mysql.FLOAT | oracle.BINARY_FLOAT) or 0 < (kind.precision or 0) <= 24


def _loss_of_digits(values: pa.Array, kind: sa.Numeric[Any], dialect: str) -> str | None:
    if dialect == "sqlite" and pa.types.is_decimal(values.type):
        digits = pc.max(pc.utf8_length(pc.replace_substring_regex(as_text(values), r"^[-0.]+|\.|0+$", ""))).as_py()
        return f"SQLite keeps {_DIGITS_IN_A_DOUBLE} digits" if digits > _DIGITS_IN_A_DOUBLE else None
    if dialect == "sqlite" or kind.scale is None or getattr(values.type, "scale", 0) <= kind.scale:
        return None
    return None if pc.round(values, kind.scale).equals(values) else "it has too few decimal places"


def _loss_of_time(values: pa.Array, kind: sa.DateTime, dialect: str) -> str | None:
    has_zone = kind.timezone or isinstance(kind, mssql.DATETIMEOFFSET)
    if dialect not in _WITHOUT_ZONES and has_zone != bool(values.type.tz):
        return "they have a time zone, and it has none" if values.type.tz else "it has a time zone, and they have none"
    places = getattr(kind, "precision", None)
    if dialect in _MYSQL:
        places = getattr(kind, "fsp", None) or 0
    elif places is None:
        places = 2 if dialect == "mssql" and not isinstance(kind, mssql.DATETIME2 | mssql.DATETIMEOFFSET) else 6
    rounded = pc.floor_temporal(values, 10 ** (6 - min(places, 6)), "microsecond")
    return None if rounded.equals(values) else "it has too few places for fractions of a second"


def _in_words(kind: pa.DataType) -> str:
    words = {"text": is_text, "decimals": pa.types.is_decimal, "integers": pa.types.is_integer}
    words |= {"floats": pa.types.is_floating, "dates": pa.types.is_date, "timestamps": pa.types.is_timestamp}
    return next((word for word, is_kind in words.items() if is_kind(kind)), "booleans")


def _name_of(kind: SqlType) -> str:
    return repr(kind).removesuffix("()")

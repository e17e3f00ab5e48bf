"""The kinds of single value that a spec holds, each with its own message.

An expression's types are checked later, once the columns are known.
"""

import datetime as dt
import re
import unicodedata
import zoneinfo
from typing import Annotated, Any, Literal, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import (
    AfterValidator,
    BeforeValidator,
    GetJsonSchemaHandler,
    GetPydanticSchema,
    NonNegativeInt,
    WithJsonSchema,
)

from merge_pipeline.errors import MergeError, suggest
from merge_pipeline.spec.environment import REFERENCE, expand, has_password, with_defaults
from merge_pipeline.spec.expressions.syntax import parse

T = TypeVar("T")
DATE_IN_PATH = re.compile(r"\{date(?::([^{}]+))?\}")
OF_AN_ITEM = ("kind", "tier", "score", "rows")


def snake_case(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFC", name))
    # Combining marks are letters in many scripts, though \w leaves them out.
    letters = "".join(c if c.isalnum() or unicodedata.category(c).startswith("M") else " " for c in spaced)
    return "_".join(letters.lower().split())


def _field_name(name: str) -> str:
    if not snake_case(name):
        raise ValueError(f"'{name}' is not a field name. Use letters and digits.")
    return snake_case(name)


def _identifier(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,62}", name):
        raise ValueError(f"'{name}' cannot be a name. Start with a letter, then use letters, digits and _.")
    return name


def _regex(pattern: str) -> str:
    try:
        pc.match_substring_regex(pa.array([""]), pattern)
    except pa.ArrowInvalid as error:
        raise ValueError(f"{error}. Patterns use RE2 syntax, which has no look-around.") from error
    return pattern


def _text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else str(value) if isinstance(value, dt.date) else value


def _day(value: Any) -> Any:
    try:
        return dt.date.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError(f"'{value}' is not a date. Write it as YYYY-MM-DD.") from None


def _item_or_list(core: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
    listed = handler(core)
    return {"anyOf": [listed["items"], listed]}


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | dict | int | float) else value


def _zone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = suggest(name, sorted(zoneinfo.available_timezones()))
        hint = hint if hint.endswith("?") else "Use an IANA name, such as America/Detroit."
        raise ValueError(f"'{name}' is not a time zone. {hint}") from None
    return name


def _clock(time: str) -> str:
    if not re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d", time):
        raise ValueError(f"'{time}' is not a time of day. Write it as HH:MM.")
    return time


def _engine(written: str) -> str:
    name = with_defaults(written)
    if name not in ("embedded", "dask") and not name.startswith(("tcp://", "tls://", "${")):
        raise ValueError(f"'{name}' is not an engine. Use embedded, dask, or an address such as tcp://scheduler:8786.")
    return name


def _table(written: str) -> str:
    name = with_defaults(written)
    if not name or "." in name:
        raise ValueError("should be the table's own name. Give its schema as `schema`.")
    return name


def _url(url: str) -> str:
    if has_password(url):
        raise ValueError("holds a password. Put it in an environment variable, and write ${NAME} in its place.")
    if "${" in REFERENCE.sub("", url := with_defaults(url)):
        raise ValueError("write a variable as ${NAME} or ${NAME:-default}. A default cannot have a default of its own.")
    return url


def from_environment(written: Any) -> Any:
    """For a name that is needed to load the spec, such as that of its overrides file."""
    try:
        return expand(with_defaults(written)) if isinstance(written, str) else written
    except MergeError as unset:
        raise ValueError(str(unset)) from None


def _path(written: str) -> str:
    path = _url(written)
    if stray := re.search(r"(?<!\$)\{[^{}]*\}", DATE_IN_PATH.sub("", path)):
        raise ValueError(f"'{stray[0]}' means nothing in a path. Did you mean {{date}} or {{date:%Y%m%d}}?")
    formats = " ".join(found or "%Y-%m-%d" for found in DATE_IN_PATH.findall(path))
    if unknown := set(re.findall("%(.?)", formats)) - set("YymdbBj"):
        raise ValueError(f"'%{min(unknown)}' cannot be used in a path. Use %Y, %y, %m, %d, %b, %B or %j.")
    if formats and not (re.search("%[Yy]", formats) and re.search("%j|%d.*%[mbB]|%[mbB].*%d", formats)):
        raise ValueError("the date in a path needs a year, a month and a day, such as {date:%Y%m%d}.")
    return path


def _encoding(name: str) -> str:
    try:
        b"a".decode(name, "ignore")
    except (LookupError, ValueError):
        raise ValueError(f"'{name}' is not an encoding. Use a name such as utf-8, cp1251 or utf-16-le.") from None
    return name


def _separator(written: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(written.lower(), written)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise ValueError(f"'{written}' cannot separate columns. Give one ASCII character, or `tab`.")
    return separator


def _none_as_zero(written: Any) -> Any:
    return 0 if str(written).lower() == "none" else written


def _date_format(form: str) -> str:
    try:
        sample = dt.datetime(2001, 2, 3, tzinfo=dt.UTC)
        is_whole = dt.datetime.strptime(sample.strftime(form), form).year == sample.year
    except (ValueError, re.error):
        is_whole = False
    if not is_whole:
        raise ValueError(f"'{form}' is not a date format. Use strptime's codes, such as \"%d/%m/%Y\".")
    return form


EngineName = Annotated[str, AfterValidator(_engine)]
TableName = Annotated[str, AfterValidator(_table)]
Url = Annotated[str, AfterValidator(_url)]
Place = Annotated[str, BeforeValidator(from_environment)]
WithDefaults = Annotated[str, AfterValidator(with_defaults)]
Zone = Annotated[str, AfterValidator(_zone)]
Clock = Annotated[str, AfterValidator(_clock)]
PathPattern = Annotated[str, AfterValidator(_path)]
Encoding = Annotated[str, AfterValidator(_encoding)]
Separator = Annotated[str, AfterValidator(_separator)]
HeaderRow = Annotated[NonNegativeInt, BeforeValidator(_none_as_zero, NonNegativeInt | Literal["none"])]
DateFormat = Annotated[str, AfterValidator(_date_format)]
Name = Annotated[str, AfterValidator(_field_name)]
Identifier = Annotated[str, AfterValidator(_identifier)]
Regex = Annotated[str, AfterValidator(_regex)]
Text = Annotated[str, BeforeValidator(_text), WithJsonSchema({"type": ["string", "number", "boolean"]})]
Day = Annotated[dt.date, BeforeValidator(_day)]
# A list, or its only item without the brackets.
Some = Annotated[tuple[T, ...], BeforeValidator(_listed), GetPydanticSchema(None, _item_or_list)]


def _of_one_row(sql: str) -> str:
    for reference in parse(sql).references:
        if len(reference) > 1:
            raise ValueError(f"'{'.'.join(reference)}' is not a field. Write a field's name alone.")
    return sql.strip()


def _of_two_rows(sql: str) -> str:
    for reference in parse(sql).references:
        if len(reference) != 2 or reference[0] not in ("a", "b"):
            field = reference[-1]
            raise ValueError(f"'{'.'.join(reference)}' does not say which row it means. Write a.{field} or b.{field}.")
    return sql.strip()


def about_an_item(sql: str) -> str:
    for reference in parse(sql).references:
        if reference[:-1] not in (("a",), ("b",)) and ".".join(reference) not in OF_AN_ITEM:
            raise ValueError(
                f"'{'.'.join(reference)}' is not known here. An item has {', '.join(OF_AN_ITEM)}, and its rows have "
                f"fields, such as a.{reference[-1]} and b.{reference[-1]}."
            )
    return sql.strip()


Expression = Annotated[Text, AfterValidator(_of_one_row)]
PairExpression = Annotated[Text, AfterValidator(_of_two_rows)]
ItemExpression = Annotated[Text, AfterValidator(about_an_item)]

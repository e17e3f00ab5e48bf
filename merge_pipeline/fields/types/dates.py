"""Dates and times as people write them."""

import contextlib
import datetime as dt
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import TEXT, Ints, Mask, by_distinct, only, whole
from merge_pipeline.columns.text import as_text, join, matching, rewrite
from merge_pipeline.errors import AmbiguousError
from merge_pipeline.fields.base import Amount
from merge_pipeline.fields.comparing import Values
from merge_pipeline.fields.spelling import ANY_CENTURY, DAY_FIRST, MONTH_FIRST, Century, Spelling, settle

TIMESTAMP = pa.timestamp("us", "UTC")
ISO = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?"
_PARTS = (
    r"(?i)^(?P<date>.*?)(?:(?:T|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?) *(?P<half>[ap]\.?m\.?)?"
    r" *(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?$"
)
GENERATION_IN_DAYS = 15 * 365  # at least
_SERIAL_ZERO = dt.datetime(1899, 12, 30)
_WITH_NAMES = ("%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")


class Time(Amount):
    commonness = 1e-4
    change_rate = 0.1

    def agree(self, values: Values, ours: Ints, theirs: Ints) -> Mask:
        """1950 and 1980 differ by one digit, but so may the births of a father and his son."""
        days = np.asarray(values.amounts)
        apart = np.abs(days[ours] - days[theirs])
        return super().agree(values, ours, theirs) & ((apart < GENERATION_IN_DAYS) | (apart > 4 * GENERATION_IN_DAYS))

    def readings(self, text: pa.Array) -> dict[str, pa.Array]:
        return _by_order(only(text, matching(text, ISO).is_null()))

    def _local_and_zoned(self, values: pa.Array, spelling: Spelling) -> tuple[pa.Array, pa.Array]:
        """The times that are written without an offset, and those that have one."""
        text = as_text(values)
        century = Century(spelling.century.snapshot_year, self.settings.century_start or spelling.century.start)
        if form := self.settings.date_format or spelling.date_format:
            text = _with_format(text, form, century)
        elif matching(text, ISO).null_count > text.null_count:
            if _may_start_with_year(text, century.snapshot_year):
                written = text.drop_null()[0].as_py()
                raise AmbiguousError(written, "date_format", [written[2].join(["%y", "%m", "%d"]), DAY_FIRST])
            text = settle(text, _by_order(text, century), map(_by_order, spelling.columns_of(Time)), "date_format")
        return _split(text)


class Date(Time):
    name = "date"
    arrow_type = pa.date32()

    def parse(self, values: pa.Array, spelling: Spelling) -> pa.Array:
        if pa.types.is_date(values.type) or pa.types.is_timestamp(values.type):
            return _date_in(values, spelling.zone)
        local, zoned = self._local_and_zoned(values, spelling)
        return pc.coalesce(local.cast(pa.date32()), _date_in(zoned, spelling.zone))


class Timestamp(Time):
    name = "timestamp"
    arrow_type = TIMESTAMP

    def parse(self, values: pa.Array, spelling: Spelling) -> pa.Array:
        zone = spelling.source_zone or spelling.zone
        if pa.types.is_date(values.type) or pa.types.is_timestamp(values.type):
            return values.cast(TIMESTAMP, safe=False) if getattr(values.type, "tz", None) else _from_local(values, zone)
        local, zoned = self._local_and_zoned(values, spelling)
        return pc.coalesce(_in_calendar(zoned), _from_local(local, zone))


def _by_order(text: pa.Array, century: Century = ANY_CENTURY) -> dict[str, pa.Array]:
    """For each order of day and month, the values in ISO form, and null where they cannot be read in it."""
    parts = pc.extract_regex(text, _PARTS)
    date, hour, rest, half, zone = (pc.struct_field(parts, i).cast(TEXT) for i in range(5))
    hours = matching(hour, r"\d+").cast(pa.int8())
    for letter, twelve, offset in (("a", 0, 0), ("p", 12, 12)):
        shifted = pc.if_else(pc.equal(hours, 12), twelve, pc.if_else(pc.less(hours, 12), pc.add(hours, offset), hours))
        hours = pc.if_else(pc.starts_with(half, letter, ignore_case=True), shifted, hours)
    zone = pc.replace_substring_regex(pc.replace_substring_regex(zone, "^[A-Za-z]+$", "Z"), r"^(.\d\d)$", r"\1:00")
    time = join("T", pc.utf8_lpad(hours.cast(TEXT), 2, "0"), pc.replace_substring(rest, ",", "."), zone).fill_null("")
    days = pc.dictionary_encode(date)

    def read(order: str) -> pa.Array:
        return join(
            by_distinct(days, lambda distinct: rewrite(distinct, lambda day: _iso_day(day, order, century))), time
        )

    return {order: read(order) for order in (DAY_FIRST, MONTH_FIRST)}


def _iso_day(written: str, order: str, century: Century) -> str | None:
    if re.fullmatch(r"[345]\d{4}([.,]\d+)?", written):  # a spreadsheet's count of days, from 1982 to 2064
        return (_SERIAL_ZERO + dt.timedelta(seconds=round(float(written.replace(",", ".")) * 86400))).isoformat()
    words = re.sub(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b", "", written)
    words = " ".join(re.findall(r"\d+|[^\W\d]+", words))
    if re.fullmatch(r"\d{8}", words):
        words = f"{words[:4]} {words[4:6]} {words[6:]}"
    numeric = order.replace("/", " ")
    for form in ("%Y %m %d", numeric, numeric.replace("Y", "y"), *_WITH_NAMES):
        with contextlib.suppress(ValueError):
            day = dt.datetime.strptime(words, form).date()
            return (day.replace(century.year_of(day.year % 100, written)) if "%y" in form else day).isoformat()
    return None


def _with_format(text: pa.Array, form: str, century: Century) -> pa.Array:
    """The values in ISO form. One that is in ISO form already needs no format, and `?` stands for any character."""
    written = text
    if "?" in form:
        widths = (re.sub("%Y", "....", piece) for piece in form.split("?"))
        pieces = [f"(.{{{len(piece)}}})" for piece in widths]
        skipped = "?".join(f"\\{i + 1}" for i in range(len(pieces)))
        written = pc.replace_substring_regex(text, f"^{'.'.join(pieces)}$", skipped)
    iso = _parse(written, form, utc="%z" in form).cast(TEXT)
    if "%y" in form:
        iso = _in_century(iso, text, century)
    order = next(
        (order for order in (DAY_FIRST, MONTH_FIRST) if re.match(f"{order[:2]}.{order[3:5]}.%[Yy]", form)), None
    )
    return pc.coalesce(iso, _by_order(only(text, iso.is_null()), century)[order] if order else matching(text, ISO))


def _in_century(iso: pa.Array, written: pa.Array, century: Century) -> pa.Array:
    short = pc.dictionary_encode(pc.utf8_slice_codeunits(iso, 2, 4))
    examples = written.take(pc.index_in(short.dictionary, short.dictionary_decode())).to_pylist()
    years = [
        str(century.year_of(int(year), one)) for year, one in zip(short.dictionary.to_pylist(), examples, strict=True)
    ]
    return join(pa.array(years, TEXT).take(short.indices), pc.utf8_slice_codeunits(iso, 4))


def _from_local(times: pa.Array, zone: str) -> pa.Array:
    local = times.cast(pa.timestamp("us"), safe=False)
    return _in_calendar(pc.assume_timezone(local, zone, ambiguous="earliest", nonexistent="latest").cast(TIMESTAMP))


def _in_calendar(times: pa.Array) -> pa.Array:
    """9999-12-31 23:59 stands for "never", and must not tip into a year that no reader has."""
    first, last = (pa.scalar(limit, pa.timestamp("us")).value for limit in (dt.datetime.min, dt.datetime.max))
    capped = pc.min_element_wise(times.cast(pa.int64()), last, skip_nulls=False)
    return pc.max_element_wise(capped, first, skip_nulls=False).cast(TIMESTAMP)


def dates_in_calendar(days: pa.Array) -> pa.Array:
    """Databases write "never" as the last day that 32 bits can count."""
    first, last = (pa.scalar(day) for day in (dt.date.min, dt.date.max))
    return pc.max_element_wise(pc.min_element_wise(days, last, skip_nulls=False), first, skip_nulls=False)


def _may_start_with_year(text: pa.Array, year: int) -> bool:
    """In 2026, a column of 26-03-01 and 25-12-14 is hardly one of days that all fall on the 25th or the 26th."""
    recent = f"(?:{year % 100:02}|{(year - 1) % 100:02})"
    year_first = matching(text, rf"{recent}[-./](?:0\d|1[0-2])[-./](?:[0-2]\d|3[01])(?:\D.*)?")
    is_recent_anyway = matching(text, rf"\d\d.\d\d.{recent}(?:\D.*)?").null_count == text.null_count
    return year_first.null_count == text.null_count and not is_recent_anyway


def _date_in(times: pa.Array, zone: str) -> pa.Array:
    if getattr(times.type, "tz", None):
        times = pc.local_timestamp(times.cast(pa.timestamp(times.type.unit, zone)))
    return times.cast(pa.date32(), safe=False)


def _split(iso: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The times that have no offset, and those that have one."""
    iso = pc.replace_substring_regex(iso, r"(\.\d{6})\d+", r"\1")
    has_offset = pc.match_substring_regex(iso, r":.*(Z|[+-]\d\d:?\d\d)$")
    # They are parsed apart, since pandas 2.2 gives a time without an offset that of the time before it.
    local = _parse(only(iso, pc.invert(has_offset)), "ISO8601", utc=True)
    absolute = _parse(only(iso, has_offset), "ISO8601", utc=True) if has_offset.true_count else pa.nulls(len(iso))
    return local.cast(TIMESTAMP).cast(pa.timestamp("us")), absolute.cast(TIMESTAMP)


def _parse(text: pa.Array, form: str, utc: bool) -> pa.Array:
    import pandas as pd  # which loading a spec does not need

    times = whole(pa.array(pd.to_datetime(text.to_pandas(), format=form, errors="coerce", utc=utc)))
    if times.type.unit != "ns":
        return times

    # pandas 2 counts nanoseconds, which reach only from 1677 to 2262. But 9999-12-31 is how databases write "never".
    def parse_one(written: str) -> dt.datetime | None:
        with contextlib.suppress(ValueError):
            return dt.datetime.fromisoformat(written) if form == "ISO8601" else dt.datetime.strptime(written, form)
        return None

    in_microseconds = pa.timestamp("us", times.type.tz)
    unread = pc.dictionary_encode(only(text, times.is_null()))
    distant = pa.array(map(parse_one, unread.dictionary.to_pylist()), in_microseconds).take(unread.indices)
    return pc.coalesce(times.cast(in_microseconds, safe=False), distant)

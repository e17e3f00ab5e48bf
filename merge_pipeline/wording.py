"""Numbers, names, lists and dates, as they stand in a sentence."""

import contextlib
import datetime as dt
import re
from collections import Counter
from collections.abc import Iterable, Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def label(name: str) -> str:
    """A field's name as a heading: `first_name` is "First name"."""
    words = name.replace("_", " ").strip()
    return words[:1].upper() + words[1:]


def listed(words: Iterable[str]) -> str:
    """As in "crm, shop and mail"."""
    *first, last = dict.fromkeys(words)
    return f"{', '.join(first)} and {last}" if first else last


def in_a_sentence(value: str, year: str = "") -> str:
    """A date or a time as "20 February", with its year unless that is `year`. Any other value stays as it is."""
    if not re.fullmatch(r"\d{4}-\d\d-\d\d([ T].*)?", value):
        return value
    with contextlib.suppress(ValueError):
        day = dt.date.fromisoformat(value[:10])
        return f"{day.day} {day:%B}" + f" {day.year}" * (value[:4] != year)
    return value


def row_names(rows: Sequence[tuple[str, str | None, object]]) -> list[str]:
    """From each one's source, file and number. Rows of different files can have one number, and then name the file."""
    short = [f"{source} row {number}" for source, _, number in rows]
    counts = Counter(short)
    return [name if counts[name] == 1 else f"{name} of {file}" for name, (_, file, _) in zip(short, rows, strict=True)]

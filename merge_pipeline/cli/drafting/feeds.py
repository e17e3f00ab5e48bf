"""From a heap of files to feeds. Files are one feed if they differ only in their date, or split one table."""

import datetime as dt
import fnmatch
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.cli.drafting.profile import Column, bare
from merge_pipeline.cli.drafting.subjects import recognise
from merge_pipeline.columns import lookup
from merge_pipeline.columns.hashing import hash_values, mix
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import stack
from merge_pipeline.errors import MergeError
from merge_pipeline.fields.spelling import Spelling
from merge_pipeline.sources.reading.feed import InputFile, find_files
from merge_pipeline.sources.reading.headers import squash
from merge_pipeline.sources.reading.paths import as_regex, date_of, pattern_of, relative_path
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.sources.reading.read import format_of, read_file
from merge_pipeline.spec import Source
from merge_pipeline.spec.consistency import RESERVED_SOURCE_NAMES
from merge_pipeline.spec.scalars import snake_case

_DATE = re.compile(r"(?<!\d)(?:19|20)\d\d([-_./]?)(?:0[1-9]|1[0-2])\1[0-3]\d(?!\d)")
_WORD = re.compile(r"\{.*?\}|[^\W_]+|.")
_DATA = r"^[-+$(]?\d[\d\s.,:/()-]*$|^\S+@\S+$"  # a number, a date or an address, as no header is
_WIDEST_LONE_ROW = 100
_SHARED_BY_PARTS = 0.05


@dataclass(frozen=True)
class Reading:
    """How the files are to be taken."""

    encoding: str | None = None
    sheet: str | None = None
    # For `init`, a file stands for those of other dates too. For `dedupe`, just the given ones are read.
    is_daily: bool = True

    def pattern(self, file: Path, folder: Path) -> str:
        path = relative_path(file, folder)
        if re.search(r"[{}*?]", path):
            raise MergeError(f"{file}: a path in a spec cannot hold {{ }} * or ?. Rename the file or its folder.")
        return _dated(path) if self.is_daily else path

    def source(self, pattern: str) -> Source:
        source = Source.model_validate({"name": "feed", "path": pattern, "encoding": self.encoding})
        return source.model_copy(update={"sheet": self.sheet}) if format_of(source, pattern) == "excel" else source


@dataclass(eq=False)
class Feed:
    """Its columns have each distinct row once, so that copies of one row do not make a key look like none."""

    path: str
    first_day: dt.date | None
    tables: list[RawTable]  # of the day that was looked at
    has_header: bool
    reading: Reading
    name: str = ""
    id: Column | None = None
    whole_name: str | None = None  # the field to compute from its given and family names, as another feed has it
    columns: list[Column] = field(init=False)

    def __post_init__(self) -> None:
        headers = self.tables[0].table.column_names
        spelling = Spelling(plain_is_point=self.tables[0].plain_is_point)
        cells = [
            stack([raw.table.column(i if raw is self.tables[0] or not header else header) for raw in self.tables])
            for i, header in enumerate(headers)
        ]
        content = functools.reduce(mix, (hash_values(as_text(column)) for column in cells))
        distinct = np.flatnonzero(lookup.place_among_equals(content) == 0)
        columns: dict[str, Column] = {}
        for i, header in enumerate(headers):
            name = snake_case(header) or f"column_{i + 1}"
            dates_the_row = self.reading.is_daily and squash(name) == "lastseen"
            if name in columns or (is_reserved(name) and not dates_the_row):
                name = f"{name}_{i + 1}"
            columns[name] = Column(header, name, pa.chunked_array([cells[i].take(distinct)]), spelling)
        self.columns = list(columns.values())
        recognise(self.columns)

    def with_subject(self, *subjects: str) -> Column | None:
        return next((column for column in self.columns if column.subject in subjects), None)

    def header_of(self, column: Column) -> str:
        """As a spec's `columns` names it."""
        return column.header.strip() or f"column_{self.columns.index(column) + 1}"

    @property
    def row_count(self) -> int:
        """Of distinct rows."""
        return len(self.columns[0].raw)

    @property
    def rows_in_files(self) -> int:
        return sum(raw.table.num_rows for raw in self.tables)

    @property
    def headers(self) -> frozenset[str]:
        """Without a header, what each column seems to hold stands in for one."""
        if self.has_header:
            return frozenset(self.tables[0].table.column_names)
        return frozenset(f"{i}: {one.subject or one.reading[0]}" for i, one in enumerate(self.columns))


def find_feeds(files: Sequence[Path], folder: Path, reading: Reading, say: Callable[[str], None]) -> list[Feed]:
    by_headers: dict[frozenset[str], list[Feed]] = {}
    for pattern in dict.fromkeys(reading.pattern(file, folder) for file in files):
        if feed := _look_at(pattern, folder, reading):
            by_headers.setdefault(feed.headers, []).append(feed)
        else:
            say(f"Left out {pattern}, which has no rows.")
    if not by_headers:
        raise MergeError("none of the files has any rows to look at.")
    feeds = [feed for alike in by_headers.values() for feed in _put_together(alike, folder)]
    dated_paths = [_dated(feed.path) for feed in feeds]
    for feed, dated in zip(feeds, dated_paths, strict=True):
        # So that a spec which is saved goes on to the files of later days.
        if dated != feed.path and dated_paths.count(dated) == 1:
            feed.first_day = _date_in(feed.path)
            feed.path = dated if feed.first_day else feed.path
        feed.name = _name_for(feed.path, [other.name for other in feeds])
    return feeds


def is_reserved(name: str) -> bool:
    """Whether the golden table has a column of its own by this name."""
    return name in ("golden_id", "first_seen") or name.endswith("_last_seen") or squash(name) == "lastseen"


def identifier(text: str, otherwise: str) -> str:
    name = re.sub(r"^[^a-z]+|[^a-z0-9_]", "", snake_case(text))[:40].rstrip("_")
    return name if name and name not in RESERVED_SOURCE_NAMES else otherwise


def _dated(path: str) -> str:
    def token(found: re.Match[str]) -> str:
        return "{date}" if found[1] == "-" else f"{{date:%Y{found[1]}%m{found[1]}%d}}"

    return _DATE.sub(token, path)


def _date_in(path: str) -> dt.date | None:
    found = re.fullmatch(as_regex(pattern_of(_dated(path))), path)
    return date_of(found) if found else None


def _look_at(pattern: str, folder: Path, reading: Reading) -> Feed | None:
    """At the day with the most in it, since the newest file may be empty, or hold only changes."""
    source = reading.source(pattern)
    found = find_files(folder, source)
    if not found:
        raise MergeError(f"{pattern}: there is no file to look at.")
    files = found[max(found, key=lambda day: (sum(file.size for file in found[day]), day))]
    tables = _read(source, files)
    if lacks_header := bool(tables) and _is_a_record(tables[0].table):
        tables = _read(source.model_copy(update={"header_row": 0}), files)
    for raw in tables:
        for header in (one for one in raw.table.column_names if one.strip() and raw.table.column_names.count(one) > 1):
            raise MergeError(f"{raw.at_header()}: the header '{header}' is repeated. Rename one of them.")
    if tables and tables[0].table.num_rows == 1 and tables[0].table.num_columns > _WIDEST_LONE_ROW:
        raise MergeError(
            f"{tables[0].name}: reads as one row of {tables[0].table.num_columns:,} columns. If it is a JSON "
            "object with an entry for each row, save the entries as a list."
        )
    others = [raw for raw in tables if set(raw.table.column_names) != set(tables[0].table.column_names)]
    if others and not reading.is_daily:
        raise MergeError(f"{others[0].name} has other columns than {tables[0].name}. Give each as a file of its own.")
    tables = [raw for raw in tables if not any(raw is other for other in others)]
    first_day = None if source.is_live else min(found)
    return Feed(pattern, first_day, tables, not lacks_header, reading) if tables else None


def _read(source: Source, files: Sequence[InputFile]) -> list[RawTable]:
    tables: list[RawTable] = []
    for file in (file for file in files if file.size):
        with file.open() as stream:
            tables += read_file(source, file.name, stream.read())
    return [raw for raw in tables if any(column.null_count < len(column) for column in raw.table.columns)]


def _is_a_record(table: pa.Table) -> bool:
    """Whether what was taken for the header looks like the rows below it. A word above numbers shows that it is not."""
    like_its_values = 0
    for header, column in zip(table.column_names, table[:1000].columns, strict=True):
        values = Column(header, "", column, Spelling())
        is_data = values.share_like(_DATA) > 0.9
        if is_data and re.search(r"^\D+$", header) and not re.search(_DATA, header) and header != "\\N":
            return False
        like_its_values += bool(is_data and re.search(_DATA, header)) or header in values.sample.to_pylist()
    return like_its_values > 0


def _put_together(alike: list[Feed], folder: Path) -> Iterator[Feed]:
    """Of feeds with the same columns, those that share no rows and that one wildcard covers are parts of one."""
    if len(alike) == 1:
        yield alike[0]
        return
    words = [_WORD.findall(feed.path) for feed in alike]
    start = _common_start(words)
    end = _common_start([one[::-1] for one in words])[::-1]
    end = end[max(len(start) + len(end) - min(map(len, words)), 0) :]
    middles = ["".join(one[len(start) : len(one) - len(end)]) for one in words]
    path = "".join([*start, "/".join("*" * (middles[0].count("/") + 1)), *end])
    if (_are_split_by_a_column(alike) or _are_parts(alike)) and _covers_just(path, alike, folder):
        first_day = min((feed.first_day for feed in alike if feed.first_day), default=None)
        yield Feed(
            path, first_day, [raw for feed in alike for raw in feed.tables], alike[0].has_header, alike[0].reading
        )
        return
    for place in (len(start), -len(end) - 1):  # by the first word in which their names differ, or else by the last
        by_word: dict[str, list[Feed]] = {}
        for feed, own in zip(alike, words, strict=True):
            by_word.setdefault(own[place] if place < len(own) else "", []).append(feed)
        if 1 < len(by_word) < len(alike):
            yield from itertools.chain.from_iterable(_put_together(some, folder) for some in by_word.values())
            return
    yield from alike


def _common_start(words: list[list[str]]) -> list[str]:
    return [some[0] for some in itertools.takewhile(lambda some: len(set(some)) == 1, zip(*words, strict=False))]


def _are_split_by_a_column(alike: list[Feed]) -> bool:
    """As when each file is named for the one model that its rows have, and not for the system that sent it."""

    def names_its_file(feed: Feed, column: Column) -> bool:
        return (
            len(column.distinct_keys) == 1 and column.distinct_keys[0].as_py() in bare(pa.array([feed.path]))[0].as_py()
        )

    fields = [{one.field for one in feed.columns if names_its_file(feed, one)} for feed in alike]
    of_all = (field for field in set.intersection(*fields) if not re.search("source|system|feed|origin|date", field))
    values = (
        {one.distinct_keys[0].as_py() for feed in alike for one in feed.columns if one.field == field}
        for field in of_all
    )
    return any(len(of_field) == len(alike) for of_field in values)


def _are_parts(alike: list[Feed]) -> bool:
    """Two systems that describe the same things share keys, and the parts of one table do not."""
    candidates = [one for one in max(alike, key=lambda feed: feed.row_count).columns if one.could_be_key]
    candidates = [one for one in candidates if not one.is_serial]  # each system gives out its own
    keys = [one.field for one in candidates if one.is_plainly_a_key] or [
        one.field for one in candidates if not one.is_amount
    ]
    shares = []
    for name in keys:
        columns = [one for feed in alike for one in feed.columns if one.field == name and not one.is_counter]
        if every := [column.distinct_keys for column in columns if len(column.distinct_keys)]:
            shares.append(1 - len(pc.unique(stack(every))) / sum(map(len, every)))
    return bool(shares) and max(shares) <= _SHARED_BY_PARTS


def _covers_just(path: str, alike: list[Feed], folder: Path) -> bool:
    """It may also take in files that were not named, if they are empty."""
    if any(not fnmatch.fnmatchcase(feed.path, path.replace("[", "[[]")) for feed in alike):
        return False
    found = itertools.chain(*find_files(folder, Source(name="feed", path=path)).values())
    return {alike[0].reading.pattern(folder / file.name, folder) for file in found if file.size} == {
        feed.path for feed in alike
    }


def _name_for(path: str, taken: list[str]) -> str:
    words = [identifier(re.sub(r"\{.*?\}|\..*|\*", " ", part), "") for part in reversed(path.split("/"))]
    words = [word for word in words if word]
    with_folder = ["_".join(reversed(words[:2]))[:60]] if words else []
    return next((name for name in (*words, *with_folder) if name not in taken), f"source_{sum(map(bool, taken)) + 1}")

"""A commented first spec, from a look at some files."""

import datetime as dt
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow.compute as pc

from merge_pipeline.columns.text import as_text
from merge_pipeline.drafting.profile import Column
from merge_pipeline.errors import MergeError
from merge_pipeline.reading.feed import find_files
from merge_pipeline.reading.read import read_file
from merge_pipeline.spec import Source
from merge_pipeline.spec.consistency import RESERVED_SOURCE_NAMES
from merge_pipeline.spec.document import inline
from merge_pipeline.spec.scalars import snake_case
from merge_pipeline.values.convert import Spelling

_DATE = re.compile(r"(?<!\d)(?:19|20)\d\d([-_./]?)(?:0[1-9]|1[0-2])\1[0-3]\d(?!\d)")
MAX_TIERS = 3


@dataclass
class Feed:
    name: str
    path: str
    first_day: dt.date | None
    columns: list[Column]


def first_spec(files: Sequence[Path], folder: Path, name: str) -> str:
    patterns = dict.fromkeys(_pattern(file, folder) for file in files)
    feeds: list[Feed] = []
    for pattern in patterns:
        feeds.append(_profile(pattern, folder, [feed.name for feed in feeds]))
    tiers = _tiers(feeds)
    start = min((feed.first_day for feed in feeds if feed.first_day), default=dt.datetime.now(dt.UTC).date())
    return "\n".join(
        [
            "# A first spec, proposed from a look at the files. Check the types and the tiers.",
            f"name: {_identifier(name, 'merged')}",
            f"start_date: {start}",
            '# schedule: "06:00"',
            "\nfields: # any other field of a text file is text",
            *_field_lines(feeds, tiers),
            "\nsources: # in priority order: where they disagree, the first wins",
            *(line for feed in feeds for line in _source_lines(feed)),
            "\nmerge:\n  match_on: # strongest first",
            *(f"    - {inline([tier[0].field])} # {_evidence(tier)}" for tier in tiers),
            "  # coalesce:\n  #   use_latest: [] # fields to take from the source seen last",
            "  #   evict_stale: [] # fields that count only when seen on the day\n",
        ]
    )


def _pattern(file: Path, folder: Path) -> str:
    def token(found: re.Match[str]) -> str:
        return "{date}" if found[1] == "-" else f"{{date:%Y{found[1]}%m{found[1]}%d}}"

    return _DATE.sub(token, Path(os.path.relpath(file, folder)).as_posix())


def _identifier(text: str, otherwise: str) -> str:
    name = re.sub(r"^[^a-z]+|[^a-z0-9_]", "", snake_case(text))[:40]
    return name if name and name not in RESERVED_SOURCE_NAMES else otherwise


def _profile(pattern: str, folder: Path, taken: list[str]) -> Feed:
    words = (_identifier(re.sub(r"\{.*?\}|\..*", "", part), "") for part in reversed(pattern.split("/")))
    name = next((word for word in words if word and word not in taken), f"source_{len(taken) + 1}")
    source = Source(name=name, path=pattern)
    found = find_files(folder, source)
    if not found:
        raise MergeError(f"{pattern}: there is no file to look at.")
    file = found[max(found)][0]
    with file.open() as stream:
        raw = next(read_file(source, file.name, stream.read()))
    if not any(column.null_count < len(column) for column in raw.table.columns):
        raise MergeError(f"{file.name}: has no rows to look at.")
    columns: dict[str, Column] = {}
    for i, header in enumerate(raw.table.column_names):
        if raw.table.column_names.count(header) > 1 and header.strip():
            raise MergeError(f"{raw.at_header()}: the header '{header}' is repeated. Rename one of them.")
        field = snake_case(header) or f"column_{i + 1}"
        if field in columns or field in ("golden_id", "first_seen") or field.endswith("_last_seen"):
            field = f"{field}_{i + 1}"
        columns[field] = Column(header, field, raw.table.column(i), Spelling(plain_is_point=raw.plain_is_point))
    return Feed(name, pattern, None if source.is_live else min(found), list(columns.values()))


def _tiers(feeds: list[Feed]) -> list[list[Column]]:
    """Key-like columns that share their values across files. Each tier's columns are given one field name."""
    candidates: list[dict[str, Column]] = []
    for feed in feeds:
        for column in sorted((c for c in feed.columns if c.strength), key=lambda c: -c.strength):
            open_tiers = (tier for tier in candidates if feed.name not in tier)
            same = next((tier for tier in open_tiers if any(_is_same_key(column, c) for c in tier.values())), None)
            if same is None:
                candidates.append({feed.name: column})
            else:
                same[feed.name] = column
    if len(feeds) == 1:  # nothing to compare with, so the fullest and most distinct column is the best guess
        usable = [column for column in feeds[0].columns if len(column.values)]
        return [[max(usable, key=lambda column: (len(column.keys) / len(column.raw)) * (1 + column.strength))]]
    shared = [tier for tier in candidates if len(tier) > 1]
    shared.sort(key=lambda tier: -max(column.strength for column in tier.values()) // 1 * 100 - len(tier))
    chosen = [tier for tier in shared if max(c.strength for c in tier.values()) > 1][:MAX_TIERS] or shared[:1]
    for feed in feeds:
        if not any(feed.name in tier for tier in chosen):
            raise MergeError(
                f"{feed.path}: no column looks like a key that another file shares. Leave the file out, or write the "
                "spec by hand from docs/spec.md."
            )
        for tier in (tier for tier in chosen if feed.name in tier):
            field = next(iter(tier.values())).field
            for other in (c for c in feed.columns if c.field == field and c is not tier[feed.name]):
                other.field = f"{feed.name}_{field}"
            tier[feed.name].field = field
    return [list(tier.values()) for tier in chosen]


def _is_same_key(one: Column, other: Column) -> bool:
    if one.field == other.field:
        return one.overlap(other) > 0 or one.reading[0] == other.reading[0] == "vin"
    return not (one.is_row_number and other.is_row_number) and one.overlap(other) >= 0.3


def _evidence(tier: list[Column]) -> str:
    shared = f", {max(tier[0].overlap(other) for other in tier[1:]):.0%} of values shared" if len(tier) > 1 else ""
    return f"in {len(tier)} of the sources{shared}"


def _field_lines(feeds: list[Feed], tiers: list[list[Column]]) -> Iterator[str]:
    readings: dict[str, set[tuple[str | None, str]]] = {}
    for column in (column for feed in feeds for column in feed.columns if len(column.values)):
        readings.setdefault(column.field, set()).add(column.reading)
    for tier in (tier for tier in tiers if _is_padded_unevenly(tier)):
        readings[tier[0].field] = {("integer", "")}
    readings.pop("last_seen", None)
    for field, found in readings.items():
        kinds, doubts = {kind for kind, _ in found}, [" ".join(doubt.split()) for _, doubt in found if doubt]
        kind = "decimal" if kinds == {"integer", "decimal"} else kinds.pop() if len(kinds) == 1 else None
        if kind:
            line = f"{inline(field)}: {{type: {kind}}}"
            yield f"  # {line} # {doubts[0]}" if doubts else f"  {line}"


def _is_padded_unevenly(tier: list[Column]) -> bool:
    """As where one file has 0000001750 and another 1750."""
    texts = [as_text(column.values) for column in tier]
    padded = {pc.any(pc.starts_with(text, "0")).as_py() for text in texts}
    return len(padded) > 1 and all(pc.all(pc.match_substring_regex(text, r"^\d{1,18}$")).as_py() for text in texts)


def _source_lines(feed: Feed) -> Iterator[str]:
    yield f"  - name: {feed.name}\n    path: {inline(feed.path)}"
    renamed = {c.field: c.header.strip() for c in feed.columns if c.header.strip() and c.field != snake_case(c.header)}
    if renamed:
        yield f"    columns: {inline(renamed)}"
    if not feed.first_day:
        yield "    # With no {date} in its path, it is read on the day. For a reference list, add `static: true`."

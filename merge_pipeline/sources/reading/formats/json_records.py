"""JSON and JSON Lines. A nested object becomes columns such as address_city; a list stays JSON text."""

import dataclasses
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import Any

import pyarrow as pa

from merge_pipeline.decoding import decode
from merge_pipeline.errors import MergeError
from merge_pipeline.sources.reading.formats import cells
from merge_pipeline.sources.reading.formats.archives import is_too_sparse, refuse_too_wide
from merge_pipeline.sources.reading.headers import squash
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.spec import Source

MAX_DEPTH = 50
_GAP = re.compile(r"\s*")


def read(content: bytes, name: str, source: Source, expected: Collection[str]) -> RawTable:
    text = decode(content, source.encoding, name)
    found = list(_documents(text, name))
    lines: list[int] | None = [line for line, _ in found]
    records = [document for _, document in found]
    is_by_line = source.format == "jsonl" or re.search(r"\.(jsonl|ndjson)", name.lower())
    if len(found) == 1 and (source.records or isinstance(records[0], list) or not is_by_line):
        records = _records_in(records[0], source.records, name, expected)
        lines = None

    located = RawTable(pa.table({}), name, line_of_row=lines.__getitem__ if lines else None)
    columns = _columns(records, located)
    values = list(columns.values())
    errors = cells.take_out_errors(values, _NoNumber)
    try:
        table = pa.table([cells.column_of(column) for column in values], list(columns))
    except UnicodeError:
        raise MergeError(f"{name}: holds a \\u escape that is half a character. The file is damaged.") from None
    return dataclasses.replace(
        located, table=table, plain_is_point=False, numbers=lambda i: cells.numbers_of(values[i]), errors=errors
    )


@dataclasses.dataclass(frozen=True)
class _NoNumber:
    """NaN or Infinity."""

    value: str

    def __float__(self) -> float:
        return float(self.value)


def _columns(records: list[Any], located: RawTable) -> dict[str, list[Any]]:
    """Only the cells that have a value are gathered, until it is known that all of them will fit."""
    filled: dict[str, dict[int, Any]] = defaultdict(dict)
    for row, record in enumerate(records):
        try:
            for key, value in _flattened(record, "", 0):
                if filled[key].setdefault(row, value) is not value:
                    raise ValueError(f"'{key}' is both a key and the path to a nested one.")
        except ValueError as error:
            raise MergeError(f"{located.at_row(row)}: {error}") from None
        refuse_too_wide(located.name, len(filled))
    if is_too_sparse(len(filled) * len(records), sum(map(len, filled.values()))):
        raise MergeError(
            f"{located.name}: its {len(records):,} rows have {len(filled):,} different keys, and each has only a few "
            "of them. Keys should name columns: move any that are data, such as ids or dates, into values."
        )
    return {key: list(map(filled.pop(key).get, range(len(records)))) for key in list(filled)}


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key '{key}' is repeated")
    return record


def _documents(text: str, name: str) -> Iterator[tuple[int, Any]]:
    """Each JSON value in the text, with the line on which it starts."""
    decoder = json.JSONDecoder(object_pairs_hook=_object, parse_float=Decimal, parse_constant=_NoNumber)
    start = 0
    end = 0
    line = 1
    while (gap := _GAP.match(text, end)) and gap.end() < len(text):
        line = line + text.count("\n", start, gap.end())
        start = gap.end()
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            at = line if text.startswith("{", start) and error.lineno == line + 1 and start else error.lineno
            raise MergeError(f"{name}:{at}: not valid JSON ({error.msg}). The file may be cut short.") from None
        except RecursionError:
            raise MergeError(f"{name}:{line}: is nested over {MAX_DEPTH} deep.") from None
        except (ValueError, ArithmeticError) as error:
            raise MergeError(f"{name}:{line}: {error}.") from None
        yield line, document


def _records_in(document: Any, path: str | None, name: str, expected: Collection[str]) -> list[Any]:
    if isinstance(document, list):
        return document
    lists = dict(_lists_of_objects(document, ""))
    if path and path not in lists:
        raise MergeError(f"{name}: there is no list of objects at '{path}'. Correct the source's `records`.")
    if path:
        return lists[path]
    # A list of problems is not the rows, and an object that has the spec's columns may itself be the one row.
    likely = [where for where in lists if not re.search(r"(?i)(error|warning|message)s?$", where)]
    is_a_row = any(squash(key) in expected for key in document) if isinstance(document, dict) else False
    if len(likely) > 1 or (lists and (is_a_row or not likely)):
        raise MergeError(f"{name}: it is unclear which list holds the rows: {', '.join(lists)}. Set `records`.")
    return lists[likely[0]] if likely else [document]


def _lists_of_objects(node: Any, prefix: str) -> Iterator[tuple[str, list[Any]]]:
    for key, value in node.items() if isinstance(node, dict) and prefix.count(".") < MAX_DEPTH else ():
        if isinstance(value, list) and all(isinstance(item, dict) for item in value[:1]):
            yield prefix + key, value
        yield from _lists_of_objects(value, f"{prefix}{key}.")


def _flattened(record: Any, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    if not isinstance(record, dict):
        raise ValueError('each row must be an object, such as {"vin": "..."}.')
    if depth > MAX_DEPTH:
        raise ValueError(f"is nested over {MAX_DEPTH} deep.")
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.", depth + 1)
        else:
            yield (
                prefix + key,
                json.dumps(value, default=float, ensure_ascii=False) if isinstance(value, list) else value,
            )

"""JSON and JSON Lines. A nested object becomes columns such as address_city; a list stays JSON text."""

import json
import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import Any

import pyarrow as pa

from merge_pipeline.errors import MergeError
from merge_pipeline.sources.formats import cells
from merge_pipeline.sources.formats.text import decode
from merge_pipeline.sources.headers import squash
from merge_pipeline.sources.raw import MAX_COLUMNS, RawTable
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
        records, lines = _records_in(records[0], source.records, name, expected), None

    columns: dict[str, list[Any]] = {}
    located = RawTable(pa.table({}), name, line_of_row=lines.__getitem__ if lines else None)
    for row, record in enumerate(records):
        try:
            _add(columns, row, len(records), record, "", 0)
        except ValueError as error:
            raise MergeError(f"{located.at_row(row)}: {error}") from None
    values = list(columns.values())
    try:
        table = pa.table([cells.column_of(column) for column in values], list(columns))
    except UnicodeError:
        raise MergeError(f"{name}: holds a \\u escape that is half a character. The file is damaged.") from None
    return RawTable(
        table, name, None, located.line_of_row, plain_is_point=False, numbers=lambda i: cells.numbers_of(values[i])
    )


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key '{max(keys, key=keys.count)}' is repeated")
    return record


def _documents(text: str, name: str) -> Iterator[tuple[int, Any]]:
    """Each JSON value in the text, with the line on which it starts."""
    decoder = json.JSONDecoder(object_pairs_hook=_object, parse_float=Decimal, parse_constant=lambda _: None)
    start, end, line = 0, 0, 1
    while (gap := _GAP.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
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


def _add(columns: dict[str, list[Any]], row: int, count: int, record: Any, prefix: str, depth: int) -> None:
    if not isinstance(record, dict):
        raise ValueError('each row must be an object, such as {"vin": "..."}.')
    if depth > MAX_DEPTH or len(columns) > MAX_COLUMNS:
        raise ValueError(f"is nested over {MAX_DEPTH} deep, or has over {MAX_COLUMNS:,} different keys.")
    for key, value in record.items():
        if isinstance(value, dict):
            _add(columns, row, count, value, f"{prefix}{key}.", depth + 1)
            continue
        if prefix + key not in columns:
            columns[prefix + key] = [None] * count
        is_list = isinstance(value, list)
        columns[prefix + key][row] = json.dumps(value, default=float, ensure_ascii=False) if is_list else value

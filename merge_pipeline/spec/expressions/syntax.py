"""What an expression's text says: the names that it reads, and whether it reaches for more than its row."""

import functools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from merge_pipeline.errors import suggest
from merge_pipeline.spec.expressions.sandbox import LimitError, ask

Node = dict[str, Any]
Reference = tuple[str, ...]  # ("price",), or ("a", "price")

MOST_CHARACTERS = 200_000
MOST_LEVELS = 150
_TOO_DEEP = f"is nested over {MOST_LEVELS} levels deep, which is the limit. Split it into several computed fields."
_NOT_FOR_ONE_ROW = {
    "SUBQUERY": "has a subquery",
    "WINDOW": "has a window function",
    "STAR": "has a *",
    "PARAMETER": "has a parameter",
    "POSITIONAL_REFERENCE": "names a column by its number",
}
_CLOCK_WORDS = ("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp")
# DuckDB marks random numbers as volatile, but not these, which read the clock or the session.
_OF_THE_MOMENT = re.compile(
    r"now|today|ago|getvariable|version|(session_)?user|in_search_path|get_block_size|format_type|json_\w+_(sql|plan)"
    r"|(\w+_)?(current|transaction)(_\w+)?|(pg|inet_client|inet_server)_\w+"
)
_ORDERING = re.compile(r"COMPARE_(LESS|GREATER|BETWEEN|NOT_BETWEEN)\w*|greatest|least")
_STEADY = "A day must give the same result whenever it is run. On golden rows, `day` is the date."


@dataclass(frozen=True)
class Syntax:
    references: tuple[Reference, ...]
    ordered: tuple[Reference, ...]  # those that stand beside a <, or the like
    compared_texts: tuple[str, ...]  # the quoted constants that something is compared with


@functools.cache
def parse(sql: str) -> Syntax:
    """Raises ValueError, with a message for the spec's author."""
    if len(sql) > MOST_CHARACTERS:
        raise ValueError(
            f"is over {MOST_CHARACTERS:,} characters long, which is the limit. A map can hold many values."
        )
    try:
        nodes = list(_nodes(_tree(sql)))
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except LimitError as error:
        raise ValueError(f"{error}.") from None
    for node in nodes:
        _refuse_reaching_out(node)
    parameters = {one[0] for node in nodes if _is_lambda(node) for one in _references(node["lhs"])}
    references = (one for node in nodes for one in _own_references(node) if one[0] not in parameters)
    orderings = (node for node in nodes if _ORDERING.fullmatch(node.get("function_name") or node["type"]))
    operands = (operand for node in orderings for operand in _children(node) if operand["class"] == "COLUMN_REF")
    ordered = (one for operand in operands for one in _references(operand) if one[0] not in parameters)
    compared = (one for node in nodes if node["type"].startswith("COMPARE_") for one in _children(node))
    constants = (one.get("literal") or one["value"] for one in compared if one["class"] == "CONSTANT")
    texts = (text for one in constants if isinstance(text := one.get("text", one.get("value")), str))
    return Syntax(tuple(dict.fromkeys(references)), tuple(dict.fromkeys(ordered)), tuple(texts))


def names_in(sql: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(reference[-1] for reference in parse(sql).references))


def _tree(sql: str) -> Node:
    as_json = "SELECT json_serialize_sql(?, skip_null := true, skip_empty := true, skip_default := true)"
    parsed = json.loads(ask("fetch", as_json, [f"SELECT {sql}"])[0][0])
    if "max_expression_depth" in parsed.get("error_message", ""):
        raise ValueError(_TOO_DEEP)
    if parsed["error"]:
        raise ValueError(f"is not an SQL expression: {parsed['error_message'].splitlines()[0]}.")
    query = parsed["statements"][0]["node"]
    has_clauses = query.keys() - {"type", "cte_map", "select_list", "from_table", "aggregate_handling"}
    is_alone = len(parsed["statements"]) == 1 and len(query.get("select_list", ())) == 1 and ";" not in sql.strip()[-1:]
    if not is_alone or has_clauses or query["from_table"]["type"] != "EMPTY" or "alias" in query["select_list"][0]:
        raise ValueError("should be one SQL expression, such as price * 2, with nothing after it.")
    return query["select_list"][0]


def _nodes(node: Node, level: int = 1) -> Iterator[Node]:
    if level > MOST_LEVELS:
        raise ValueError(_TOO_DEEP)
    yield node
    for child in _children(node):
        yield from _nodes(child, level + 1)


def _children(part: Node | list[Any]) -> Iterator[Node]:
    for value in part.values() if isinstance(part, dict) else part:
        if isinstance(value, dict) and "class" in value:
            yield value
        elif isinstance(value, dict | list):
            yield from _children(value)


def _is_lambda(node: Node) -> bool:
    """JSON's arrow, as in `details->'size'`, is parsed as a lambda too."""
    return node["class"] == "LAMBDA" and node["expr"]["class"] != "CONSTANT"


def _references(node: Node) -> Iterator[Reference]:
    return (reference for one in _nodes(node) for reference in _own_references(one))


def _own_references(node: Node) -> list[Reference]:
    """In `name.upper()`, the parser takes the field for the function's schema."""
    before_the_dot = [node[part] for part in ("catalog", "schema") if node.get(part, "main") != "main"]
    names = before_the_dot if node["class"] == "FUNCTION" else node.get("column_names")
    return [tuple(name.lower() for name in names)] if names else []


def _refuse_reaching_out(node: Node) -> None:
    if node["class"] in _NOT_FOR_ONE_ROW:
        raise ValueError(f"{_NOT_FOR_ONE_ROW[node['class']]}, but an expression sees only its row: no table or file.")
    if node["class"] == "COLUMN_REF" and (word := node["column_names"][0].lower()) in _CLOCK_WORDS:
        raise ValueError(f"{word} reads the clock. {_STEADY}")
    if node["class"] != "FUNCTION":
        return
    name = node["function_name"].lower()
    functions = _functions()
    argument_count = len([*_children(node), *_own_references(node)])
    if name not in functions:
        hint = suggest(name, functions, otherwise="See DuckDB's scalar functions.")
        raise ValueError(f"'{name}' is not a function of one row's values. {hint}")
    if functions[name] or _OF_THE_MOMENT.fullmatch(name) or (name == "age" and argument_count == 1):
        raise ValueError(f"{name}() depends on the clock, on chance or on the machine. {_STEADY}")


@functools.cache
def _functions() -> dict[str, bool]:
    """Those of single values, and whether each is volatile."""
    query = """SELECT function_name, bool_or(stability = 'VOLATILE') FROM duckdb_functions()
        WHERE function_type IN ('scalar', 'macro') GROUP BY ALL"""
    return dict(ask("fetch", query, []))

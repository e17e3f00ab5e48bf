"""An explained entity, in the terminal."""

import sys
from collections.abc import Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from merge_pipeline.cli.common import printable
from merge_pipeline.matching.evidence import in_words
from merge_pipeline.store.sentences import reference_in_words

MEMBERS_ACROSS = 5


def print_entity(entity: dict[str, Any], versions: Sequence[dict[str, Any]] = ()) -> None:
    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 250)
    console.print(f"{entity['golden_id']} on {entity['date']}", style="bold")
    for start in range(0, len(entity["members"]), MEMBERS_ACROSS):
        console.print(_side_by_side(entity, slice(start, start + MEMBERS_ACROSS)))
    notes = [f"{name}: {field['why']}" for name, field in entity["fields"].items() if _needs_words(field)]
    notes += filter(None, [entity["why_the_master"]])
    notes += [f"compared: {field} by {', '.join(steps)}" for field, steps in entity["normalized"].items()]
    notes += [f"not decisive: {tier}" for tier in entity["not_decisive"]]
    computed = (f"{name} = {field['expression']}" for name, field in entity["fields"].items() if field["expression"])
    on_sources = (f"{m['source']}.{name} = {sql}" for m in entity["members"] for name, sql in m["expressions"].items())
    notes += [f"computed: {one}" for one in dict.fromkeys([*on_sources, *computed])]
    for member in entity["members"]:
        where = member["name"]
        notes += [f"also in {where}: {name}={', '.join(more)}" for name, more in member["other_values"].items()]
        notes += [f"{name} in {where}: {reference_in_words(one)}" for name, one in member["references"].items()]
    for one in entity["overrides"]:
        notes.append(
            f"override: {one['action']}, {one['place']}: {one['reason']}"
            + (f" ({one['author']})" if one["author"] else "")
            + (f". It needs a look: {one['lapse']}" if one["lapse"] else "")
        )
    for pair in entity["evidence"]:
        rows = " and ".join(entity["members"][i]["name"] for i in pair["members"])
        notes.append(f"weighed: {rows}: probability {pair['probability']:.3f}, in bits: {in_words(pair['bits'])}")
    for item in entity["review"]:
        score = f" ({item['score']:.2f})" if item["score"] is not None else ""
        notes.append(f"review: {item['kind']} on {item['on']}{score}: {'; '.join(item['keys'][:6])}")
        notes += [f"  in bits: {item['evidence']}"] if item["evidence"] else []
    notes += [line for version in versions for line in _history(version)]
    console.print(printable("\n".join(notes)), soft_wrap=True)


def _needs_words(field: dict[str, Any]) -> bool:
    """The table shows well enough that rows agree, or that only one has a value."""
    is_plain = field["rows_agree"] and field["value"] is not None and field["rule"] != "override"
    return bool(field["why"]) and not is_plain and not field["expression"]


def _history(version: dict[str, Any]) -> list[str]:
    changed = ", ".join(f"{name}={one['new'] or ''}" for name, one in version["fields"].items())
    told = [
        (name, " ".join(filter(None, [one.get("cause"), one.get("why")]))) for name, one in version["fields"].items()
    ]
    sentences = [*version["events"], *(f"{name}: {words}" for name, words in told if words)]
    return [f"{version['date']}  {changed}".rstrip(), *(f"{'':12}{sentence}" for sentence in sentences)]


def _side_by_side(entity: dict[str, Any], some: slice) -> Table:
    members = entity["members"][some]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in ("", "golden", "rule", *(member["name"] for member in members)):
        table.add_column(_text(heading), overflow="fold")
    table.add_row("placed", "", "", *(_text(_placed(member)) for member in members))
    table.add_row("last seen", "", "", *(member["last_seen"] for member in members))
    table.add_row(
        "master",
        "",
        entity["master_rule"].replace("only_value", ""),
        *("yes" * m["is_master"] for m in members),
        end_section=True,
    )
    for name, field in entity["fields"].items():
        if field["value"] is not None or field["rule"]:
            cells = map(_candidate, field["candidates"][some])
            table.add_row(_text(name), _text(field["value"], "bold"), _decided_by(field), *cells)
    return table


def _decided_by(field: dict[str, Any]) -> str:
    """The rules that left a tie, and then the one that broke it."""
    rules = field["rules"]
    last = field["rule"] or ""
    tied = rules[: rules.index(last)] if last in rules else rules if last == "priority" else []
    return ", then ".join([*tied, last])


def _placed(member: dict[str, Any]) -> str:
    if not member["tier"]:
        return member["outcome"]
    score = f", score {member['score']:.2f}" if member["score"] else ""
    return f"{member['outcome']}, tier {member['tier']}{score}\n{member['key']}"


def _candidate(candidate: dict[str, Any]) -> Text:
    if candidate["outcome"] == "won":
        return _text(f"{candidate['value'] or ''} (won)".strip(), "green")
    return Text.assemble(
        _text(f"{candidate['value']} " if candidate["value"] else ""),
        (printable(f"({candidate['why_not'] or candidate['outcome']})"), "dim"),
    )


def _text(value: str | None, style: str = "") -> Text:
    return Text(printable(value or ""), style)

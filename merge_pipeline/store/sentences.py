"""Why each value won, in a steward's words. `explain`, the report and the console all say it with these.

    rule                          sentence
    {other_column_max: updated}   shop's address was updated most recently, on 20 February.
    most_data                     crm's name is the longest.

They are made from an explained entity alone. So those of a masked entity quote nothing that is private.
"""

import itertools
import re
from typing import Any, NamedTuple

from merge_pipeline.records.recipe import GOLDEN_ID, FieldRules
from merge_pipeline.spec.models import MASK
from merge_pipeline.wording import counted, in_a_sentence, label, listed

Json = dict[str, Any]


class Words(NamedTuple):
    wins: str  # of the value or the row that the rule keeps. {column} is the other field that it goes by
    loses: str  # beside one that it drops


_OF_THE_MASTER = Words("comes from the master row", "not the master")
_RULES = {
    "priority": Words("comes first in the order of sources", "later in the order"),
    "latest": Words("was sent most recently", "older"),
    "earliest": Words("was sent longest ago", "newer"),
    "evict_stale": Words("was sent on this day", "not sent on this day"),
    "source_order": Words("is from the most trusted source", "less trusted"),
    "most_data": Words("is the longest", "shorter"),
    "least_data": Words("is the shortest", "longer"),
    "modal_exact": Words("is the one that most rows have", "less common"),
    "weighted_vote": Words("has the most weight in a vote of the sources", "outvoted"),
    "max": Words("is the greatest", "smaller"),
    "min": Words("is the least", "greater"),
    "other_column_max": Words("has the greatest {column}", "lesser {column}"),
    "other_column_min": Words("has the least {column}", "greater {column}"),
    "other_column_equals": Words("has the preferred {column}", "another {column}"),
    "rank": Words("ranks highest by {column}", "ranks lower by {column}"),
    "python": Words("scores highest by the spec's own rule", "scores lower"),
    "from_master": _OF_THE_MASTER,
    "prefer_master": _OF_THE_MASTER,
    "member_is_preferred": _OF_THE_MASTER,
}
_MASTER_RULES = _RULES | {
    "most_filled": Words("has the most fields filled", ""),
    "most_data": Words("has the most text", ""),
    "modal_exact": Words("agrees most with the others", ""),
    "override": Words("was chosen by a steward", ""),
    **{f"column_{kind}": _RULES[f"other_column_{kind}"] for kind in ("max", "min", "equals")},
}
_MADE = {
    "sum": "The sum of {values}",
    "mean": "The mean of {values}",
    "count": "A count of {values}",
    "collect": "A list of {values}",
    "compute": "Worked out from other fields",
    "hierarchy": "It follows from the hierarchy",
}


def rules_in_words(rules: FieldRules) -> str:
    """For a field as a whole, as in "The value that is the longest, or in a tie was sent most recently"."""
    choosing = (one for one in itertools.zip_longest(rules.rules, rules.columns) if one[0] not in _MADE)
    kept = ", or in a tie ".join(_words(_RULES, *one).wins for one in choosing)
    fresh = ". Only what was sent on the day counts" * rules.evict_stale
    if rules.rules[-1] in _MADE:
        return _MADE[rules.rules[-1]].format(values=f"each value that {kept}" if kept else "the rows' values") + fresh
    return f"The value that {kept}{fresh}"


def why_it_lost(rule: str, column: str | None, member: Json) -> str:
    if column and member["values"].get(column, "") is None:
        return f"no {_named(column)}"
    return _words(_RULES, rule, column).loses if rule in _RULES else ""


def with_sentences(entity: Json) -> Json:
    fields = {name: field | {"why": _why_it_won(entity, name)} for name, field in entity["fields"].items()}
    return entity | {"fields": fields, "why_the_master": _why_the_master(entity)}


def _why_it_won(entity: Json, name: str) -> str | None:
    field = entity["fields"][name]
    rule = field["rule"]
    places = list(zip(entity["members"], field["candidates"], strict=True))
    winners = [member for member, candidate in places if candidate["outcome"] == "won"]
    holders = [member for member, candidate in places if candidate["value"] is not None]
    if rule == "override":
        return f"A steward {'set' if field['value'] else 'cleared'} it: {field['reason']}."
    if rule in _MADE:
        if not winners and "{values}" in _MADE[rule]:
            return "No row has a value that counts."
        values = f"{counted(len(winners), 'value')} from {listed(one['source'] for one in winners)}" if winners else ""
        return _MADE[rule].format(values=values) + "."
    if not winners:
        return "Only a value that was sent on this day counts, and none was." if holders else None

    [winner] = winners
    who = _who(entity, winner)
    if field["value"] is not None and len(holders) == 1:
        return f"Only {who} has one."
    if field["value"] is not None and field["rows_agree"]:
        return f"{'Both' if len(holders) == 2 else f'All {len(holders)}'} rows that have one agree."
    subject = f"{who}'s {(field['group'] or name).replace('_', ' ')}"
    lacks = f", and that row has no {name.replace('_', ' ')}" * (field["value"] is None)
    rivals = {member["source"] for member, candidate in places if candidate["outcome"] == "lower priority"}
    if rule == "only_value" or (rule == "priority" and not rivals):
        return f"{subject} is the only one that counts{lacks}."
    if rule == "priority":
        tie = "The rules left a tie, and " * ("priority" not in field["rules"])
        if rivals == {winner["source"]}:
            return f"{tie}{who} is the newest or the first of {winner['source']}'s rows{lacks}."
        return f"{tie}{who} comes before {listed(sorted(rivals - {winner['source']}))} in the order of sources{lacks}."
    return f"{subject} {_with_evidence(entity, winner, _RULES, rule, field['rule_column'])}{lacks}."


def _why_the_master(entity: Json) -> str | None:
    if len(entity["members"]) < 2:
        return None
    [master] = (member for member in entity["members"] if member["is_master"])
    rule = entity["master_rule"] if entity["master_rule"] in _MASTER_RULES else "priority"
    because = _with_evidence(entity, master, _MASTER_RULES, rule, entity["master_rule_column"])
    return f"The master is the row that stands for the entity as a whole. It is {master['name']}, which {because}."


def _with_evidence(entity: Json, member: Json, known: dict[str, Words], rule: str, column: str | None) -> str:
    """What the rule keeps, with the date or the value by which this row won."""
    year = entity["date"][:4]
    said = _words(known, rule, column).wins
    if rule in ("latest", "earliest"):
        return f"{said}, on {in_a_sentence(member['last_seen'], year)}"
    value = member["values"].get(column)
    if not column or value in (None, MASK):
        return said
    if (day := in_a_sentence(value, year)) != value and rule.endswith(("_max", "_min")):
        is_latest = rule.endswith("_max")
        if verb := re.fullmatch(r"(?:last_|date_)?([a-z]+ed)(?:_at|_on|_date)?", column):
            return f"was {verb[1]} {'most recently' if is_latest else 'longest ago'}, on {day}"
        return f"has the {'latest' if is_latest else 'earliest'} {_named(column)}, {day}"
    return f"{said}, {value}"


def _words(known: dict[str, Words], rule: str, column: str | None) -> Words:
    """A day that an earlier version published does not say which field a rule went by."""
    named = _named(column) if column else "value in another field"
    return Words(*(part.format(column=named) for part in known[rule]))


def _named(column: str) -> str:
    return f"“{label(column)}”"


def _who(entity: Json, member: Json) -> str:
    """The source, if that is enough to tell the row."""
    is_alone = sum(other["source"] == member["source"] for other in entity["members"]) == 1
    return str(member["source"] if is_alone else member["name"])


def reference_in_words(reference: Json) -> str:
    """As in: 'A7' is the account_id of a row of crm in accounts, and that row is in g3f9c0a17be42d586."""
    cell = f"'{reference['cell']}'"
    row = f"row of {reference['source']}" if reference["source"] else "row"
    where = f"in {reference['spec']}"
    if reference["by"] == GOLDEN_ID and reference["golden_id"]:
        was_merged = reference["cell"].lower() != reference["golden_id"]
        return f"{cell} is a golden id {where}" + f", which was merged into {reference['golden_id']}" * was_merged
    return {
        "found": f"{cell} is the {reference['by']} of a {row} {where}, and that row is in {reference['golden_id']}",
        "no_entity": f"{cell} is the {reference['by']} of no {row} {where}, so the reference is empty",
        "several_entities": f"{cell} is the {reference['by']} of several entities {where}, so the reference is empty",
        "itself": f"{cell} names this entity itself, which cannot be its own parent",
        "erased": f"it named an entity {where} that has been erased",
    }[reference["outcome"]]

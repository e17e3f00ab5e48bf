"""An Informatica Merge Definition, in the spec's own terms."""

import copy
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from merge_pipeline.decoding import decode
from merge_pipeline.errors import Problem, SpecError, suggest
from merge_pipeline.spec.document import Location, read_bytes
from merge_pipeline.spec.scalars import snake_case
from merge_pipeline.spec.sdf import COLUMN, KEYWORDS, MASTER, MERGE, RULE, Section, parse_sections

OPTIONS = ("member-is-preferred", "member-quick-select", "audit-preferred")
TYPES = {
    MASTER: ("modal-exact", "most-filled", "most-data", "column-max", "column-min", "column-equals"),
    RULE: (
        *("from-master", "modal-exact", "most-data", "min", "max", "sum", "mean"),
        *("other-column-equals", "other-column-min", "other-column-max"),
    ),
}
_DATE_CODES = {"Y": "%Y", "M": "%m", "D": "%d", "H": "%H", "m": "%M", "s": "%S"}


class Definition:
    """`fields` and `merge` are as a spec would have them, and `lines` says where each part stands in the file."""

    def __init__(self, path: Path, name: str | None = None) -> None:
        self.file = str(path)
        text = decode(read_bytes(path), None, self.file, "Save it as UTF-8.")
        sections, self._problems = parse_sections(text, self.file)
        self.fields: dict[str, dict[str, Any]] = {}
        self.merge: dict[str, Any] = {}
        self.lines: dict[Location, int] = {}
        self.title = ""
        self._sections = {heading: self._by_name(sections, heading) for heading in KEYWORDS}
        self._rules = {section.line: self._rule(section) for section in sections if section.heading in TYPES}
        if chosen := self._choose(name):
            self._translate(chosen)
        if self._problems:
            raise SpecError(self._problems)

    def _fault(self, line: int, message: str) -> None:
        self._problems.append(Problem(self.file, line, message))

    def _required(self, section: Section, keyword: str) -> str:
        value = section.values.get(keyword)
        if not value or not value.text.strip():
            self._fault(value.line if value else section.line, f"this {section.heading} needs {keyword}=. Add it.")
        return value.text.strip() if value else ""

    def _by_name(self, sections: list[Section], heading: str) -> dict[str, Section]:
        named: dict[str, Section] = {}
        limit = 31 if heading == MERGE else 32
        for section in sections:
            if section.heading == heading and (name := self._required(section, "NAME")):
                line = section.values["NAME"].line
                if len(name.encode()) > limit:
                    self._fault(line, f"NAME is {len(name.encode())} bytes long, and {limit} is the most. Shorten it.")
                if named.setdefault(name.lower(), section) is not section:
                    self._fault(line, f"'{name}' is already defined on line {named[name.lower()].line}. Rename one.")
        return named

    def _choose(self, name: str | None) -> Section | None:
        merges = self._sections[MERGE]
        if name and name.lower() not in merges:
            self._fault(1, f"no {MERGE} is called '{name}'. {suggest(name, merges)}")
        elif not merges and not self._problems:
            self._fault(1, f"there is no {MERGE} in this file.")
        elif not name and len(merges) > 1:
            message = f"there are several {MERGE}s: {', '.join(merges)}. Choose with definition_name, or --name."
            self._fault(list(merges.values())[1].line, message)
        return merges.get(name.lower()) if name else next(iter(merges.values()), None)

    def _listed(self, section: Section, keyword: str, heading: str) -> Iterator[Section]:
        value = section.values.get(keyword)
        known = self._sections[heading]
        for name in value.items if value else ():
            if name.lower() in known:
                yield known[name.lower()]
            elif value:
                self._fault(value.line, f"no {heading} is called '{name}'. {suggest(name, known) or 'Add one.'}")

    def _rules_at(self, location: Location, section: Section, keyword: str, heading: str) -> list[Any]:
        listed = list(self._listed(section, keyword, heading))
        self.lines |= {(*location, i): rule.line for i, rule in enumerate(listed)}
        return [copy.deepcopy(self._rules[rule.line]) for rule in listed]

    def _rule(self, section: Section) -> Any:
        kind = self._required(section, "TYPE").lower()
        known = TYPES[section.heading]
        if kind and kind not in known:
            self._fault(section.values["TYPE"].line, f"'{kind}' is not a TYPE here. {suggest(kind, known)}")
        name = kind.replace("-", "_")
        if kind not in known or "column" not in kind:
            return name
        column = snake_case(self._required(section, "COLUMN" if section.heading == MASTER else "TARGET-COLUMN"))
        return {name: {"column": column, "value": self._required(section, "VALUE")} if "equals" in kind else column}

    def _translate(self, section: Section) -> None:
        self.title = ": ".join(section.values[key].text for key in ("NAME", "COMMENT") if key in section.values)
        for keyword in KEYWORDS[MERGE]:
            self.lines["merge", snake_case(keyword)] = section.values.get(keyword, section).line
        options = [item.lower() for item in section.values["OPTIONS"].items] if "OPTIONS" in section.values else []
        for option in set(options) - set(OPTIONS):
            self._fault(self.lines["merge", "options"], f"'{option}' is not an option. {suggest(option, OPTIONS)}")
        columns: dict[str, Any] = {}
        for column in self._listed(section, "COLUMN-SELECTION", COLUMN):
            name = snake_case((column.values.get("IDTCOLUMN") or column.values["NAME"]).text)
            if name in columns:
                self._fault(column.line, f"the column '{name}' has two definitions in COLUMN-SELECTION. Keep one.")
            here = ("merge", "column_selection", name)
            self.lines |= {here: column.line, ("fields", name): column.line}
            columns[name] = self._rules_at(here, column, "RULE-SELECTION", RULE) or ["from_master"]
            self.fields |= {name: field} if (field := self._field(column)) else {}
        merge = {
            "master_selection": self._rules_at(("merge", "master_selection"), section, "MASTER-SELECTION", MASTER),
            "column_selection": columns,
            "default_rules": [] if "member-is-preferred" in options else ["from_master"],
            "options": [option.replace("-", "_") for option in options],
        }
        self.merge = {key: value for key, value in merge.items() if value}

    def _field(self, column: Section) -> dict[str, Any]:
        null = column.values.get("NULL")
        form = column.values.get("FORMAT")
        field: dict[str, Any] = {"null_values": [null.text]} if null and null.text.strip() else {}
        if not form:
            return field
        if form.text.upper() in ("C", "W", "N"):
            return {"type": "integer" if form.text.upper() == "N" else "text"} | field
        letters = [letter for letter, _ in itertools.groupby(form.text) if letter.isalpha()]
        if not re.fullmatch(r"[YMDHms \-/:.]+", form.text) or "Y" not in letters or len(set(letters)) < len(letters):
            self._fault(form.line, f"'{form.text}' is not a FORMAT. Use C, W, N, or a date such as YMD or \"D M Y\".")
            return field
        date_format = re.sub(r"([YMDHms])\1*", lambda run: _DATE_CODES[run[1]], form.text).replace(" ", "?")
        return {"type": "timestamp" if set(letters) & set("Hms") else "date", "date_format": date_format} | field

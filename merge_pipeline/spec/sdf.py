"""The syntax of an Informatica system definition file: its merge sections, and their `FIELD= value` lines."""

import difflib
import re
from dataclasses import dataclass, field

from merge_pipeline.errors import Problem, suggest

MERGE, MASTER, COLUMN, RULE = (f"MERGE-{kind}DEFINITION" for kind in ("", "MASTER-", "COLUMN-", "COLUMN-RULE-"))
KEYWORDS = {
    MERGE: ("OPTIONS", "MASTER-SELECTION", "COLUMN-SELECTION"),
    MASTER: ("TYPE", "COLUMN", "VALUE"),
    COLUMN: ("IDTCOLUMN", "RULE-SELECTION", "NULL", "FORMAT"),
    RULE: ("TYPE", "TARGET-COLUMN", "VALUE"),
}
_CODE = re.compile(r'(?:"[^"]*"|[^"*]|\*(?!\*))*')
_OTHER_HEADING = re.compile(r"(?i)section\s*:.*|[\w-]+-(definition|logic|section|tables|views)")


@dataclass
class Value:
    written: str
    line: int

    @property
    def text(self) -> str:
        if re.fullmatch(r'(\s*"[^"]*")+', self.written):
            return "".join(re.findall('"([^"]*)"', self.written))
        return self.written

    @property
    def items(self) -> list[str]:
        joined = re.sub(r'"\s*"', "", self.written).replace('"', "")
        return [item.strip() for item in joined.split(",") if item.strip()]


@dataclass
class Section:
    heading: str
    line: int
    values: dict[str, Value] = field(default_factory=dict)


def parse_sections(text: str, file: str) -> tuple[list[Section], list[Problem]]:
    sections: list[Section] = []
    problems: list[Problem] = []
    section = None
    value = None
    lines = re.split(r"\r\n|\r|\n", text)
    for number, (whole_line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=True), 1):
        end = match.end() if (match := _CODE.match(whole_line)) else 0
        line = whole_line[:end].strip()
        fault = None
        if whole_line.lstrip().startswith("*") or _is_underline(line) or not whole_line.strip():
            continue
        keyword, equals, written = (part.strip() for part in line.partition("="))
        is_open = value is not None and (not value.written or value.written.endswith(","))
        if line.upper() in KEYWORDS:
            sections.append(section := Section(line.upper(), number))
            value = None
        elif line.upper().startswith("MERGE") and (close := difflib.get_close_matches(line.upper(), KEYWORDS, 1, 0.85)):
            section = None
            fault = f"'{line}' is not a heading. Did you mean {close[0]}?"
        elif not equals and (_OTHER_HEADING.fullmatch(line) or (_is_underline(below) and not is_open)):
            section = None
        elif section is None:
            continue
        elif whole_line[end:].startswith('"'):
            fault = "a quote is not closed. Close it on this line, and open another on the next."
        elif value and (line.startswith(('"', ",")) or (is_open and not equals)):
            value.written = f"{value.written} {line}".strip()
        elif not equals:
            fault = f"'{line[:60]}' is neither a heading nor FIELD= value. Is a comma or a quote missing above it?"
        else:
            value = Value(written, number)
            fault = _enter(section, keyword.upper(), value)
        problems += [Problem(file, number, fault)] if fault else []
    return sections, problems


def _is_underline(line: str) -> bool:
    return bool(re.fullmatch(r"\s*(={2,}|-{2,})\s*", line))


def _enter(section: Section, keyword: str, value: Value) -> str | None:
    known = ("NAME", "COMMENT", *KEYWORDS[section.heading])
    if keyword not in known:
        return f"{section.heading} has no field '{keyword[:60]}'. {suggest(keyword, known)}"
    if keyword in section.values:
        return f"{keyword} is repeated from line {section.values[keyword].line}. Keep one of them."
    section.values[keyword] = value
    return None

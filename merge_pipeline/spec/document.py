"""A YAML file as plain data that remembers its lines. Scalars stay the text that the user typed."""

import functools
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from merge_pipeline.errors import Problem, SpecError

Location = tuple[str | int, ...]

MAX_BYTES = 2_000_000
MAX_DEPTH = 30
MAX_NODES = 200_000
# Text that is pasted from a web page or a chat often has these where YAML needs a plain space.
_ODD_SPACE = re.compile(r"(^|[:,\[{])\s*?-?[\xa0\u2000-\u200b\u202f\u3000]")
_ODD_SPACE_PROBLEM = "has a no-break space, or another that only looks like a space. Type a plain one in its place."


@dataclass
class Document:
    name: str
    data: Any = None
    lines: dict[Location, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    # Parts of `data` that came from another file, with its name and their line there.
    borrowed: dict[Location, tuple[str, int]] = field(default_factory=dict)

    def problem(self, location: Location, message: str) -> Problem:
        short = tuple(part for part in location if part != "rules")
        for length in range(len(short), 0, -1):
            if short[:length] in self.borrowed:
                return Problem(*self.borrowed[short[:length]], message)
        written = self.as_written(location) if self.lines else tuple(p for p in location if str(p)[:1] != "<")
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in written[:-1])
        path += "".join(f".{part}" for part in written[-1:] if isinstance(part, str))
        return Problem(self.name, self.lines.get(written, 0), f"{path.lstrip('.')}: {message}" if path else message)

    def problem_at(self, location: Location, message: str) -> Problem:
        """With its line alone, for a file whose entries have no names."""
        return Problem(self.name, self.lines[self.as_written(location)], message)

    def as_written(self, location: Location) -> Location:
        """The location without the steps that a shorthand leaves out."""
        written: Location = ()
        for part in location:
            if (*written, part) in self.lines:
                written = (*written, part)
        return written


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise SpecError([Problem(str(path), 0, f"is over {MAX_BYTES:,} bytes. Is it the right file?")])
        return path.read_bytes()
    except OSError as error:
        raise SpecError([Problem(str(path), 0, f"cannot be read: {error.strerror}.")]) from error


def read_document(path: Path) -> Document:
    document = Document(str(path))
    try:
        content = read_bytes(path)
        root = _parsed(content, document.name)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        _refuse_odd_space(content, line, document)
        hint = "Check the indentation, and quote any value that holds { } [ ] : # or *."
        raise SpecError([Problem(str(path), line, f"not valid YAML: {error.problem}. {hint}")]) from error
    except yaml.YAMLError as error:
        raise SpecError([Problem(str(path), 0, "is not UTF-8 text. Save it as UTF-8.")]) from error
    document.lines[()] = 1
    document.data = None if root is None else _plain(root, (), document)
    return document


def _refuse_odd_space(content: bytes, up_to: int, document: Document) -> None:
    """YAML stumbles over one only on a later line, or at the end of its brackets."""
    lines = content.decode(errors="replace").splitlines()[:up_to]
    for number, line in enumerate(lines, 1):
        if _ODD_SPACE.search(re.sub(r"""(^|\s)#.*|"[^"]*"|'[^']*'""", "", line)):
            raise SpecError([Problem(document.name, number, _ODD_SPACE_PROBLEM)])


@functools.lru_cache(8)  # Sensors and the console load a spec again and again, and PyYAML is slow.
def _parsed(content: bytes, name: str) -> yaml.Node | None:
    depth = 0
    for event in yaml.parse(content, Loader=yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            line = event.start_mark.line + 1 if event.start_mark else 0
            raise SpecError([Problem(name, line, f"nested over {MAX_DEPTH} deep.")])
    return yaml.compose(content, Loader=yaml.BaseLoader)


def _plain(node: yaml.Node, location: Location, document: Document) -> Any:
    if len(location) > MAX_DEPTH or len(document.lines) > MAX_NODES:
        message = f"expands past {MAX_NODES:,} values or {MAX_DEPTH} levels. Look at its aliases."
        raise SpecError([Problem(document.name, node.start_mark.line + 1, message)])
    if isinstance(node, yaml.MappingNode):
        return _mapping(node, location, document)
    if isinstance(node, yaml.SequenceNode):
        document.lines.update({(*location, i): item.start_mark.line + 1 for i, item in enumerate(node.value)})
        return [_plain(item, (*location, i), document) for i, item in enumerate(node.value)]
    _refuse_odd_scalar(node, document)
    # In a list, such as null_values, even `null` is text.
    in_mapping = bool(location) and isinstance(location[-1], str)
    is_null = in_mapping and isinstance(node, yaml.ScalarNode) and not node.style and node.value in ("", "~", "null")
    return None if is_null else node.value


def _refuse_odd_scalar(node: yaml.Node, document: Document) -> None:
    if isinstance(node, yaml.ScalarNode) and not node.style and _ODD_SPACE.search(node.value.replace(",", "")):
        raise SpecError([Problem(document.name, node.start_mark.line + 1, _ODD_SPACE_PROBLEM)])


def _mapping(node: yaml.MappingNode, location: Location, document: Document) -> dict[str, Any]:
    own: dict[str, Any] = {}
    for key, value in node.value:
        line = key.start_mark.line + 1
        _refuse_odd_scalar(key, document)
        if not isinstance(key, yaml.ScalarNode):
            document.problems.append(Problem(document.name, line, "a key must be plain text. Quote it."))
        elif key.value in own:
            message = f"'{key.value}' is repeated from line {document.lines[*location, key.value]}. Keep one of them."
            document.problems.append(Problem(document.name, line, message))
        else:
            document.lines[*location, key.value] = line
            own[key.value] = _plain(value, (*location, key.value), document)
    bases = own.get("<<", [])
    bases = bases if isinstance(bases, list) else [bases]
    if all(isinstance(base, dict) for base in bases):
        own.pop("<<", None)
        for base in bases:
            own = own | {key: value for key, value in base.items() if key not in own}
    return own


def inline(value: object) -> str:
    """A value as YAML on one line, quoted as needed."""
    style = '"' if "\\" in repr(value) else None  # the only one in which a line break can be escaped
    text = yaml.dump(
        [value],
        Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper),
        default_flow_style=True,
        default_style=style,
        allow_unicode=True,
        sort_keys=False,
        width=10**9,
    )
    return text[1:-2].replace('!!null "null"', "null")

"""Adding decisions to the overrides file, and taking them out. No other line of it is touched.

Each change is logged just before it is made, so that none goes unrecorded.
"""

import contextlib
import datetime as dt
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import filelock
import yaml

from merge_pipeline.errors import MergeError, SpecError
from merge_pipeline.records import fingerprint
from merge_pipeline.records.decisions import Logged
from merge_pipeline.spec import Spec
from merge_pipeline.spec.consistency import override_problems
from merge_pipeline.spec.document import inline
from merge_pipeline.spec.overrides import Override, load_overrides
from merge_pipeline.stewardship.choices import Entry
from merge_pipeline.store.log import add_to_log
from merge_pipeline.store.store import Store, history_folder

_HEADING = "# Stewards' decisions. Every run applies them.\n"
_END_OF_DOCUMENT = re.compile(r"(?m)^\.\.\.(?=\s|$)")
_EMPTY_LIST = re.compile(r"(?m)^\[\s*\][ \t]*")


@dataclass(frozen=True)
class Signature:
    reason: str
    author: str
    first_day: dt.date
    user: str  # who is at the console


def decision_id(override: Override) -> str:
    """The same for the overrides that were written together."""
    return fingerprint((override.decided, override.author) if override.decided else override.model_dump())[:12]


def file_name(spec: Spec) -> str:
    assert spec.overrides_file  # since the spec is in a file
    return spec.overrides_file


def as_lines(entry: Entry) -> str:
    """A line for each key and each row, so that a diff shows just what changed."""
    lines = []
    for key, value in entry.items():
        is_rows = isinstance(value, list)
        lines += [f"{key}:", *(f"  - {inline(one)}" for one in value)] if is_rows else [f"{key}: {inline(value)}"]
    return "- " + "\n  ".join(lines) + "\n"


@contextlib.contextmanager
def taking_turns(spec: Spec, store: Store) -> Iterator[None]:
    """Whoever reads the file in order to change it must hold this, in any process."""
    (folder := history_folder(spec.folder, store.location)).mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / f"{spec.name}.overrides.lock"):
        yield


def add_decision(spec: Spec, store: Store, entries: Sequence[Entry], signature: Signature) -> str:
    """Gives its id."""
    decided = dt.datetime.now(dt.UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    signed = {"reason": signature.reason, "author": signature.author, "from": signature.first_day, "decided": decided}

    def added(text: str, nodes: list[yaml.Node]) -> str:
        first_line = text.splitlines()[nodes[0].start_mark.line].lstrip("\ufeff") if nodes else ""
        indent = " " * len(first_line.partition("-")[0])
        lines = [indent + line for entry in entries for line in as_lines(entry | signed).split("\n")[:-1]]
        line_end = "\r\n" if "\r\n" in text else "\n"
        text = _EMPTY_LIST.sub("", text)
        end = found.start() if (found := _END_OF_DOCUMENT.search(text)) else len(text)
        before = text[:end] + line_end * (end > 0 and text[end - 1] != "\n")
        return before + "".join(line + line_end for line in lines) + text[end:]

    with _rewriting(spec, store, added) as overrides:
        _log(store, signature.user, "decided", overrides[-len(entries)])
    return decision_id(overrides[-1])


def remove_decision(spec: Spec, store: Store, decision: str, user: str) -> None:
    overrides = load_overrides(path) if (path := spec.folder / file_name(spec)).exists() else ()
    if not (undone := next((one for one in overrides if decision_id(one) == decision), None)):
        raise MergeError("that decision is no longer in the file. Someone may have undone or edited it.")

    def removed(text: str, nodes: list[yaml.Node]) -> str:
        gone = [node for node, one in zip(nodes, overrides, strict=True) if decision_id(one) == decision]
        for node in reversed(gone):
            start = text.rfind("\n", 0, text.rfind("-", 0, node.start_mark.index)) + 1
            stop = text.find("\n", _end_of(node) - 1) + 1 or len(text)
            text = text[:start] + text[stop:]
        return text

    with _rewriting(spec, store, removed):
        _log(store, user, "undone", undone)


def _log(store: Store, user: str, event: Literal["decided", "undone"], override: Override) -> None:
    entry = Logged(
        at=dt.datetime.now(dt.UTC),
        user=user,
        event=event,
        decision=decision_id(override),
        action=override.action,
        author=override.author,
        reason=override.reason,
    )
    add_to_log(store, entry)


@contextlib.contextmanager
def _rewriting(spec: Spec, store: Store, edit: Callable[[str, list[yaml.Node]], str]) -> Iterator[tuple[Override, ...]]:
    """The new text is read back first. If it has no fault, it takes the file's place as the block ends."""
    path = (spec.folder / file_name(spec)).resolve()
    try:
        text = path.read_bytes().decode() if path.exists() else _HEADING
        root = yaml.compose(text, yaml.BaseLoader)
    except (UnicodeError, yaml.YAMLError):
        raise MergeError(f"{path.name} is not YAML in UTF-8. Correct it first.") from None
    nodes = list(root.value) if isinstance(root, yaml.SequenceNode) else []
    if isinstance(root, yaml.SequenceNode) and nodes and root.flow_style:
        raise MergeError(f"{path.name} is one list in brackets. Start each override on its own line, with a dash.")
    draft = path.with_name(f".{uuid.uuid4().hex}.yaml")
    try:
        draft.touch(store.folder.file_mode)  # it quotes rows, so a new file is as private as they are
        draft.write_bytes(edit(text, nodes).encode())
        yield _checked(spec, draft)
        if path.exists():
            shutil.copymode(path, draft)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _checked(spec: Spec, draft: Path) -> tuple[Override, ...]:
    try:
        overrides = load_overrides(draft)
        problems = list(override_problems(spec, overrides))
    except SpecError as error:
        problems = error.problems
    if problems:
        raise MergeError(f"that cannot go into {file_name(spec)}: {problems[0].message}")
    return overrides


def _end_of(node: yaml.Node) -> int:
    """Of its last value. A block's own end lies after the comments that follow it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        return _end_of(node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])
    return int(node.end_mark.index)

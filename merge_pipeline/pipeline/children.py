"""Finding the specs that need a spec: those beside it, and those that have left a note in its store."""

import contextlib
from dataclasses import dataclass, field
from pathlib import Path

from merge_pipeline.errors import MergeError
from merge_pipeline.spec import Spec, load_spec
from merge_pipeline.spec.load import in_order, spec_files, written_parents
from merge_pipeline.store.ownership import noted_children
from merge_pipeline.store.store import Store


@dataclass
class Descendants:
    specs: list[Spec] = field(default_factory=list)  # its children and theirs, each after those that it needs
    broken: dict[Path, MergeError] = field(default_factory=dict)
    lost: list[str] = field(default_factory=list)  # the names of those that once needed it, and are not found now


def descendants(spec: Spec, store: Store) -> Descendants:
    found = Descendants()
    by_name: dict[str, Spec] = {}
    waiting = [spec]
    while waiting:
        parent = waiting.pop()
        noted = noted_children(store.of_other(spec, parent))
        children = _children(parent, {file for file in noted.values() if file and file.is_file()}, found.broken)
        found.lost += [name for name, file in noted.items() if name not in children and file not in found.broken]
        waiting += [child for name, child in children.items() if name not in by_name]
        by_name |= children
    found.specs = [by_name[one.name] for one in in_order(by_name.values()) if one.name in by_name]
    return found


def _children(parent: Spec, noted: set[Path], broken: dict[Path, MergeError]) -> dict[str, Spec]:
    """A file is loaded only if it names the parent, since loading a spec imports its Python rules."""
    children = {}
    own = parent.file and parent.file.resolve()
    for file in sorted(noted | {one.resolve() for one in spec_files(parent.folder)}):
        try:
            if file != own and own in written_parents(file):
                child = load_spec(file)
                children[child.name] = child
        except MergeError as error:
            if file in noted or _may_name(file, parent):
                broken[file] = error
    return children


def _may_name(file: Path, parent: Spec) -> bool:
    """Of a file that may not even be YAML."""
    with contextlib.suppress(OSError):
        return bool(parent.file and parent.file.name.encode() in file.read_bytes())
    return False

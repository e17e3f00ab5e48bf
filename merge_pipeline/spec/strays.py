"""Files of overrides that no spec names, and that therefore do nothing."""

import contextlib
from collections.abc import Iterator

from merge_pipeline.errors import MergeError
from merge_pipeline.spec.document import read_document
from merge_pipeline.spec.models import Spec
from merge_pipeline.spec.overrides import ACTIONS


def stray_overrides(spec: Spec) -> Iterator[str]:
    """A sentence on each that lies beside the spec, or one folder below it."""
    named = {spec.overrides and (spec.folder / spec.overrides).resolve()}
    lists = []
    for file in sorted({*spec.folder.glob("*.y*ml"), *spec.folder.glob("*/*overrides*.y*ml")}):
        with contextlib.suppress(MergeError):
            data = None if file.resolve() in named else read_document(file).data
            if isinstance(data, dict) and isinstance(data.get("overrides"), str):
                named.add((file.parent / data["overrides"]).resolve())
            elif isinstance(data, list) and any(isinstance(one, dict) and one.keys() & set(ACTIONS) for one in data):
                lists.append(file)
    for file in (file for file in lists if file.resolve() not in named):
        name = file.relative_to(spec.folder).as_posix()
        advice = f"Move them to {spec.overrides}." if spec.overrides else f"Add `overrides: {name}` to the spec."
        yield f"{name} has overrides that are not applied, since no spec names it. {advice}"

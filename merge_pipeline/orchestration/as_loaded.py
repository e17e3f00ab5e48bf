"""The specs as the UI loaded them, for a run's process.

That process loads the specs again. If an edit has since added or removed an op, the run's plan no longer fits, and
Dagster would fail with words of its own. So the UI's process leaves the specs with Dagster, and a run that finds them
changed builds the old ops from those. The first of them fails, and says to reload.
"""

import contextlib
from typing import Any

from merge_pipeline.orchestration.broken import Remains
from merge_pipeline.orchestration.private import private
from merge_pipeline.records import Record

RELOAD = "The spec has changed since the definitions were loaded. Reload them, and launch again."


class LoadedSpec(Record):
    outline: str  # fingerprint of its assets, ops and checks
    written: dict[str, Any]


class Loaded(Record):
    """By the name of the file."""

    specs: dict[str, LoadedSpec] = {}
    broken: dict[str, Remains] = {}


def as_first_loaded(place: str, now: Loaded) -> Loaded:
    """`now` itself, unless this is a run's process."""
    key = f"merge-pipeline/{place}"
    with contextlib.suppress(AttributeError):
        context = private("DefinitionsLoadContext").get()
        if context.load_type.value == "INITIALIZATION":
            context.add_to_pending_reconstruction_metadata(key, now.model_dump_json())
        elif key in context.reconstruction_metadata:
            return Loaded.model_validate_json(context.reconstruction_metadata[key])
    return now

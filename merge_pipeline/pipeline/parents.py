"""A day needs the same day of its parents, which are the specs that it refers to or reads as a source."""

import os
from collections.abc import Iterator, Sequence

from merge_pipeline.errors import MergeError
from merge_pipeline.pipeline.dependencies import Inputs, why_to_build
from merge_pipeline.pipeline.run import Run
from merge_pipeline.spec import Spec
from merge_pipeline.store.ownership import note_child


def parents_to_build(run: Run, parents: Sequence[Spec]) -> Iterator[Inputs]:
    """Those whose day is missing or out of date. Building one may bring the next up to date too."""
    for parent in parents:
        _require_day(run, parent)
        run.inputs.look_at_parents_again()
        if why_to_build(inputs := run.inputs.parents[parent.name], run.day):
            yield inputs


def require_parents(run: Run, parents: Sequence[Spec]) -> None:
    """For once they have had their chance to be built."""
    for inputs in parents_to_build(run, parents):
        name = inputs.spec.name
        failure = inputs.store.failure(run.day)
        if failure and failure.attempt == inputs.attempt(run.day):
            raise MergeError(needs_a_failed_day(run, inputs.spec, failure.message))
        why = why_to_build(inputs, run.day)
        raise MergeError(f"{run.spec.name} needs {name} for {run.day}, but {why}. Run that first.")
    for parent in parents if not run.is_trial else ():
        its_store = run.inputs.parents[parent.name].store
        note_child(its_store, run.spec)
        if its_store.folder.is_local:  # Its values come along, so whoever may not read them there may not here.
            access = os.stat(its_store.folder.root)
            run.store.restrict_to_readers_of(run.spec, access.st_mode, access.st_gid)


def needs_a_failed_day(run: Run, parent: Spec, cause: str) -> str:
    return f"{run.spec.name} needs {parent.name}, which has failed on {run.day}: {cause}"


def _require_day(run: Run, parent: Spec) -> None:
    try:
        parent.require_day(run.day)
    except MergeError as error:
        advice = f"Give {run.spec.name} only days that {parent.name} has too."
        raise MergeError(f"{run.spec.name} needs {parent.name}, in which {error} {advice}") from None

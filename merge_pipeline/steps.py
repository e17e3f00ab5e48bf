"""Work as a list of named steps. In Dagster, each step is an op. Everywhere else, `run_steps` takes them in turn.

    select_master ─┬─ use_latest ─┬─ assemble
                   └─ priority ───┘

A step names the steps whose results it takes. The first one takes what the caller gives.
"""

import dataclasses
import datetime as dt
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from merge_pipeline.spec import Spec


@dataclass(frozen=True)
class Context:
    """What every step is told."""

    spec: Spec
    day: dt.date

    def cached(self, name: str, version: str, work: Callable[[], pa.Table]) -> pa.Table:
        """A daily run keeps the table for the next run, which need not work it out again if its `version` holds."""
        return work()


@dataclass(frozen=True)
class Step:
    name: str
    description: str
    work: Callable[..., Any]  # of the context, and then of the results of `after`
    after: Sequence[str] = ()
    summary: Callable[[Any], str] | None = None  # of its result, in plain words
    settings: Mapping[str, object] = field(default_factory=dict)  # its part of the spec


def in_a_row(steps: Iterable[Step]) -> list[Step]:
    """Each takes the result of the one before."""
    row: list[Step] = []
    for step in steps:
        names = [other.name for other in row]
        # The tiers [a, b] and [a_b] would give the same name.
        name = f"{step.name}_{len(row)}" if step.name in names else step.name
        row.append(dataclasses.replace(step, name=name, after=names[-1:]))
    return row


def run_steps(steps: Sequence[Step], context: Context, *given: object) -> Any:
    """Gives the last step's result."""
    return results_of([steps[-1].name], steps, context, given)[0]


def results_of(wanted: Sequence[str], steps: Sequence[Step], context: Context, given: Sequence[object]) -> list[Any]:
    """Takes only the steps that lead to these, and lets each result go once no later step needs it."""
    needed = set(wanted)
    for step in reversed(steps):
        needed.update(step.after if step.name in needed else ())

    first, *rest = (step for step in steps if step.name in needed)
    results = {first.name: first.work(context, *given)}
    for step in rest:
        results[step.name] = step.work(context, *(results[name] for name in step.after))
        for name in last_read_by(step, rest).difference(wanted):
            del results[name]
    return [results[name] for name in wanted]


def last_read_by(step: Step, steps: Sequence[Step]) -> set[str]:
    """The results that the step takes, and no later one does."""
    later = steps[steps.index(step) + 1 :]
    return set(step.after).difference(*(other.after for other in later))

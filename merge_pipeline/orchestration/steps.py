"""An asset as a list of steps, each of which becomes an op.

    select_master ─┬─ use_latest ─┬─ assemble ── check_golden ── publish
                   └─ priority ───┘

A step names the steps whose results it takes. An asset's first step takes what the assets before it made.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from merge_pipeline.days.run import Run
from merge_pipeline.quality.results import CheckResult


@dataclass(frozen=True)
class Step:
    name: str
    description: str
    after: Sequence[str]
    work: Callable[..., Any]  # from the run and the results of `after`
    summary: Callable[[Any], str] | None = None  # of its result, in plain words
    settings: Mapping[str, object] = field(default_factory=dict)  # its part of the spec


@dataclass(frozen=True)
class Materialization:
    record: object  # which the next asset takes
    data_version: str
    metadata: dict[str, Any]


@dataclass(frozen=True)
class Ending:
    """The result of an asset's last step. A run of checks alone does not call `materialize`."""

    checks: list[CheckResult]
    materialize: Callable[[], Materialization]


@dataclass(frozen=True)
class AssetSteps:
    asset: str
    description: str
    code_version: str
    upstream: Sequence[str]  # the assets that its first step takes
    take_up: Callable[[Run], list[Any]]  # what those made in an earlier run, if it still holds
    steps: Sequence[Step]

    def last_read_by(self, step: Step) -> set[str]:
        """The results that no later step takes, so that they can be let go."""
        later = self.steps[self.steps.index(step) + 1 :]
        return set(step.after).difference(*(other.after for other in later))

    def make_inputs(self, step: Step, run: Run) -> list[Any]:
        """For a run that begins in the middle, as a re-execution does. The steps before are taken again."""
        if step is self.steps[0]:
            return self.take_up(run)
        needed = set(step.after)
        for other in reversed(self.steps[1:]):
            needed.update(other.after if other.name in needed else ())
        results = {self.steps[0].name: self.steps[0].work(run, *self.take_up(run))}
        for other in (other for other in self.steps[1:] if other.name in needed):
            results[other.name] = other.work(run, *(results[name] for name in other.after))
            for name in self.last_read_by(other):
                del results[name]
        return [results[name] for name in step.after]


def as_input(asset: str) -> str:
    """How a step names an asset in `after`. No step can have such a name."""
    return f"asset.{asset}"

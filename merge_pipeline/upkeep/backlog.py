"""The days that `run --outdated` builds."""

import datetime as dt
from collections.abc import Sequence

from merge_pipeline.inputs.day_inputs import Inputs
from merge_pipeline.spec import Spec
from merge_pipeline.store.store import Store
from merge_pipeline.upkeep.damage import Inspection
from merge_pipeline.upkeep.status import statuses


class Backlog:
    def __init__(self, spec: Spec, store: Store, days: Sequence[dt.date]) -> None:
        self.spec = spec
        self.store = store
        self.inputs = Inputs(spec, store, max(days))
        found = statuses(self.inputs, days, Inspection(spec, store))
        self._statuses = {status.day: status for status in found if status.needs_run}
        self.days = list(self._statuses)
        self._current: set[dt.date] = set()

    def still_needs(self, day: dt.date) -> bool:
        """Rebuilding one day can show that the effect of a corrected file has died out before the next."""
        if day in self._current or self._statuses[day].state == "damaged":
            return day not in self._current
        if self._statuses[day].state != "out of date":  # Another run may have built it meanwhile.
            return next(statuses(Inputs(self.spec, self.store, day), [day])).needs_run
        rest = [other for other in self.days[self.days.index(day) :] if self._statuses[other].state == "out of date"]
        for status in statuses(Inputs(self.spec, self.store, max(rest)), rest):
            if status.needs_run:
                break
            self._current.add(status.day)
        return day not in self._current

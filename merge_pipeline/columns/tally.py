"""How often numbers occur, in a form that is quick to ask and to add to."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from merge_pipeline.columns.arrays import Ints


@dataclass(frozen=True)
class Tally:
    # Each part has its numbers in rising order, and the running total of their counts. Adding copies no part.
    parts: tuple[tuple[NDArray[Any], Ints], ...] = ()

    @classmethod
    def of(cls, numbers: NDArray[Any], counts: Ints) -> "Tally":
        in_order = np.argsort(numbers)
        return cls(((numbers[in_order], np.append(0, np.cumsum(counts[in_order]))),))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.parts + other.parts)

    @property
    def span(self) -> float:
        """From the least number to the greatest."""
        ends = [end for numbers, _ in self.parts if len(numbers) for end in (numbers[0], numbers[-1])]
        return float(np.ptp(ends)) if ends else 0

    def counts(self, numbers: NDArray[Any]) -> Ints:
        return self._before(numbers, "right") - self._before(numbers, "left")

    def ranks(self, numbers: NDArray[Any]) -> NDArray[np.float64]:
        """How many lie below each number, and half of those that equal it."""
        return (self._before(numbers, "right") + self._before(numbers, "left")) / 2

    def _before(self, numbers: NDArray[Any], side: Literal["left", "right"]) -> Ints:
        of_parts = (totals[np.searchsorted(own, numbers, side)] for own, totals in self.parts)
        return sum(of_parts, np.zeros(len(numbers), np.int64))

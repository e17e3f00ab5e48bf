"""Failures that the user can mend. Each message says where, what, and what to do."""

import difflib
import json
from collections.abc import Iterable
from dataclasses import dataclass


class MergeError(Exception):
    pass


class TransientError(MergeError):
    """Not the fault of the data: the same run may succeed later, or elsewhere. So it never refuses a snapshot."""


class DamageError(TransientError):
    """A file of the store is missing, or no longer what was written."""


class OutdatedError(MergeError):
    """Part of a day was asked for, and the parts before it no longer hold. The day itself has not failed."""


class NotFoundError(MergeError):
    """What was asked for is not there."""


class ForbiddenError(MergeError):
    """This user may not do that."""


class ConflictError(MergeError):
    """Someone or something else came first."""


class UnfitHistoryError(MergeError):
    """The spec, as it is now, would refuse a snapshot that has been accepted. Every later day would meet that too."""


class AmbiguousError(Exception):
    """A value that a setting must settle. Whoever catches it knows the file and the line."""

    def __init__(
        self, value: str, setting: str, choices: Iterable[object], doubt: str = "can be read in two ways"
    ) -> None:
        self.value = value
        options = " or ".join(f"`{setting}: {json.dumps(choice)}`" for choice in choices)
        self._advice = f"{doubt}. Set {options} on the source or the field."
        super().__init__(self.about(value))

    def about(self, shown: str) -> str:
        return f"'{shown}' {self._advice}"


@dataclass(frozen=True, order=True)
class Problem:
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}" if self.line else f"{self.file}: {self.message}"


class SpecError(MergeError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def suggest(word: object, known: Iterable[str], otherwise: str | None = None) -> str:
    choices = {choice.lower(): choice for choice in known}
    if close := difflib.get_close_matches(str(word).lower(), choices, n=1):
        return f"Did you mean '{choices[close[0]]}'?"
    return otherwise or (f"Choose from: {', '.join(list(choices.values())[:40])}." if choices else "")

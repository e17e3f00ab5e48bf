"""Whether two texts contradict each other: each has a word for which the other has nothing like it.

Acme Motors Corp      Acme Motor Corporation    no: a typo, and a word that is cut short
Acme Motors           Acme Motors Ltd           no: only one has a word more
Ella Pavli            Tayah Pavli               yes
Sony Tripod T505      Sony Tripod T305          yes: in a word with a digit, every character counts
"""

import re

from rapidfuzz.distance import OSA

_LETTERS_FOR_A_TYPO = 4


def contradict(one: str, other: str) -> bool:
    ours, theirs = (re.findall(r"[^\W_]+", text) for text in (one, other))
    return _has_a_word_more(ours, theirs) and _has_a_word_more(theirs, ours)


def _has_a_word_more(ours: list[str], theirs: list[str]) -> bool:
    run_together = "".join(theirs)
    return any(
        not (len(word) > 1 and word in run_together) and not any(_are_alike(word, other) for other in theirs)
        for word in ours
    )


def _are_alike(one: str, other: str) -> bool:
    if not (one.isalpha() and other.isalpha()):
        return one == other
    typos = max(len(one), len(other)) // _LETTERS_FOR_A_TYPO
    return one.startswith(other) or other.startswith(one) or OSA.distance(one, other) <= min(typos, 2)

"""Comparing two texts word by word. They contradict each other if each has a word like none of the other's.

Acme Motors Corp      Acme Motor Corporation    no: a typo, and a word that is cut short
Acme Motors           Acme Motors Ltd           no: only one has a word more
Ella Pavli            Tayah Pavli               yes
Sony Tripod T505      Sony Tripod T305          yes: in a word with a digit, every character counts
"""

import re

from rapidfuzz.distance import OSA

_LETTERS_FOR_A_TYPO = 4
_SHORTEST_CODE = 5
_VOWELS = frozenset("AEIOUYaeiouy")


def words_in(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text)


def may_be_the_same(one: str, other: str) -> bool:
    """A code or a date may have one typo."""
    is_a_typo = " " not in one and len(one) >= _SHORTEST_CODE and OSA.distance(one, other) <= 1
    return is_a_typo or not contradict(words_in(one), words_in(other))


def contradict(ours: list[str], theirs: list[str]) -> bool:
    return bool(extra_words(ours, theirs) and extra_words(theirs, ours))


def extra_words(ours: list[str], theirs: list[str]) -> list[str]:
    """Those of ours that are like none of theirs."""
    run_together = "".join(theirs)
    return [
        word
        for word in ours
        if not (len(word) > 1 and word in run_together) and not any(are_alike(word, other) for other in theirs)
    ]


def are_alike(one: str, other: str) -> bool:
    if not (one.isalpha() and other.isalpha()):
        return one == other
    typos = max(len(one), len(other)) // _LETTERS_FOR_A_TYPO
    shorter, longer = sorted((one, other), key=len)
    return _is_short_for(shorter, longer) or OSA.distance(one, other) <= min(typos, 2)


def _is_short_for(short: str, word: str) -> bool:
    """As Corp is for Corporation, and Rd for Road."""
    letters = iter(word)
    is_contraction = short[0] == word[0] and _VOWELS.isdisjoint(short) and all(one in letters for one in short)
    return word.startswith(short) or is_contraction

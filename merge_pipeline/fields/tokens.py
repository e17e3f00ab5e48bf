"""Texts as TF-IDF vectors of their words and of each word's 3-grams.

    "Sony A-7"   words sony, a7   tokens " sony ", " so", "son", "ony", "ny ", " a7 ", " a7", "a7 "

A token counts once, and weighs more the rarer it is. The cosine of two vectors is 1 if they have the same tokens.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, encoding, groups
from merge_pipeline.columns.arrays import NONE, Floats, Ints
from merge_pipeline.columns.hashing import hash_values
from merge_pipeline.columns.lists import flattened
from merge_pipeline.columns.loops import loop
from merge_pipeline.columns.tally import Tally
from merge_pipeline.columns.text import is_ascii

_LONGEST_WORD = 200  # characters. Beyond them, it is no word


@dataclass(frozen=True)
class Lists:
    """List `i` is `items[starts[i]:starts[i + 1]]`."""

    starts: Ints
    items: Ints

    @classmethod
    def of(cls, owner: Ints, items: Ints, count: int) -> "Lists":
        in_order, _ = groups.sort_by(owner)
        return cls(np.append(0, np.cumsum(np.bincount(owner, minlength=count))), items[in_order].astype(np.int32))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, number: int) -> Ints:
        return self.items[self.starts[number] : self.starts[number + 1]]

    def entries(self, chosen: Ints) -> tuple[Ints, Ints]:
        """The items of the chosen lists, end to end, after the position in `chosen` of each one's list."""
        which, offset = groups.spread(self.starts[chosen + 1] - self.starts[chosen])
        return which, self.items[self.starts[chosen][which] + offset]

    def unions(self, parts: "Lists") -> "Lists":
        """Our items name lists of `parts`. Gives, for each of our lists, the distinct items of those."""
        items = np.empty(np.diff(parts.starts)[self.items].sum(), np.int32)
        starts = np.zeros(len(self) + 1, np.int64)
        last_in = np.full(groups.size(parts.items), NONE, np.int32)
        _unite(items, self.starts, self.items, parts.starts, parts.items, last_in, starts)
        return Lists(starts, items[: starts[-1]])


@dataclass(frozen=True)
class TokenCounts:
    texts: int
    holders: Tally  # by the hash of each token, how many of the texts have it

    def __add__(self, other: "TokenCounts") -> "TokenCounts":
        return TokenCounts(self.texts + other.texts, self.holders + other.holders)


class Vectors:
    def __init__(self, tokens: Lists, vocabulary: pa.Array, among: TokenCounts | None = None) -> None:
        """`vocabulary` has the text of each token. Where these are only some of the texts, `among` is of all."""
        self.tokens = tokens
        self.vocabulary = vocabulary
        self.holders = np.zeros(len(vocabulary), np.int64)  # for each token, how many of these vectors have it
        np.add.at(self.holders, tokens.items, 1)
        texts = among.texts if among else len(tokens)
        holders = among.holders.counts(hash_values(vocabulary)) if among else self.holders
        # The 2 leaves some weight to a token that all of a few rows have.
        self.squared_weight: Floats = np.log((texts + 2) / (holders + 1)) ** 2

    def counts(self) -> TokenCounts:
        return TokenCounts(len(self.tokens), Tally.of(hash_values(self.vocabulary), self.holders))

    @cached_property
    def length(self) -> Floats:
        squares = np.full(len(self.tokens), 1e-12)
        _add_weights(self.tokens.items, self.tokens.starts, self.squared_weight, squares)
        return np.sqrt(squares)

    def cosine(self, left: Ints, right: Ints) -> Floats:
        left, right = np.minimum(left, right), np.maximum(left, right)  # so that sums round alike both ways
        return self.shared_weight(self.tokens, left, self.tokens, right) / self.length[left] / self.length[right]

    def likeness(self, left: Ints, right: Ints) -> Floats:
        """Halfway between the cosine and the share of the shorter text that the longer has, so words may be missing."""
        shorter, longer = np.sort([self.length[left], self.length[right]], axis=0)
        return self.cosine(left, right) * (1 + longer / shorter) / 2

    def shared_weight(self, ours: Lists, left: Ints, theirs: Lists, right: Ints) -> Floats:
        shared = np.zeros(len(left))
        marks = np.full(len(self.holders), NONE, np.int32)
        left = left.astype(np.int32)
        right = right.astype(np.int32)
        _add_shared(
            left, right, ours.starts, ours.items, theirs.starts, theirs.items, self.squared_weight, marks, shared
        )
        return shared


def tokens_of(texts: pa.Array) -> tuple[Lists, pa.Array]:
    """Each text's tokens as numbers, and the text of each number.

    Punctuation inside a word is dropped, so that SRS-BTM30 and SRSBTM30 are one.
    """
    punctuation = r"[^A-Za-z0-9 ]+" if is_ascii(texts) else r"[^\pL\pN\pM ]+"  # which is slow to compile
    spaced = pc.replace_substring_regex(pc.replace_substring_regex(texts, r"[/,;()]", " "), punctuation, "")
    text, words = flattened(pc.split_pattern(spaced, " "))
    is_word = arrays.mask(pc.not_equal(words, ""))
    text = text[is_word]
    words = words.filter(is_word)
    word, first_places = groups.renumber(encoding.encode(words))
    padded = [f" {one[:_LONGEST_WORD]} " for one in words.take(first_places).to_pylist()]
    tokens = pa.array((token for one in padded for token in _with_three_grams(one)), arrays.TEXT)
    token, first_places = groups.renumber(encoding.encode(tokens))
    of_words = Lists(np.cumsum([0, *(len(one) - 1 for one in padded)]), token)
    return Lists.of(text, word, len(texts)).unions(of_words), tokens.take(first_places)


def _with_three_grams(word: str) -> list[str]:
    return [word, *[word[start : start + 3] for start in range(len(word) - 2)]]


@loop
def _unite(
    items: Ints, starts: Ints, parts: Ints, part_starts: Ints, part_items: Ints, last_in: Ints, new_starts: Ints
) -> None:
    size = 0
    for owner in range(len(starts) - 1):
        for part in parts[starts[owner] : starts[owner + 1]]:
            for item in part_items[part_starts[part] : part_starts[part + 1]]:
                if last_in[item] != owner:
                    last_in[item] = owner
                    items[size] = item
                    size += 1
        new_starts[owner + 1] = size


@loop
def _add_weights(items: Ints, starts: Ints, weight: Floats, totals: Floats) -> None:
    for owner in range(len(totals)):
        for item in items[starts[owner] : starts[owner + 1]]:
            totals[owner] += weight[item]


@loop
def _add_shared(
    left: Ints,
    right: Ints,
    our_starts: Ints,
    our_items: Ints,
    their_starts: Ints,
    their_items: Ints,
    weight: Floats,
    marks: Ints,
    shared: Floats,
) -> None:
    for pair in range(len(left)):
        for item in our_items[our_starts[left[pair]] : our_starts[left[pair] + 1]]:
            marks[item] = pair
        for item in their_items[their_starts[right[pair]] : their_starts[right[pair] + 1]]:
            if marks[item] == pair:
                shared[pair] += weight[item]

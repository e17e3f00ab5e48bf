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
from merge_pipeline.columns.lists import flattened
from merge_pipeline.columns.loops import loop
from merge_pipeline.columns.text import is_ascii, join
from merge_pipeline.columns.widen import stack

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

    def unions(self, parts: "Lists") -> "Lists":
        """Our items name lists of `parts`. Gives, for each of our lists, the distinct items of those."""
        items = np.empty(np.diff(parts.starts)[self.items].sum(), np.int32)
        starts = np.zeros(len(self) + 1, np.int64)
        last_in = np.full(groups.size(parts.items), NONE, np.int32)
        _unite(items, self.starts, self.items, parts.starts, parts.items, last_in, starts)
        return Lists(starts, items[: starts[-1]])


class Vectors:
    def __init__(self, tokens: Lists) -> None:
        self.tokens = tokens
        self.holders = np.zeros(groups.size(tokens.items), np.int64)  # for each token, how many vectors have it
        np.add.at(self.holders, tokens.items, 1)
        # The 2 leaves some weight to a token that all of a few rows have.
        self.squared_weight: Floats = np.log((len(tokens) + 2) / (self.holders + 1)) ** 2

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


def tokens_of(texts: pa.Array) -> Lists:
    """Punctuation inside a word is dropped, so that SRS-BTM30 and SRSBTM30 are one."""
    punctuation = r"[^A-Za-z0-9 ]+" if is_ascii(texts) else r"[^\pL\pN\pM ]+"  # which is slow to compile
    spaced = pc.replace_substring_regex(pc.replace_substring_regex(texts, r"[/,;()]", " "), punctuation, "")
    text, words = flattened(pc.split_pattern(spaced, " "))
    is_word = arrays.mask(pc.not_equal(words, ""))
    text = text[is_word]
    words = words.filter(is_word)
    word, first_places = groups.renumber(encoding.encode(words))
    padded = join(" ", pc.utf8_slice_codeunits(words.take(first_places), 0, _LONGEST_WORD), " ")
    owner = np.arange(len(padded))
    owners = [owner]
    tokens = [padded]
    start = 0
    while len(padded):
        owners.append(owner)
        tokens.append(pc.utf8_slice_codeunits(padded, start, start + 3))
        start += 1
        goes_on = arrays.mask(pc.greater_equal(pc.utf8_length(padded), start + 3))
        owner = owner[goes_on]
        padded = padded.filter(goes_on)
    of_words = Lists.of(np.concatenate(owners), encoding.encode(stack(tokens)), len(first_places))
    return Lists.of(text, word, len(texts)).unions(of_words)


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

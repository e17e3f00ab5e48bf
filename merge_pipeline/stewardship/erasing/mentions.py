"""Taking an entity's values out of free text and of samples, which have no ids to go by."""

import functools
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import TEXT, Mask, mask
from merge_pipeline.columns.text import as_text, texts
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.matching.clusters import parse_ids
from merge_pipeline.records.tables import fields_in
from merge_pipeline.sources.keys import all_values
from merge_pipeline.stewardship.erasing.crossings import is_member
from merge_pipeline.stewardship.erasing.find import Entity
from merge_pipeline.store.merges import read_clusters, read_merged
from merge_pipeline.store.store import Store

SHORTEST_IN_TEXT = 4  # anything shorter turns up by chance, so it counts only where it is a whole value
_FEWEST_DIGITS = 7
_LONGEST = 150  # samples cut long values short
_PROSE = ("message", "user_message", "description", "text", "problem", "reason")
_SAMPLES = ("sample", "rows", "records")


class Mentions:
    def __init__(self, values: Iterable[str], keys: Mapping[str, set[str]] | None = None) -> None:
        """`keys` are values by field. In a field of that name they give the entity away, however short they are."""
        self.values = set(values)
        self.keys = keys or {}
        long = sorted((value for value in self.values if len(value) >= SHORTEST_IN_TEXT), key=len, reverse=True)
        # Markdown puts a backslash before some characters.
        spelled = (
            r"\\?".join(map(re.escape, value[:_LONGEST])) + (r"(?![^\W_])" if len(value) <= _LONGEST else ".*")
            for value in long
        )
        self._pattern = re.compile(rf"(?<![^\W_])(?:{'|'.join(spelled) or '(?!)'})", re.IGNORECASE)

    def occur_in(self, data: Any) -> bool:
        if isinstance(data, str):
            return data in self.values or bool(self._pattern.search(data))
        return any(
            map(self.occur_in, data.values() if isinstance(data, dict) else data if isinstance(data, list) else ())
        )

    def are(self, column: pa.ChunkedArray) -> Mask:
        return mask(pc.is_in(as_text(column), pa.array(self.values, TEXT)))

    def with_those_of(self, other: "Mentions") -> "Mentions":
        keys = {
            field: self.keys.get(field, set()) | other.keys.get(field, set()) for field in (*self.keys, *other.keys)
        }
        return Mentions(self.values | other.values, keys)

    def telling(self, field: str = "") -> list[str]:
        """Those that are unlikely to stand in that field, or in another spec, by chance."""
        return sorted({*filter(_is_telling, self.values), *self.keys.get(field, ())})

    def are_among(self, column: pa.Array | pa.ChunkedArray, field: str = "") -> Mask:
        """Whether each value is a telling one, or a list that has one."""
        text = as_text(column)
        found = mask(pc.is_in(text, pa.array(self.telling(field), TEXT))).copy()
        lists = np.flatnonzero(mask(pc.starts_with(text, "[")))
        of_lists = text.take(lists)
        for value in self.telling(field) if len(lists) else ():
            found[lists] |= mask(pc.match_substring(of_lists, json.dumps(value, ensure_ascii=False)))
        return found

    def masked(self, text: str) -> str:
        return self._pattern.sub("(erased)", text)

    def scrubbed(self, data: Any, key: str = "") -> Any:
        """JSON without the rows of samples that mention the entity, and with its values masked in messages."""
        if isinstance(data, dict):
            return {name: self.scrubbed(value, name) for name, value in data.items()}
        if isinstance(data, list):
            return [self.scrubbed(item) for item in data if not (key in _SAMPLES and self.occur_in(item))]
        return self.masked(data) if isinstance(data, str) and key in _PROSE else data


def _is_telling(value: str) -> bool:
    """A word is, and so is a long number, such as a phone's. A date is not."""
    if any(map(str.isalpha, value)):
        return len(value) >= SHORTEST_IN_TEXT
    return sum(map(str.isdigit, value)) >= _FEWEST_DIGITS and not re.match(r"\d{4}-\d\d-\d\d\b|-?\d+\.\d+$", value)


def own_values(store: Store, entity: Entity) -> dict[str, set[str]]:
    """By field, those of its values that no other entity of the latest day has. A common value names nobody."""
    tables = [*(table for _, table in entity.members + entity.in_copies.cleaned), *entity.in_copies.written]
    values: dict[str, set[str]] = {}
    for table in tables:
        for field in fields_in(table.column_names):
            forms = (*texts(table[field]), *all_values(field, functools.partial(column_or_nulls, table))[1].to_pylist())
            values.setdefault(field, set()).update(
                form for text in forms if text for form in (text, text.strip()) if form
            )
    for day in store.published_days()[-1:]:
        clusters = read_clusters(store.folder, store.require_manifest(day).clusters.as_written())
        is_other = ~is_member(clusters, entity.erasure.golden_ids)
        for field, own in values.items():
            theirs = as_text(clusters.members.column(field).filter(is_other))
            own -= set(pc.unique(theirs.filter(pc.is_in(theirs, pa.array(own, TEXT)))).to_pylist())
    return values


def derived_values(store: Store, ids: Sequence[str]) -> set[str]:
    """The same of its golden values that are no row's, such as computed ones."""
    own: set[str] = set()
    for day in (days := store.published_days()):
        merged = read_merged(store.folder, store.require_manifest(day))
        is_its = np.isin(merged.clusters.ids, parse_ids(ids))
        columns = [as_text(merged.golden.column(one)) for one in merged.recipe.fields if merged.recipe.is_derived(one)]
        own.update(value for column in columns for value in column.filter(is_its).drop_null().to_pylist())
        for theirs in (column.filter(~is_its) for column in columns if day == days[-1]):
            own -= set(pc.unique(theirs.filter(pc.is_in(theirs, pa.array(own, TEXT)))).to_pylist())
    return own

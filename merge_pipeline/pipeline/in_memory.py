"""`merge()`: the engine on frames in memory, with no store and no Dagster."""

import datetime as dt
import difflib
import os
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from merge_pipeline.columns.arrays import Rows, in_parallel
from merge_pipeline.columns.frames import from_frame, to_frame
from merge_pipeline.errors import MergeError, suggest
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.matcher import match
from merge_pipeline.matching.review.finding import with_found_items
from merge_pipeline.matching.review.table import review_table
from merge_pipeline.pipeline.decisions.applying import apply_overrides
from merge_pipeline.quality.similarity import models_are_sound
from merge_pipeline.records.decisions import PresentIds
from merge_pipeline.records.tables import REJECTS
from merge_pipeline.references.golden_source import golden_columns, read_golden
from merge_pipeline.references.resolving import present_ids, resolve, resolve_hierarchies
from merge_pipeline.references.rows import reference_rejects, with_resolutions
from merge_pipeline.references.target import Target
from merge_pipeline.sources.carrying.apply import undated_state
from merge_pipeline.sources.cleaning.clean import clean
from merge_pipeline.sources.cleaning.currencies import refuse_mixed_currencies
from merge_pipeline.sources.cleaning.distinct import without_repeats
from merge_pipeline.sources.members import Members
from merge_pipeline.sources.reading.formats.cells import numbers_of
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.spec import Source, Spec, load_spec
from merge_pipeline.spec.consistency import require_fields
from merge_pipeline.spec.load import SpecLike, as_day
from merge_pipeline.survivorship.choosing import choose_values
from merge_pipeline.survivorship.computed import computed_rejects
from merge_pipeline.survivorship.merged import Merged
from merge_pipeline.survivorship.tables import TABLES


class MergeResult:
    """Each table is built when it is first asked for."""

    def __init__(
        self, spec: Spec, day: dt.date, matched: Clusters, merged: Merged, rejects: pa.Table, present_ids: PresentIds
    ) -> None:
        self._spec = spec
        self._day = day
        self._matched = matched
        self._merged = merged
        self._rejects = rejects
        self._present_ids = present_ids

    def arrow(self, table: str = "golden") -> pa.Table:
        """A table in Arrow form, which is cheaper than pandas. Repetitive text may be dictionary-encoded."""
        if table not in (*TABLES, "rejects"):
            raise MergeError(f"there is no table '{table}'. {suggest(table, [*TABLES, 'rejects'])}")
        if table == "rejects":
            of_references = reference_rejects(self._matched.members, self._spec.references)
            return pa.concat_tables([self._rejects, of_references, computed_rejects(self._merged)])
        if table == "review":  # only this needs the search for suspects
            found = with_found_items(self._spec, self._matched, self._day)
            clusters = apply_overrides(self._spec, found, self._day, present_ids=self._present_ids)
            return review_table(clusters, self._merged.recipe.compared_fields, clusters.review_items)
        return TABLES[table](self._merged)

    def export(self, path: str | os.PathLike[str], table: str = "golden", exact: bool = False) -> int:
        """Write a table as .parquet, .csv, .xlsx or .jsonl.

        In a CSV, text that a spreadsheet would run gets a leading `'`, unless `exact`. Gives how many values did.
        """
        from merge_pipeline.destinations.files import write_file

        return write_file(self.arrow(table), Path(path), exact=exact)

    @cached_property
    def golden(self) -> pd.DataFrame:
        return to_frame(self.arrow("golden"))

    @cached_property
    def clusters(self) -> pd.DataFrame:
        return to_frame(self.arrow("clusters"))

    @cached_property
    def lineage(self) -> pd.DataFrame:
        return to_frame(self.arrow("lineage"))

    @cached_property
    def review(self) -> pd.DataFrame:
        return to_frame(self.arrow("review"))

    @cached_property
    def crosswalk(self) -> pd.DataFrame:
        return to_frame(self.arrow("crosswalk"))

    @cached_property
    def corrections(self) -> pd.DataFrame:
        return to_frame(self.arrow("corrections"))

    @cached_property
    def rejects(self) -> pd.DataFrame:
        return to_frame(self.arrow("rejects"))


def merge(
    spec: SpecLike,
    sources: Mapping[str, Any],
    date: dt.date | str | None = None,
    parents: Mapping[str, MergeResult] | None = None,
) -> MergeResult:
    """Merge pandas frames or Arrow tables as they stand on `date`, which is today unless given.

    Priority is that of the spec's `sources`, or else the mapping's order. `parents` has the result of each spec that
    a `refers_to` or a `golden` names, as in `parents={"accounts.yaml": accounts}`.
    """
    loaded = load_spec(spec, pipeline=False)
    results = _parents_of(loaded, parents or {})
    loaded = _with_sources(loaded, list(sources)).with_parents({file: one._spec for file, one in results.items()})
    day = as_day(date) if date else loaded.today()
    return merge_tables(loaded, sources.keys(), lambda name: [_raw(name, sources[name], day)], day, results)


def merge_tables(
    spec: Spec,
    given: Collection[str],
    tables_of: Callable[[str], Sequence[RawTable]],
    day: dt.date,
    parents: Mapping[str, MergeResult],
) -> MergeResult:
    """`given` are the sources that have tables."""

    def read(source: Source) -> tuple[Rows, pa.Table]:
        if source.golden:
            golden, rows = read_golden(spec, source, day, golden_columns(source, parents[source.golden]._merged))
            return rows, golden.rejects
        if source.name not in given:
            return pa.table({}), REJECTS.empty_table()
        snapshot = clean(spec, source.on(day), tables_of(source.name))
        snapshot = without_repeats(snapshot) if source.on(day).distinct else snapshot
        return undated_state(spec, source, day, snapshot.rows).rows, snapshot.rejects

    states, rejects = zip(*in_parallel(read, spec.sources, spare_threads=2), strict=True)
    members = Members({source.name: state for source, state in zip(spec.sources, states, strict=True)})
    if all(members.sizes):
        require_fields(spec, [*members.fields, *_may_be_absent(spec, members.fields)])
    refuse_mixed_currencies(members)
    of_parents = {file: Target(one._spec, one._merged.clusters) for file, one in parents.items()}
    named = ((field, str(spec.fields[field].refers_to)) for field in spec.references)
    targets = {field: of_parents[file] for field, file in named if file in of_parents}
    matched = match(spec, with_resolutions(members, resolve(spec, members, targets)), day)
    present = present_ids(spec, day, targets)
    if spec.hierarchies:
        matched, _, own_ids = resolve_hierarchies(Target(spec, matched), day)
        present |= own_ids
    clusters = apply_overrides(spec, matched, day, present_ids=present)
    for one in clusters.overrides:
        if one.problem and one.action != "dismiss":
            warnings.warn(f"{one.place}: {one.problem}.", stacklevel=3)
    if not (soundness := models_are_sound(spec, matched)).passed:
        warnings.warn(soundness.message, stacklevel=3)
    return MergeResult(spec, day, matched, choose_values(spec, clusters, day), pa.concat_tables(rejects), present)


def _parents_of(spec: Spec, given: Mapping[str, MergeResult]) -> dict[str, MergeResult]:
    """By their files, as the spec writes them."""
    needed = list(dict.fromkeys(file for _, file in spec.parent_files()))
    if not isinstance(given, Mapping):
        raise MergeError("`parents` has each result under its spec's file, as in parents={'accounts.yaml': result}.")
    for file in given.keys() - set(needed):
        raise MergeError(f"the spec has no `refers_to` or `golden` that names '{file}'. {suggest(file, needed)}")
    for file in (file for file in needed if not isinstance(given.get(file), MergeResult)):
        raise MergeError(
            f"the spec needs {file}. Merge that first, and pass what it gives as parents={{'{file}': result}}."
        )
    return dict(given)


def _with_sources(spec: Spec, names: list[str]) -> Spec:
    if not names and not any(source.golden for source in spec.sources):
        raise MergeError("merge() was given no sources. Pass a mapping of names to frames.")
    if not spec.sources:
        spec = spec.model_copy(update={"sources": tuple(Source.model_construct(name=name) for name in names)})
    ordered = [name for _, rule in spec.merge.rules() for name in rule.sources if spec.names_all_sources]
    for name in (*names, *ordered):
        spec.source(name)
    for name in (name for name in names if spec.source(name).golden):
        raise MergeError(f"source '{name}' is the golden table of {spec.source(name).golden}. Pass that in `parents`.")
    return spec


def _may_be_absent(spec: Spec, present: list[str]) -> list[str]:
    """A frame built from records has no column for a key that none of its rows has. A near miss is a typo, though."""
    if set(present).isdisjoint(spec.merge.compared_fields):
        return []
    unused = set(present) - {field for _, field in spec.field_uses()}
    return [name for name in (*spec.fields, *spec.merge.match_fields) if not difflib.get_close_matches(name, unused)]


def _raw(name: str, frame: Any, day: dt.date) -> RawTable:
    table = from_frame(frame, f"source '{name}'")

    def numbers(position: int) -> pa.Array:
        cells = frame.get(table.column_names[position]) if isinstance(frame, pd.DataFrame) else None
        is_mixed = isinstance(cells, pd.Series) and pd.api.types.infer_dtype(cells).startswith("mixed")
        return numbers_of(list(cells)) if is_mixed and cells is not None else table.column(position)

    return RawTable(table, name, numbers=numbers, date=day)

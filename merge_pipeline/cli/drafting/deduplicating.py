"""`dedupe`: merging some files once, by the spec that `init` would write for them."""

import dataclasses
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import yaml

from merge_pipeline.cli.drafting.feeds import Feed, is_reserved
from merge_pipeline.cli.drafting.proposal import propose
from merge_pipeline.cli.drafting.spec_text import spec_text
from merge_pipeline.columns.arrays import TEXT, plain_table
from merge_pipeline.columns.widen import stack_tables
from merge_pipeline.pipeline.in_memory import MergeResult, merge_tables
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.spec import Spec, load_spec
from merge_pipeline.spec.merge import SimilarTier
from merge_pipeline.spec.review_kinds import REVIEW_KINDS
from merge_pipeline.spec.scalars import snake_case
from merge_pipeline.wording import counted, listed

_ROWS_NAMED = 4


@dataclass(frozen=True)
class Deduplicated:
    feeds: Sequence[Feed]
    spec_text: str
    spec: Spec
    result: MergeResult
    cautions: list[str]

    def golden(self) -> pa.Table:
        """In the files' order of columns, and without the dates on which rows were seen, which would all be today."""
        table = self.result.arrow("golden")
        columns = [column for feed in self.feeds for column in feed.columns]
        in_order = dict.fromkeys([*(column.field for column in columns), *table.column_names])
        fields = [name for name in in_order if name in table.column_names and name not in self.spec.golden_columns]
        # A column such as first_seen has another name in the spec only to make way for ours.
        headers = {one.field: snake_case(one.header) for one in columns if is_reserved(snake_case(one.header))}
        names = ["golden_id"]
        for name in (headers.get(field, field) for field in fields):
            names.append(_unused(name, names))
        return table.select(["golden_id", *fields]).rename_columns(names)

    def input_rows(self) -> pa.Table:
        """As their files have them. One that is no data, such as a line of totals, has no id."""
        members = plain_table(self.result.arrow("clusters").select(["file", "row", "golden_id"]))
        tables = [raw for feed in self.feeds for raw in feed.tables]

        def with_ids(raw: RawTable) -> pa.Table:
            own = members.filter(pc.equal(members["file"], raw.name))
            ids = own["golden_id"].take(pc.index_in(np.arange(1, raw.table.num_rows + 1), own["row"].cast(pa.int64())))
            ours = {"golden_id": ids} | ({"file": pa.repeat(pa.scalar(raw.name, TEXT), len(ids))} if tables[1:] else {})
            headers = (header or f"column_{i + 1}" for i, header in enumerate(raw.table.column_names))
            return pa.table(
                [*ours.values(), *raw.table.columns],
                [*ours, *(_unused(one, [*ours, *raw.table.column_names]) if one in ours else one for one in headers)],
            )

        return stack_tables(list(map(with_ids, tables)))

    def summary(self) -> Iterator[str]:
        members = plain_table(self.result.arrow("clusters"))
        entities = len(pc.unique(members["golden_id"]))
        yield f"{counted(members.num_rows, 'row')} describe {entities:,} {'entity' if entities == 1 else 'entities'}."
        if left_out := sum(feed.rows_in_files for feed in self.feeds) - members.num_rows:
            yield f"  Left out {counted(left_out, 'row')} without data, such as totals or repeated headers."
        for tier in self.spec.merge.match_on:
            how = "by similarity of" if isinstance(tier, SimilarTier) and not tier.threshold else "on equal"
            yield f"  Matched {how} {listed(tier.fields)}."
        yield from (f"  {doubt}" for doubt in (*self.cautions, *self._review(), *self._rejects()))

    def _review(self) -> Iterator[str]:
        review = self.result.arrow("review")
        for kind, count in Counter(review["kind"].to_pylist()).most_common():
            rows = review["rows"][pc.index(review["kind"], kind).as_py()].as_py()[:_ROWS_NAMED]
            rows = rows if self.feeds[1:] else [row.rpartition(":")[2] for row in rows]
            yield f"Doubtful: {REVIEW_KINDS[kind].title.lower()}, {counted(count, 'time')}, as in rows {listed(rows)}."

    def _rejects(self) -> Iterator[str]:
        if counts := Counter(filter(None, self.result.arrow("rejects")["field"].to_pylist())):
            of_fields = listed(f"{count:,} of {field}" for field, count in counts.most_common())
            yield f"Taken as empty, since they are placeholders or do not fit their column: {of_fields}."


def deduplicate(feeds: list[Feed], name: str) -> Deduplicated:
    text = spec_text(propose(feeds), name)
    spec = load_spec(yaml.safe_load(text))
    day = max(feed.first_day or spec.today() for feed in feeds)  # on which the saved spec would give the same ids
    tables = {feed.name: [dataclasses.replace(raw, date=day) for raw in feed.tables] for feed in feeds}
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        result = merge_tables(spec, tables, tables.__getitem__, day, parents={})
    return Deduplicated(feeds, text, spec, result, [str(one.message) for one in caught if one.category is UserWarning])


def _unused(name: str, taken: Sequence[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name

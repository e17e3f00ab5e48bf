"""Small merges. A source is written as "V1,O1 / V2,O1", and a row is known by its source and number, as "a2"."""

import json
from dataclasses import dataclass

from merge_pipeline_tests.helpers import by_members, merge, records


@dataclass
class Matched:
    entities: set[str]
    review: list[tuple[str, str]]  # each item's kind and rows, in the table's order
    items: list[dict]
    rows: dict[str, dict]  # of the table `clusters`

    def listed(self, kind):
        return [rows for its_kind, rows in self.review if its_kind == kind]


def rows_of(header, written):
    fields = header.split(",")
    lines = (line.split(",") for line in written.split(" / "))
    return [dict.fromkeys(fields) | {f: v for f, v in zip(fields, line, strict=False) if v} for line in lines]


def matched(spec, header, **sources):
    result = merge(spec, **{name: rows_of(header, written) for name, written in sources.items()})
    items = records(result.review)
    return Matched(
        {" ".join(members) for members in by_members(result)},
        [(item["kind"], " ".join(sorted(item["rows"])).replace(":", "")) for item in items],
        items,
        {f"{row['source']}{row['row']}": row for row in records(result.clusters)},
    )


def on(*tiers, **options):
    return {"merge": {"match_on": list(tiers)} | options}


def overridden(project, spec, *overrides, sources="ab"):
    """The file of that spec with these overrides."""
    project.write("overrides.yaml", "".join(f"- {json.dumps(one | {'reason': 'I asked'})}\n" for one in overrides))
    return project.define(sources, **spec, overrides="overrides.yaml").spec_file

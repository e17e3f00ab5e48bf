"""A proposal as a commented spec, and the weights that a day learned as a file for a tier's `model`."""

import datetime as dt
from collections.abc import Iterator, Sequence

import yaml

from merge_pipeline.cli.drafting.feeds import Feed, identifier
from merge_pipeline.cli.drafting.proposal import Proposal, key_settings
from merge_pipeline.fields.comparing import LEVELS
from merge_pipeline.spec.document import inline
from merge_pipeline.spec.scalars import snake_case
from merge_pipeline.spec.weights import TierModel


def spec_text(proposal: Proposal, name: str) -> str:
    first_days = (feed.first_day for feed in proposal.feeds if feed.first_day)
    lines = [
        "# A first spec, proposed from a look at the files. Check the types and the tiers.",
        f"name: {identifier(name, 'merged')}",
        f"start_date: {min(first_days, default=dt.datetime.now(dt.UTC).date())}",
        '# schedule: "06:00"',
        "\nfields: # any other field of a text file is text",
        *_field_lines(proposal),
        "\nsources: # in priority order: where they disagree, the first wins",
        *(line for feed in proposal.feeds for line in _source_lines(feed)),
        "\nmerge:\n  match_on: # strongest first",
        *(f"    - {inline([tier.field])} # {tier.evidence}" for tier in proposal.tiers),
    ]
    if proposal.similar:
        lines.append(
            f"    - {inline({'similar': proposal.similar})} # no key is good, so rows that are alike are joined"
        )
    lines.append("  # coalesce:\n  #   use_latest: [] # fields to take from the source seen last")
    lines.append("  #   evict_stale: [] # fields that count only when seen on the day\n")
    return "\n".join(lines)


def _field_lines(proposal: Proposal) -> Iterator[str]:
    readings: dict[str, set[tuple[str | None, str]]] = {}
    for column in (column for feed in proposal.feeds for column in feed.columns if len(column.values)):
        readings.setdefault(column.field, set()).add(column.reading)
    readings.pop("last_seen", None)
    for tier in proposal.tiers:
        if settings := key_settings(tier.columns):
            del readings[tier.field]
            yield f"  {inline(tier.field)}: {inline(settings)} # so that its spellings meet"
    for field, found in readings.items():
        kinds = {kind for kind, _ in found}
        doubts = [" ".join(doubt.split()) for _, doubt in found if doubt]
        wider = {frozenset({"integer", "decimal"}): "decimal", frozenset({"date", "timestamp"}): "timestamp"}
        if kind := kinds.pop() if len(kinds) == 1 else wider.get(frozenset(map(str, kinds))):
            line = f"{inline(field)}: {{type: {kind}}}"
            yield f"  # {line} # {doubts[0]}" if doubts else f"  {line}"


def _source_lines(feed: Feed) -> Iterator[str]:
    yield f"  - name: {feed.name}\n    path: {inline(feed.path)}"
    if not feed.has_header:
        yield "    header_row: none"
    if feed.id:
        yield f"    id: {inline(feed.id.field)}"
    headers: dict[str, list[str]] = {}
    for i, column in enumerate(feed.columns, 1):
        headers.setdefault(column.field, []).append(column.header.strip() or f"column_{i}")
    renamed = {
        field: some[0] if len(some) == 1 else some
        for field, some in headers.items()
        if [*map(snake_case, some)] != [field]
    }
    if renamed:
        yield f"    columns: {inline(renamed)}"
    if not feed.first_day:
        yield "    # With no {date} in its path, it is read on the day. For a reference list, add `static: true`."


def model_text(models: Sequence[TierModel], day: dt.date) -> str:
    data = [model.model_dump(mode="json", exclude_defaults=True) for model in models]
    heading = f"# Weights learned from {day}. A field has bits for each level:\n# {', '.join(LEVELS)}.\n"
    heading += (
        "# A pattern has two numbers: the likely pairs that differ on its fields, and the strangers among them.\n"
    )
    return heading + yaml.safe_dump(data, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)

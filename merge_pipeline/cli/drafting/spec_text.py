"""A proposal as a commented spec, and the weights that a day learned as a file for a tier's `model`."""

import datetime as dt
from collections.abc import Iterator, Sequence

import yaml

from merge_pipeline.cli.drafting.feeds import Feed, identifier
from merge_pipeline.cli.drafting.field_settings import field_settings
from merge_pipeline.cli.drafting.profile import Column
from merge_pipeline.cli.drafting.proposal import Proposal
from merge_pipeline.columns.arrays import is_text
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
        *_tier_lines(proposal),
    ]
    lines.append("  # coalesce:\n  #   use_latest: [] # fields to take from the source seen last")
    lines.append("  #   evict_stale: [] # fields that count only when seen on the day\n")
    return "\n".join(lines)


def _tier_lines(proposal: Proposal) -> Iterator[str]:
    veto = {"unless": proposal.veto} if proposal.veto else {}
    for tier in proposal.tiers:
        # A person has several emails, so one that differs must not stand in the way of similarity.
        may_differ = proposal.similar and (tier.columns[0].is_email or tier.columns[0].is_phone)
        settings = ({"decisive": False} if may_differ else {}) | veto
        yield f"    - {inline({'fields': [tier.field]} | settings if settings else [tier.field])} # {tier.evidence}"
    if proposal.only_equal_rows:
        yield f"    - {inline({'similar': proposal.similar, 'threshold': 1, 'measure': 'exact'})} # equal rows only"
    elif proposal.similar:
        yield f"    - {inline({'similar': proposal.similar} | veto)} # for the rows that no key joins"


def _field_lines(proposal: Proposal) -> Iterator[str]:
    by_field: dict[str, list[Column]] = {}
    for column in (column for feed in proposal.feeds for column in feed.columns if len(column.values)):
        by_field.setdefault(column.field, []).append(column)
    by_field.pop("last_seen", None)
    keys = {tier.field for tier in proposal.tiers}
    for field, columns in by_field.items():
        settings, doubt = field_settings(columns, is_key=field in keys)
        if field in proposal.similar and all(is_text(column.values.type) for column in columns):
            settings = {"type": "text"} | settings
        line = f"{inline(field)}: {inline(settings)}"
        if doubt:
            yield f"  # {line} # {doubt}"
        elif settings:
            yield f"  {line}" + " # so that its spellings meet" * ("normalize" in settings)


def _source_lines(feed: Feed) -> Iterator[str]:
    yield f"  - name: {feed.name}\n    path: {inline(feed.path)}"
    if not feed.has_header:
        yield "    header_row: none"
    for key, value in feed.reading.source(feed.path).model_dump(include={"encoding", "sheet"}).items():
        if value:
            yield f"    {key}: {inline(value)}"
    if feed.id:
        yield f"    id: {inline(feed.id.field)}"
    headers: dict[str, list[str]] = {}
    for column in feed.columns:
        headers.setdefault(column.field, []).append(feed.header_of(column))
    renamed = {
        field: some[0] if len(some) == 1 else some
        for field, some in headers.items()
        if [*map(snake_case, some)] != [field]
    }
    if renamed:
        yield f"    columns: {inline(renamed)}"
    if feed.whole_name:
        parts = ", ".join(one.field for kind in ("given_name", "family_name") if (one := feed.with_subject(kind)))
        whole_name = f"concat_ws(' ', {parts})"
        yield f"    compute: {inline({feed.whole_name: whole_name})}"
    if not feed.first_day:
        yield "    # With no {date} in its path, it is read on the day. For a reference list, add `static: true`."


def model_text(models: Sequence[TierModel], day: dt.date) -> str:
    data = [model.model_dump(mode="json", exclude_defaults=True) for model in models]
    heading = f"# Weights learned from {day}. A field has bits for each level:\n# {', '.join(LEVELS)}.\n"
    heading += (
        "# A pattern has two numbers: the likely pairs that differ on its fields, and the strangers among them.\n"
    )
    return heading + yaml.safe_dump(data, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)

"""`init`: a first spec for some files, and what it would match."""

import datetime as dt
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import yaml

from merge_pipeline.cli.drafting.feeds import Reading, find_feeds
from merge_pipeline.cli.drafting.proposal import Proposal, no_key_is_good, propose
from merge_pipeline.cli.drafting.spec_text import spec_text
from merge_pipeline.errors import MergeError
from merge_pipeline.matching.clusters import flow_by_source
from merge_pipeline.matching.matcher import match
from merge_pipeline.matching.review.items import count_by_kind
from merge_pipeline.sources.carrying.apply import undated_state
from merge_pipeline.sources.cleaning.clean import clean
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec, load_spec
from merge_pipeline.spec.scalars import snake_case
from merge_pipeline.wording import counted


def first_spec(files: Sequence[Path], folder: Path, name: str, reading: Reading, say: Callable[[str], None]) -> str:
    """`say` is told of each step, and of what was found."""
    say(f"Reading {counted(len(files), 'file')}.")
    feeds = find_feeds(files, folder, reading, say)
    for feed in feeds:
        say(f"  {feed.name}: {feed.path}, {counted(feed.rows_in_files, 'row')}")
    say("Looking for keys.")
    proposal = propose(feeds)
    for tier in proposal.tiers:
        say(f"  {tier.field}: {tier.evidence}")
    for feed in feeds:
        renamed = [one for one in feed.columns if one.field != snake_case(feed.header_of(one))]
        if renamed:
            say(f"  {feed.name}: took {', '.join(f'{feed.header_of(one)} as {one.field}' for one in renamed)}")
    if proposal.only_equal_rows:
        say("There is no key, and no name to compare. Only rows that are equal are joined.")
    elif proposal.without_key:
        compared = ", ".join(proposal.similar)
        say(f"{no_key_is_good(proposal.without_key)} Their rows are matched by similarity, on {compared}.")
    elif proposal.similar:
        have_none = counted(proposal.keyless_rows, "row")
        say(f"Without a key: {have_none}. Rows are also matched by similarity, on {', '.join(proposal.similar)}.")
    text = spec_text(proposal, name)
    try:
        say("\n".join(_what_it_would_match(load_spec(yaml.safe_load(text)), proposal)))
    except MergeError as error:
        say(f"The spec needs an edit before it can run: {error}")
    return text


def _what_it_would_match(spec: Spec, proposal: Proposal) -> Iterator[str]:
    day = dt.date.max - dt.timedelta(1)
    snapshots = (clean(spec, source, feed.tables) for source, feed in zip(spec.sources, proposal.feeds, strict=True))
    rows = {s.name: undated_state(spec, s, day, one.rows).rows for s, one in zip(spec.sources, snapshots, strict=True)}
    clusters = match(spec, Members(rows), day)
    yield f"On these files, {counted(clusters.members.count, 'row')} would be {counted(clusters.count, 'golden row')}."
    for source, flow in flow_by_source(clusters, [tier.label for tier in spec.merge.match_on]).items():
        yield f"  {source}: " + ", ".join(f"{count:,} {outcome}" for outcome, count in flow.items() if count)
    if kinds := count_by_kind(clusters.review_items):
        yield "  to review: " + ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())

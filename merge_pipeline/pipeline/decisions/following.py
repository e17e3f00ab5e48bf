"""Finding the rows of the stewards' decisions among a day's members, from whichever other day knows them best."""

import datetime as dt
from collections.abc import Sequence

from merge_pipeline.errors import MergeError, TransientError
from merge_pipeline.pipeline.decisions.rows import at_first_sight, follow
from merge_pipeline.pipeline.earlier_days import Nearby
from merge_pipeline.pipeline.run import Run
from merge_pipeline.pipeline.source_day import sources_on
from merge_pipeline.records.days import ClustersDay
from merge_pipeline.records.decisions import Followed
from merge_pipeline.records.sources import SourceDay
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import Override
from merge_pipeline.store.merges import read_members


def to_follow(spec: Spec, day: dt.date) -> list[Override]:
    """With those that start before the day that the steward saw. One that stands twice in the file counts once."""
    overrides = [*spec.followed_on(day), *(one for one in spec.overrides_on(day) if one.seen)]
    return list({one.fingerprint: one for one in overrides}.values())


def with_decisions(run: Run, day: dt.date, sources: Sequence[SourceDay], members: Members, nearby: Nearby) -> Members:
    followed: dict[str, Followed] = {}

    def rest() -> list[Override]:
        return [one for one in overrides if one.fingerprint not in followed]

    def handed_on_by(record: ClustersDay | None, wanted: Sequence[Override]) -> dict[str, Followed]:
        if not record or not (known := [one for one in wanted if one.fingerprint in record.followed]):
            return {}
        then = read_members(run.store.folder, record.sources, record.followed)
        return run.engine.call(follow, run.spec, then, members, day, known, record.with_the_files_of(sources))

    overrides = to_follow(run.spec, day)
    of_earlier_days = [one for one in overrides if one.followed_from < day]
    followed |= handed_on_by(nearby.earlier, of_earlier_days)
    # With the days before it pruned, a day's own last publication is all that remembers.
    followed |= handed_on_by(nearby.same_day, [one for one in of_earlier_days if one.fingerprint not in followed])

    for seen in sorted({one.seen for one in rest() if one.seen and one.seen != day}):
        if then := _members_on(run, seen):
            wanted = [one for one in rest() if one.seen == seen]
            followed |= run.engine.call(_seen_then, run.spec, then, seen, members, day, wanted)

    if wanted := rest():
        followed |= run.engine.call(at_first_sight, run.spec, members, day, wanted)
        # An edited spec may have changed the very values that they are named by.
        lost = [one for one in wanted if not all(named.found for named in followed[one.fingerprint].named)]
        for name, record in handed_on_by(nearby.same_day, lost).items():
            followed[name] = followed[name].model_copy(update={"named": record.named, "entity": record.entity})
    return members.following(followed)


def _members_on(run: Run, day: dt.date) -> Members | None:
    """None if that day's files are at fault, which is for its own run to say."""
    try:
        return read_members(run.store.folder, sources_on(run, day))
    except TransientError:
        raise
    except MergeError:
        return None


def _seen_then(
    spec: Spec, then: Members, seen: dt.date, members: Members, day: dt.date, overrides: Sequence[Override]
) -> dict[str, Followed]:
    return follow(spec, then.following(at_first_sight(spec, then, seen, overrides)), members, day, overrides)

"""The page and the API by which a steward teaches a similarity tier. An answer is a decision like any other."""

import datetime as dt

import numpy as np
import pydantic
from starlette.responses import Response
from starlette.routing import Route

from merge_pipeline.columns.text import texts
from merge_pipeline.errors import MergeError, NotFoundError
from merge_pipeline.records.decisions import Logged
from merge_pipeline.records.tables import FILE, ROW
from merge_pipeline.spec.weights import TierModel
from merge_pipeline.stewardship import overrides_file
from merge_pipeline.stewardship.console.api import route
from merge_pipeline.stewardship.console.asking import Asking, endpoint
from merge_pipeline.stewardship.console.rendering import render_of_day
from merge_pipeline.stewardship.deciding import Words
from merge_pipeline.stewardship.teaching import Question, Teaching, save_model, teachable_tiers, with_model
from merge_pipeline.store.explain import Json, masked_values
from merge_pipeline.store.log import add_to_log
from merge_pipeline.wording import counted, listed, row_names

_MOST_SKIPPED = 50


class Answer(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid")

    members: tuple[int, int]
    same: bool
    publication: str  # since the members' numbers hold only within it
    author: Words | None = None


def page(asking: Asking) -> Response:
    spec = asking.desk.sound_spec()
    tiers = {number: spec.merge.match_on[number].fields for number in teachable_tiers(spec)}
    return render_of_day(asking, "teach.html", tiers=tiers, tier=_tier(asking), **question(asking))


def question(asking: Asking) -> Json:
    """The best one, once `skip` have been passed over."""
    spec = asking.desk.sound_spec()
    teaching = _teaching(asking)
    skipped = min(asking.number("skip"), _MOST_SKIPPED)
    answers = teaching.answers(spec)
    return {
        "publication": asking.day.manifest.id,
        "answers": {"same": answers.same, "different": answers.different},
        "question": next((_as_shown(asking, one) for one in teaching.questions(spec, skipped + 1)[skipped:]), None),
    }


def answer(asking: Asking) -> Json:
    asking.require_steward()
    given = asking.signed(Answer)
    teaching = _teaching(asking)
    reason = f"Answered “{'same' if given.same else 'different'}” while teaching"
    signature = overrides_file.Signature(reason, given.author or asking.user.name, asking.day.day, asking.user.name)
    entries = teaching.decision(given.members, given.same)
    return {"id": asking.desk.add_decision(asking.day, given.publication, lambda _: entries, signature)}


def preview(asking: Asking) -> Json:
    spec = with_model(asking.desk.sound_spec(), _tier(asking), _taught(asking))
    return asking.desk.preview(spec, asking.day, asking.private)


def save(asking: Asking) -> Json:
    asking.require_steward()
    desk = asking.desk
    model = _taught(asking)
    answers = _teaching(asking).answers(desk.spec())
    reason = f"The tier on {listed(model.similar)}, with {counted(answers.same + answers.different, 'answer')}"
    with overrides_file.taking_turns(desk.spec(), desk.store):
        add_to_log(desk.store, Logged(at=dt.datetime.now(dt.UTC), user=asking.user.name, event="taught", reason=reason))
        return {"file": save_model(desk.sound_spec(), _tier(asking), model).name}


def _tier(asking: Asking) -> int:
    """Its place in `match_on`. Users count from 1."""
    tiers = teachable_tiers(asking.desk.spec())
    if not tiers or (tier := asking.number("tier", tiers[0] + 1) - 1) not in tiers:
        raise NotFoundError("there is no such tier to teach. Only a similarity tier without a threshold learns.")
    return tier


def _teaching(asking: Asking) -> Teaching:
    return asking.day.teaching(asking.desk.sound_spec(), _tier(asking))


def _taught(asking: Asking) -> TierModel:
    spec = asking.desk.sound_spec()
    answers = _teaching(asking).answers(spec)
    if not answers.same + answers.different:
        raise MergeError("there is no answer to learn from yet.")
    return _teaching(asking).taught(spec)


def _as_shown(asking: Asking, asked: Question) -> Json:
    day = asking.day
    clusters = day.merged.clusters
    chosen = np.sort(asked.members)
    members = clusters.members.take(chosen)
    fields = (field for field in day.merged.recipe.fields if field in members.fields)
    values = {field: day.publication.key_spec.field(field).kind.display(members.column(field)) for field in fields}
    sources = map(str, texts(members.source_names))
    names = row_names(list(zip(sources, texts(members.column(FILE)), texts(members.column(ROW)), strict=True)))
    links = asking.relations.links(asking.desk.name, clusters.cluster[chosen])
    rows = [
        {
            "name": names[i],
            "golden_id": links[i].golden_id,
            "values": masked_values({field: both[i] for field, both in values.items()}, asking.private),
        }
        for i in range(2)
    ]
    differing = [field for field, (one, other) in values.items() if one and other and one != other]
    return {"members": chosen.tolist(), "probability": asked.probability, "rows": rows, "differing": differing}


ROUTES = [
    Route("/specs/{name}/{day}/teach", endpoint(page)),
    route("GET", "/{name}/{day}/teach", question),
    route("POST", "/{name}/{day}/teach/answers", answer),
    route("POST", "/{name}/{day}/teach/preview", preview),
    route("POST", "/{name}/{day}/teach/model", save),
]

"""The JSON API, which docs/console.md describes."""

from collections.abc import Callable

from starlette.responses import JSONResponse
from starlette.routing import Route

from merge_pipeline.errors import ForbiddenError, MergeError
from merge_pipeline.stewardship import deciding
from merge_pipeline.stewardship.choices import choices
from merge_pipeline.stewardship.console.asking import Asking, Page, endpoint
from merge_pipeline.stewardship.console.withholding import with_messages_withheld
from merge_pipeline.stewardship.match_record import would_join
from merge_pipeline.stewardship.overrides_file import decision_id
from merge_pipeline.stewardship.queue import Item
from merge_pipeline.stewardship.report.overview import summary
from merge_pipeline.stewardship.report.verdict import verdict_on
from merge_pipeline.store.explain import Json

Answer = Callable[[Asking], Json]


def specs(asking: Asking) -> Json:
    return {"specs": list(asking.console.desks), "broken": asking.console.broken}


def days(asking: Asking) -> Json:
    return {
        "days": [{"date": str(one.day), "state": one.state, "reason": one.reason} for one in asking.desk.statuses()]
    }


def day(asking: Asking) -> Json:
    manifest = with_messages_withheld(asking.day.manifest, asking.day.newly_private(asking.desk.spec()))
    [status] = asking.desk.statuses([asking.day.day])
    verdict = verdict_on(manifest, asking.desk.store.manifest_before(manifest.day))
    return _about(asking) | {
        "state": status.state,
        "reason": status.reason,
        "summary": summary(manifest),
        "verdict": {"level": verdict.level, "headline": verdict.headline, "advice": verdict.advice},
        "golden_rows": manifest.golden_rows,
        "source_rows": manifest.clusters.member_count,
        "review": manifest.clusters.review_counts,
        "checks": [check.model_dump(include={"asset", "name", "passed", "message"}) for check in manifest.all_checks()],
    }


def counts(asking: Asking) -> Json:
    pending = asking.day.pending(asking.desk.spec())
    return {"pending": pending.count, "items": len(asking.day.queue), "decided": len(pending.settled)}


def search(asking: Asking) -> Json:
    page = asking.page_of(asking.day.find(asking.query("q"), asking.hidden))
    names = {link.golden_id: link.name for link in asking.relations.links(asking.desk.name, page.entries)}
    return _about(asking, page) | {"entities": asking.day.golden_rows(page.entries, asking.private), "names": names}


def entity(asking: Asking) -> Json:
    golden_id = asking.entity.golden_id
    found = asking.relations.referrers(golden_id)
    referrers = [{"spec": one.spec, "field": one.field, "count": len(one.clusters)} for one in found]
    own = {"name": asking.entity.name, "referrers": referrers}
    return asking.day.entity(golden_id, asking.private) | own | _about(asking)


def referrers(asking: Asking) -> Json:
    page, links = asking.referrers()
    return _about(asking, page) | {"entities": [{"golden_id": one.golden_id, "name": one.name} for one in links]}


def history(asking: Asking) -> Json:
    return asking.day.history(asking.entity.golden_id, asking.private, asking.query("before"))


def review(asking: Asking) -> Json:
    numbers = asking.filtered_items()
    settled = asking.day.pending(asking.desk.spec()).settled
    page = asking.page_of(numbers)

    def described(item: Item) -> Json:
        rows = [
            {
                "source": row.source,
                "row": int(row.number),
                "golden_id": row.golden_id,
                "is_cause": row.is_cause,
                "values": row.values,
            }
            for row in item.rows
        ]
        pattern = asking.day.queue.pattern_of(item.number)
        return {
            "item": item.number,
            "pattern": pattern and pattern.id,
            "doubt": item.doubt,
            "kind": item.kind.name,
            "on": item.on,
            "score": item.score,
            "bits": item.evidence["bits"] if item.evidence else None,
            "row_count": len(item.members),
            "rows": rows,
            "choices": {choice.key: choice.label for choice in choices(item)},
            "decision": decision_id(settled[item.number]) if item.number in settled else None,
        }

    items = asking.day.queue.items(page.entries, deciding.MOST_ROWS_DECIDED, asking.private)
    open_count = sum(number not in settled for number in numbers.tolist())
    return _about(asking, page) | {"open": open_count, "items": list(map(described, items))}


def patterns(asking: Asking) -> Json:
    described = [
        {
            "pattern": one.id,
            "kind": one.kind.name,
            "on": one.on,
            "count": len(one.numbers),
            "meaning": one.meaning,
            "when": one.when,
            "spec_edit": one.spec_edit,
        }
        for one in asking.day.queue.patterns
    ]
    return _about(asking) | {"patterns": described}


def match(asking: Asking) -> Json:
    for field in sorted(asking.hidden.intersection(asking.day.merged.recipe.compared_fields)):
        raise ForbiddenError(f"matching goes by '{field}', which is private, and you may not search on it.")
    body = asking.body()
    if not isinstance(body.get("record"), dict) or not isinstance(body.get("source"), str | None):
        raise MergeError(
            'send {"record": {"field": "value"}}, and a "source" if the record has that source\'s columns.'
        )
    return would_join(asking.desk.sound_spec(), asking.day.publication, body["record"], body.get("source"))


def decisions(asking: Asking) -> Json:
    return {"decisions": asking.desk.decisions(asking.day, asking.private)}


def preview(asking: Asking) -> Json:
    return asking.desk.preview(asking.desk.sound_spec(), asking.day, asking.private)


def log(asking: Asking) -> Json:
    page, entries = asking.log()
    return _paging(page) | {"log": [entry.model_dump(mode="json") for entry in entries]}


def progress(asking: Asking) -> Json:
    return asking.desk.progress()


def decide(asking: Asking) -> Json:
    asking.require_steward()
    return {"id": asking.desk.decide(asking.day, asking.signed(deciding.Request), asking.user)}


def undo(asking: Asking) -> Json:
    asking.require_steward()
    asking.desk.undo(decision := asking.request.path_params["decision"], asking.user)
    return {"undone": decision}


def rebuild(asking: Asking) -> Json:
    asking.require_steward()
    asking.desk.sound_spec()
    asking.desk.rebuilder.start(asking.desk.outdated_days())
    return progress(asking)


def _about(asking: Asking, page: Page | None = None) -> Json:
    return {"date": str(asking.day.day), "publication": asking.day.manifest.id} | (_paging(page) if page else {})


def _paging(page: Page) -> Json:
    return {"total": page.total, "page": page.number, "pages": page.count}


def route(method: str, path: str, answer: Answer) -> Route:
    return Route(f"/api{path}", endpoint(lambda asking: JSONResponse(answer(asking))), methods=[method])


ROUTES = [
    route("GET", "", specs),
    route("GET", "/{name}/days", days),
    route("GET", "/{name}/log", log),
    route("GET", "/{name}/rebuild", progress),
    route("POST", "/{name}/rebuild", rebuild),
    route("DELETE", "/{name}/decisions/{decision}", undo),
    route("GET", "/{name}/{day}", day),
    route("GET", "/{name}/{day}/counts", counts),
    route("GET", "/{name}/{day}/search", search),
    route("GET", "/{name}/{day}/entities/{golden_id}", entity),
    route("GET", "/{name}/{day}/entities/{golden_id}/history", history),
    route("GET", "/{name}/{day}/entities/{golden_id}/referrers/{spec}/{field}", referrers),
    route("GET", "/{name}/{day}/review", review),
    route("GET", "/{name}/{day}/patterns", patterns),
    route("POST", "/{name}/{day}/match", match),
    route("GET", "/{name}/{day}/decisions", decisions),
    route("POST", "/{name}/{day}/decisions", decide),
    route("POST", "/{name}/{day}/preview", preview),
]

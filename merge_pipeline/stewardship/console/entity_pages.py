"""The pages that find an entity, and show it."""

import re

from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from merge_pipeline.errors import NotFoundError
from merge_pipeline.spec.consistency import GOLDEN_ID_FORM
from merge_pipeline.stewardship.console.asking import Asking, endpoint
from merge_pipeline.stewardship.console.rendering import day_url, render_of_day
from merge_pipeline.stewardship.console.review_pages import ROWS_ON_A_CARD
from merge_pipeline.store.explain import Json, masked_values
from merge_pipeline.store.sentences import reference_in_words

_COLUMNS_OF_RESULTS = 6
_REFERRERS_SHOWN = 12
_ITEMS_SHOWN = 10


def search(asking: Asking) -> Response:
    day = asking.day
    words = asking.query("q")
    page = asking.page_of(day.find(words, asking.hidden))
    # The entity's page says what has become of an id that is no longer there.
    if page.total <= 1 and re.fullmatch(GOLDEN_ID_FORM, golden_id := words.strip().lower()):
        return RedirectResponse(day_url(asking, f"/entities/{golden_id}"))
    rows = day.golden_rows(page.entries, asking.private)
    if page.total == 1:
        return RedirectResponse(day_url(asking, f"/entities/{rows[0]['golden_id']}"))
    links = asking.relations.links(asking.desk.name, page.entries)
    found_in = day.index().fields_found(words, page.entries, asking.hidden)
    names = [link.name for link in links]
    filled = (one for one in day.merged.recipe.fields if any(row[one] for row in rows))
    fields = [one for one in filled if [row[one] for row in rows] != names]
    shown = sorted(fields, key=lambda one: not any(one in some for some in found_in))[:_COLUMNS_OF_RESULTS]
    results = list(zip(links, rows, found_in, strict=True))
    return render_of_day(asking, "search.html", page=page, results=results, fields=shown, hidden=asking.hidden)


def entity(asking: Asking) -> Response:
    day = asking.day
    asked = asking.request.path_params["golden_id"]
    try:
        [cluster] = clusters = day.cluster_of(asked)
    except NotFoundError as error:
        if not re.fullmatch(GOLDEN_ID_FORM, asked):
            raise
        return render_of_day(asking, "absent.html", 404, asked=asked, message=str(error))
    numbers = day.items_about(clusters)
    found = day.entity(asked, asking.private)
    relations = asking.relations
    not_in_a_tree = (one for one in relations.referrers(found["golden_id"]) if one.spec != asking.desk.name)
    waiting = [one for one in day.pending(asking.desk.spec()).about(cluster) if not one.dismiss]
    return render_of_day(
        asking,
        "entity.html",
        title=asking.entity.name,
        asked=asked,
        entity=found,
        status=asking.desk.statuses([day.day])[0],
        waiting=waiting,
        hidden=asking.hidden,
        to_be_set=masked_values(
            {field: value for one in waiting for field, value in (one.set or {}).items()}, asking.private
        ),
        twins=_twins(day.entity(asked, ()) if asking.private else found),
        trees=relations.trees(int(cluster)),
        referrers=[(one, relations.links(one.spec, one.clusters[:_REFERRERS_SHOWN])) for one in not_in_a_tree],
        items=day.queue.items(numbers[:_ITEMS_SHOWN], ROWS_ON_A_CARD, asking.private),
        item_count=len(numbers),
        reference_in_words=lambda reference: relations.with_names(reference["spec"], reference_in_words(reference)),
    )


def _twins(entity: Json) -> list[list[int]]:
    """For each member, the places of those that are the same in every value. They can only leave together."""
    rows = [
        (
            member["source"],
            *(one["value"] for field in entity["fields"].values() for one in field["candidates"][i : i + 1]),
        )
        for i, member in enumerate(entity["members"])
    ]
    return [[place for place, other in enumerate(rows) if other == row] for row in rows]


def history(asking: Asking) -> Response:
    if not re.fullmatch(GOLDEN_ID_FORM, golden_id := asking.request.path_params["golden_id"]):
        raise NotFoundError(f"'{golden_id}' is not a golden id.")
    found = asking.day.history(golden_id, asking.private, asking.query("before"))
    return render_of_day(asking, "history.html", golden_id=golden_id, **found)


def referrers(asking: Asking) -> Response:
    page, links = asking.referrers()
    named = asking.request.path_params
    return render_of_day(
        asking, "referrers.html", page=page, links=links, to=asking.entity, spec=named["spec"], field=named["field"]
    )


ROUTES = [
    Route("/specs/{name}/{day}/search", endpoint(search)),
    Route("/specs/{name}/{day}/entities/{golden_id}", endpoint(entity)),
    Route("/specs/{name}/{day}/entities/{golden_id}/history", endpoint(history)),
    Route("/specs/{name}/{day}/entities/{golden_id}/referrers/{spec}/{field}", endpoint(referrers)),
]

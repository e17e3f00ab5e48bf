"""The pages of the review queue.

Decided items drop out of the queue, so its pages have no numbers: a second page would pass over as many items as had
been decided on the first. A page starts at a place in the order of all the cards, which no decision changes.
"""

import numpy as np
from starlette.responses import Response
from starlette.routing import Route

from merge_pipeline.errors import MergeError, NotFoundError
from merge_pipeline.spec.review_kinds import REVIEW_KINDS
from merge_pipeline.stewardship.choices import MOST_ROWS_DECIDED, choices_for_all
from merge_pipeline.stewardship.console.asking import PAGE_SIZE, Asking, endpoint
from merge_pipeline.stewardship.console.rendering import render_of_day

ROWS_ON_A_CARD = 8


def review(asking: Asking) -> Response:
    queue = asking.day.queue
    try:
        numbers = asking.filtered_items()
        problem = ""
    except MergeError as error:
        numbers = np.zeros(0, np.int64)
        problem = str(error)
    is_decided = np.zeros(len(queue), bool)
    is_decided[list(asking.day.pending(asking.desk.spec()).settled)] = True

    is_folded = not any(asking.query(name) for name in ("q", "when", "pattern", "decided"))
    cards = queue.folded(numbers) if is_folded else numbers
    is_wanted = is_decided == bool(asking.query("decided"))
    for pattern in queue.patterns if is_folded else ():
        is_wanted[pattern.numbers] = is_wanted[pattern.numbers].any()
    places = np.flatnonzero(is_wanted[cards])
    first = int(np.searchsorted(places, asking.number("start")))
    first = first if first < len(places) else 0
    shown = cards[places[first : first + PAGE_SIZE]]

    still_open = numbers[~is_decided[numbers]]
    is_a_rule = (asking.query("when") or asking.query("kind")) and not (asking.query("q") or asking.query("pattern"))
    return render_of_day(
        asking,
        "review.html",
        problem=problem,
        kinds=REVIEW_KINDS,
        items=queue.items(shown, ROWS_ON_A_CARD, asking.private),
        patterns={one: queue.pattern_of(one) for one in shown.tolist() if is_folded},
        item_count=len(numbers),
        open_count=len(still_open),
        card_count=len(places),
        first=first,
        start_before=int(places[max(first - PAGE_SIZE, 0)]) if first else None,
        start_after=int(places[first + PAGE_SIZE]) if first + PAGE_SIZE < len(places) else None,
        for_all=choices_for_all(queue, still_open) if is_a_rule and len(still_open) > 1 else {},
    )


def item(asking: Asking) -> Response:
    if (number := asking.request.path_params["number"]) >= len(asking.day.queue):
        raise NotFoundError(f"{asking.day.day} has no item {number}.")
    items = asking.day.queue.items(np.array([number]), MOST_ROWS_DECIDED, asking.private)
    return render_of_day(asking, "item.html", items=items)


ROUTES = [
    Route("/specs/{name}/{day}/review", endpoint(review)),
    Route("/specs/{name}/{day}/review/{number:int}", endpoint(item)),
]

"""One day as a self-contained HTML page: its overview, and a sample of its review items.

The console shares its templates, in which all data is escaped.
"""

import base64
import functools
import hashlib
import re
from importlib import resources

import jinja2
import numpy as np
from markupsafe import Markup

from merge_pipeline.columns import lookup
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.records.days import Manifest
from merge_pipeline.stewardship.queue import Item, Queue
from merge_pipeline.stewardship.report.overview import overview, summary
from merge_pipeline.store.merges import spec_of_keys
from merge_pipeline.store.store import Store
from merge_pipeline.wording import counted, label, listed

_MOST_ITEMS = 200
_MOST_ITEMS_IN_A_RUN = 40
_MOST_ROWS = 6
_OURS = "merge_pipeline.stewardship.report"


def render_report(store: Store, manifest: Manifest, clusters: Clusters, notice: str = "", is_brief: bool = True) -> str:
    """A run's own report is brief, since every day pays for it."""
    script = asset("report.js")
    return (
        templates()
        .get_template("report.html")
        .render(
            **overview(store, manifest, clusters),
            name=store.name,
            summary=summary(manifest),
            notice=notice,
            queue=_queue(manifest, clusters, is_brief),
            is_brief=is_brief,
            style=asset("style.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )


def _queue(manifest: Manifest, clusters: Clusters, is_brief: bool) -> list[Item]:
    """Kinds take turns for the places, so that a common one does not crowd out a rare one."""
    spec = spec_of_keys(manifest.clusters)
    queue = Queue(spec, clusters, manifest.recipe)
    most = _MOST_ITEMS_IN_A_RUN if is_brief else _MOST_ITEMS
    worst = queue.worst_among_first(_MOST_ITEMS) if is_brief else queue.worst_first
    turn = lookup.place_among_equals(queue.kind[worst])
    return queue.items(worst[np.sort(np.argsort(turn, kind="stable")[:most])], _MOST_ROWS, spec.private_fields)


@functools.cache
def templates(*more_packages: str) -> jinja2.Environment:
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package) for package in (_OURS, *more_packages)])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"as": format, "counted": counted, "label": label, "listed": listed, "breakable": _breakable}
    return environment


def _breakable(text: str) -> Markup:
    """An email or a web address may break between its parts, so that it need not in the middle of a word."""
    return Markup("<wbr>").join(re.split(r"(?=[@/&?])", text) if "@" in text or "://" in text else [text])


def asset(name: str, package: str = _OURS) -> str:
    return resources.files(package).joinpath("templates", name).read_text("utf-8")

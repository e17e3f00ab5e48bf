"""One day as a self-contained HTML page: its overview, and a sample of its review items."""

import base64
import contextlib
import hashlib

import numpy as np

from merge_pipeline.columns import lookup
from merge_pipeline.errors import MergeError
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.reporting.overview import overview, summary
from merge_pipeline.reporting.rendering import asset, templates
from merge_pipeline.spec.document import inline
from merge_pipeline.spec.overrides import REASON_TO_REPLACE, Override
from merge_pipeline.stewardship.choices import choices, entries, members_named
from merge_pipeline.stewardship.items import Item, Queue
from merge_pipeline.stewardship.naming import Names
from merge_pipeline.store.records import Manifest
from merge_pipeline.store.store import Store

_MOST_ITEMS = 200
_MOST_ITEMS_IN_A_RUN = 40
_MOST_ROWS = 6


def render_report(
    store: Store, manifest: Manifest, clusters: Clusters, notice: str = "", with_overrides: bool = False
) -> str:
    """Naming rows exactly takes a search of the whole day, so a run's own report is briefer, and has no overrides."""
    script = asset("report.js")
    return (
        templates()
        .get_template("report.html")
        .render(
            **overview(store, manifest, clusters),
            name=store.name,
            summary=summary(manifest),
            notice=notice,
            queue=_queue(manifest, clusters, with_overrides),
            with_overrides=with_overrides,
            style=asset("style.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )


def _queue(manifest: Manifest, clusters: Clusters, with_overrides: bool) -> list[tuple[Item, dict[str, str]]]:
    """Kinds take turns for the places, so that a common one does not crowd out a rare one."""
    spec = manifest.clusters.spec_of_keys()
    queue = Queue(spec, clusters, manifest.recipe)
    most = _MOST_ITEMS if with_overrides else _MOST_ITEMS_IN_A_RUN
    turn = lookup.place_among_equals(queue.kind[queue.worst_first])
    items = queue.items(
        queue.worst_first[np.sort(np.argsort(turn, kind="stable")[:most])], _MOST_ROWS, spec.private_fields
    )
    if not (items and with_overrides):
        return [(item, {}) for item in items]
    names = Names(spec, clusters, manifest.recipe, np.concatenate([members_named(item) for item in items]))
    signature = {"reason": REASON_TO_REPLACE, "from": manifest.day}

    def overrides(item: Item) -> dict[str, str]:
        """Lines to paste, by what they say. One that would show a private value is left out."""
        lines = {}
        for choice in choices(item):
            with contextlib.suppress(MergeError):
                written = entries(item, choice, names, manifest.day)
                if not any(_names_any(entry, spec.private_fields) for entry in written):
                    lines[choice.label] = "\n".join(f"- {inline(entry | signature)}" for entry in written)
        return lines

    return [(item, overrides(item)) for item in items]


def _names_any(entry: dict[str, object], fields: list[str]) -> bool:
    selectors = Override.model_validate(entry | {"reason": "any"}).all_selectors
    return any(field in selector for selector in selectors for field in fields)

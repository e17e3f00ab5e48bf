"""Links from Dagster's pages to the console's."""

import datetime as dt
import os

import dagster as dg

from merge_pipeline.spec import Spec
from merge_pipeline.store.store import history_folder

_USUAL_URL = "http://127.0.0.1:3001"
_PAGES_OF_CHECKS = {"nothing_to_review": "/review", "overrides_apply": "/decisions", "up_to_date": ""}


def note_console(spec: Spec, store_location: str, url: str) -> None:
    """For runs that other processes launch."""
    (folder := history_folder(spec, store_location)).mkdir(parents=True, exist_ok=True)
    (folder / "console_url").write_text(url)


def console_link(
    spec: Spec, store_location: str, day: dt.date | None, page: str = ""
) -> dict[str, dg.UrlMetadataValue]:
    """As metadata. Without a day, it leads to the latest."""
    noted = history_folder(spec, store_location) / "console_url"
    url = os.environ.get("MERGE_PIPELINE_CONSOLE_URL") or (noted.read_text() if noted.exists() else _USUAL_URL)
    return {"console": dg.MetadataValue.url(f"{url.rstrip('/')}/specs/{spec.name}/{day or 'latest'}{page}")}


def page_of_check(name: str) -> str:
    return _PAGES_OF_CHECKS.get(name, "#checks")

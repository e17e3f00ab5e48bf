"""Links from Dagster's pages to the console's."""

import contextlib
import datetime as dt
import os
import sqlite3
from pathlib import Path

import dagster as dg

from merge_pipeline.spec import Spec
from merge_pipeline.store.store import history_folder

_USUAL_URL = "http://127.0.0.1:3001"
_PAGES_OF_CHECKS = {
    "nothing_to_review": "/review",
    "overrides_apply": "/decisions",
    "up_to_date": "",
    "some_file_arrived": "",
}


def note_console(spec: Spec, store_location: str, url: str) -> None:
    """For runs that other processes launch. The links of earlier runs are made to lead there too."""
    (folder := history_folder(spec.folder, store_location)).mkdir(parents=True, exist_ok=True)
    if (before := _noted_url(folder)) != url:
        for database in folder.rglob("*.db"):
            with contextlib.suppress(sqlite3.Error):  # An old link is no reason not to start.
                _replace_in_events(database, f'"{before}/specs/', f'"{url}/specs/')
    (folder / "console_url").write_text(url)


def console_link(
    spec: Spec, store_location: str, day: dt.date | None, page: str = ""
) -> dict[str, dg.UrlMetadataValue]:
    """As metadata."""
    return {"console": dg.MetadataValue.url(console_url(spec.folder, store_location, spec.name, day) + page)}


def console_url(spec_folder: Path, store_location: str, name: str, day: dt.date | None) -> str:
    """Without a day, it leads to the latest."""
    url = os.environ.get("MERGE_PIPELINE_CONSOLE_URL") or _noted_url(history_folder(spec_folder, store_location))
    return f"{url.rstrip('/')}/specs/{name}/{day or 'latest'}"


def page_of_check(name: str) -> str:
    return _PAGES_OF_CHECKS.get(name, "#checks")


def _noted_url(home: Path) -> str:
    return noted.read_text() if (noted := home / "console_url").exists() else _USUAL_URL


def _replace_in_events(path: Path, old: str, new: str) -> None:
    """Dagster has no call that edits an event. It keeps each as JSON in a column of text, whatever its version."""
    with contextlib.closing(sqlite3.connect(path, timeout=30)) as database, database:
        columns = "select t.name, c.name from sqlite_master t, pragma_table_info(t.name) c where t.type = 'table'"
        for table, column in database.execute(f"{columns} and c.type like '%text%'").fetchall():
            update = f'update "{table}" set "{column}" = replace("{column}", :old, :new) where instr("{column}", :old)'
            database.execute(update, {"old": old, "new": new})

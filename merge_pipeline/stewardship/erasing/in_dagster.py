"""The Dagster history that `run` and `ui` keep. Its runs stay, without the samples and words that name the entity."""

import contextlib
import json
import sqlite3
from pathlib import Path

from merge_pipeline.errors import MergeError
from merge_pipeline.stewardship.erasing.mentions import Mentions


def erase_from_history(home: Path, mentions: Mentions) -> None:
    for database in sorted(home.rglob("*.db")):
        try:
            _erase_from_database(database, mentions)
        except sqlite3.Error as error:
            raise MergeError(f"{database} cannot be rewritten: {error}. Stop the UI, and run erase again.") from None
    for log in (file for file in home.rglob("*") if file.is_file() and file.suffix in (".out", ".err", ".log")):
        text = log.read_text(errors="surrogateescape")
        if (masked := mentions.masked(text)) != text:
            log.write_text(masked, errors="surrogateescape")


def _erase_from_database(path: Path, mentions: Mentions) -> None:
    """Dagster has no call that edits an event. It keeps each as JSON in a column of text, whatever its version."""
    with contextlib.closing(sqlite3.connect(path, timeout=30)) as database:
        columns = "select t.name, c.name from sqlite_master t, pragma_table_info(t.name) c where t.type = 'table'"
        for table, column in database.execute(columns).fetchall():
            documents = database.execute(f"""select rowid, "{column}" from "{table}" where "{column}" like '{{"%'""")
            changed = [(new, rowid) for rowid, text in documents if (new := _scrubbed(text, mentions))]
            database.executemany(f'update "{table}" set "{column}" = ? where rowid = ?', changed)
        database.commit()
        # The old rows would stay in free pages, and in the write-ahead log.
        database.execute("vacuum")
        is_busy, _, _ = database.execute("pragma wal_checkpoint(truncate)").fetchone()
        if is_busy:
            raise sqlite3.OperationalError("it is being read")


def _scrubbed(text: str, mentions: Mentions) -> str | None:
    """None, if there is nothing to change."""
    with contextlib.suppress(ValueError):
        document = json.loads(text)
        if mentions.occur_in(document) and (scrubbed := mentions.scrubbed(document)) != document:
            return json.dumps(scrubbed)
    return None

"""The log of what users did at the console. Each entry is a file of its own, so none is ever written over."""

import time

from merge_pipeline.records import paths
from merge_pipeline.records.decisions import Logged
from merge_pipeline.store.store import Store


def add_to_log(store: Store, entry: Logged) -> None:
    store.folder.write(paths.logged(time.time_ns()), entry)


def log_files(store: Store) -> list[str]:
    """The newest first."""
    return [f"{paths.LOG}/{name}" for name in reversed(store.folder.names(paths.LOG)) if paths.is_record(name)]


def read_log(store: Store, files: list[str]) -> list[Logged]:
    return [entry for name in files if (entry := store.folder.read(name, Logged))]

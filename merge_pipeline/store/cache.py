"""Tables that a run leaves for the next, only to save it work. Each name has one version at a time."""

import contextlib
from collections.abc import Callable

import pyarrow as pa

from merge_pipeline.errors import DamageError
from merge_pipeline.records import paths
from merge_pipeline.store.arrow_files import ArrowRows, put_table
from merge_pipeline.store.folder import Folder


def cached_table(folder: Folder, name: str, version: str, work: Callable[[], pa.Table]) -> pa.Table:
    prefix = paths.cache(name)
    files = [f"{prefix}/{file}" for file in folder.names(prefix)]
    for file in (file for file in files if file.endswith(f".{version}.arrow")):
        with contextlib.suppress(DamageError, FileNotFoundError):  # Another run may be replacing it.
            if folder.is_sound(file):
                return ArrowRows(folder, file).read()
    table = work()
    kept = put_table(folder, prefix, f".{version}", table)
    for file in set(files) - {kept}:
        folder.delete(file)
    return table

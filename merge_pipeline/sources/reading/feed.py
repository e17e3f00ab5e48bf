"""Finding a source's files, and the date of each."""

import datetime as dt
import functools
import hashlib
import io
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import IO, Any

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem

from merge_pipeline.columns.widen import without_views
from merge_pipeline.errors import TransientError
from merge_pipeline.records import fingerprint
from merge_pipeline.sources.reading.file_systems import file_system, stamp_in
from merge_pipeline.sources.reading.paths import as_regex, as_written, date_of, is_clutter, pattern_of, regex_of_files
from merge_pipeline.spec import Source
from merge_pipeline.spec.environment import REFERENCE, expand

_WEB = ("http://", "https://")
_OBJECT_STORES = {"s3", "gs", "abfs"}
DELTA_LOG = "_delta_log"


@dataclass(frozen=True)
class InputFile:
    name: str
    stamp: str  # changes whenever the file does, and sometimes when it does not
    open: Callable[[], IO[bytes]]
    size: int
    in_folder: bool = False  # one of a dataset's parts, which come and go together
    access: tuple[int, int] | None = None  # on a disk, its mode and its group


def find_files(base: Path, source: Source) -> dict[dt.date, list[InputFile]]:
    """By date, in order of name. A live source's are under UNDATED."""
    found: dict[dt.date, list[InputFile]] = {}
    for path in dict.fromkeys(period.path for period in source.periods):
        at_path = _files_at(base, pattern_of(path), source.name)
        found |= {date: files for date, files in at_path.items() if source.on(date).path == path}
    return found


def _files_at(base: Path, path: str, source: str) -> dict[dt.date, list[InputFile]]:
    # Only what follows the last plain folder is a pattern, so a folder called "data [old]" is safe.
    cut = re.split(r"[*?]|(?<!\$)\{", path.rstrip("/"), maxsplit=1)[0].rfind("/") + 1
    written_folder = path[:cut]
    pattern = expand(path[cut:]).rstrip("/")
    if "{date" in expand(path):  # The path's own have become {Y}, {m} and so on.
        raise TransientError(f"source '{source}': a variable in its path holds {{date}}. Write that in the spec.")
    # In `${FEED}` or `${PREFIX}{date}.csv`, the variable may have the folder too.
    variable = REFERENCE.match(path) if not cut else None
    in_variable = re.sub(r"[^/]*$", "", re.split(r"[*?]", expand(variable[0]).rstrip("/"))[0]) if variable else ""
    pattern = pattern.removeprefix(in_variable)
    folder = expand(written_folder) + in_variable
    fs, root = file_system(folder if "://" in folder else os.path.normpath(base / os.path.expanduser(folder)))
    root = root.rstrip("/")
    regex = regex_of_files(path[cut:])

    files = _walk(fs, root, pattern.split("/"), source)
    if not files and "://" in folder:
        _require_bucket(fs, root, written_folder or path)
    found: dict[dt.date, list[InputFile]] = defaultdict(list)
    for file, info in sorted(files.items()):
        relative = file.removeprefix(root).lstrip("/")
        match = regex.fullmatch(in_variable + relative)
        if match and (day := date_of(match)) and not is_clutter(relative, pattern, match["inside"]):
            name = written_folder + as_written(match, path[cut:])
            found[day].append(_input_file(fs, file, info, name, bool(match["inside"])))
    return dict(found)


def _input_file(
    fs: fsspec.AbstractFileSystem, path: str, info: dict[str, Any], name: str, in_folder: bool
) -> InputFile:
    opener: Callable[[], IO[bytes]] = functools.partial(fs.open, path, "rb")
    if DELTA_LOG in info:
        log = info[DELTA_LOG]
        stamp = fingerprint(delta_version(), sorted((one["name"], stamp_in(one)) for one in log))
        opener = delta_opener(path if isinstance(fs, LocalFileSystem) else fs.unstrip_protocol(path), name)
        return InputFile(f"{name}/current.parquet", stamp, opener, 1, True, _access(fs, log[0] if log else info))
    if path.startswith(_WEB):  # a page of links says nothing of them, and only an ETag is proof
        info = fs.info(path)
        opener = functools.partial(fs.open, path, "rb", block_size=0)
        stamp = info.get("ETag") or hashlib.sha256(fs.cat_file(path)).hexdigest()
        return InputFile(name, stamp, opener, 1 if info["size"] is None else info["size"], in_folder)
    return InputFile(name, stamp_in(info), opener, info["size"], in_folder, _access(fs, info))


def _access(fs: fsspec.AbstractFileSystem, info: dict[str, Any]) -> tuple[int, int] | None:
    return (info["mode"], info["gid"]) if isinstance(fs, LocalFileSystem) else None


def _require_bucket(fs: fsspec.AbstractFileSystem, root: str, written: str) -> None:
    """An object store has no folders, so one without files may be a feed that is late. A bucket is there or is not."""
    bucket = root.partition("/")[0]
    if (
        bucket
        and _OBJECT_STORES.intersection([fs.protocol] if isinstance(fs.protocol, str) else fs.protocol)
        and not fs.exists(bucket)
    ):
        raise TransientError(f"the bucket of {written} does not exist, or may not be read. Correct the source's path.")


def _walk(fs: fsspec.AbstractFileSystem, folder: str, segments: list[str], source: str) -> dict[str, dict[str, Any]]:
    """The files below `folder` whose path could match, without listing folders that cannot.

    Each folder's own listing is needed, to see whether it is a table with a log. fsspec's `glob` does not give that.
    """
    if folder.startswith(_WEB) and segments and not re.search(r"[*?{\[]", "".join(segments)):
        address = "/".join([folder, *segments])  # a web server need not list its folders
        return {address: {}} if fs.exists(address) else {}
    entries = _listing(fs, folder)
    names = {entry["name"].rstrip("/").rpartition("/")[2] for entry in entries}
    kind = unsupported_kind(names, lambda: [entry["name"] for entry in _listing(fs, f"{folder}/metadata")])
    if kind or (DELTA_LOG in names and segments):
        remedy = "Export it as Parquet, or read it by a query" if kind else "End the path at the table's own folder"
        raise TransientError(
            f"source '{source}': its path leads into a table in {kind or 'Delta'} format, whose files hold old and "
            f"deleted rows too. {remedy}."
        )
    if DELTA_LOG in names:
        return {folder: fs.info(folder) | {DELTA_LOG: _listing(fs, f"{folder}/{DELTA_LOG}")}}
    is_open = not segments or "**" in segments[0]
    wanted = re.compile(".*" if is_open else as_regex(segments[0]))
    files: dict[str, dict[str, Any]] = {}
    for entry in entries:
        name = entry["name"].rstrip("/")
        if name == folder or not wanted.fullmatch(name.rpartition("/")[2]):
            continue
        if entry.get("islink"):
            entry = fs.info(os.path.realpath(name)) if os.path.exists(name) else {"type": "broken link"}
        if entry["type"] == "directory":
            files |= _walk(fs, name, segments if is_open else segments[1:], source)
        elif entry["type"] == "file":
            files[name] = entry
    return files


def _listing(fs: fsspec.AbstractFileSystem, folder: str) -> list[dict[str, Any]]:
    try:
        return fs.ls(folder or "/", detail=True)
    except (FileNotFoundError, NotADirectoryError):
        return []


def unsupported_kind(names: Collection[str], metadata_names: Callable[[], Collection[str]]) -> str | None:
    """Folders that are tables with a log. Their files hold old and deleted rows too, so they are never read as files.

    Of a folder with these names in it. `metadata_names` lists its folder `metadata`.
    """
    if ".hoodie" in names:
        return "Hudi"
    is_iceberg = "metadata" in names and any(".metadata.json" in name for name in metadata_names())
    return "Iceberg" if is_iceberg else None


def delta_version() -> str:
    """What the bytes of `delta_opener` depend on, beside the table."""
    try:
        return f"{metadata.version('deltalake')} {pa.__version__}"
    except metadata.PackageNotFoundError:
        raise TransientError(
            "a source's folder is a Delta table. Install merge-pipeline with the extra `delta`."
        ) from None


def delta_opener(location: str, name: str) -> Callable[[], IO[bytes]]:
    """Opens the table's current rows as one Parquet file."""
    return lambda: io.BytesIO(_current_rows(location, name))


def _current_rows(location: str, name: str) -> bytes:
    import deltalake

    try:
        table = pa.table(deltalake.DeltaTable(location).scan())
    except (deltalake.exceptions.DeltaError, pa.ArrowException) as error:
        raise TransientError(f"{name}: the Delta table cannot be read: {error}") from None
    # A scan has no order of its own, and the same table must give the same bytes.
    table = without_views(table)
    order = [(one.name, "ascending") for one in table.schema if not pa.types.is_nested(one.type)]
    pq.write_table((table.sort_by(order) if order else table).combine_chunks(), content := io.BytesIO())
    return content.getvalue()

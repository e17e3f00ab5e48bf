"""Finding a source's files, and the date of each."""

import datetime as dt
import functools
import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from merge_pipeline.errors import MergeError, TransientError
from merge_pipeline.records import fingerprint
from merge_pipeline.sources.lakes import DELTA_LOG, delta_opener, delta_version, unsupported_kind
from merge_pipeline.spec import Source
from merge_pipeline.spec.environment import REFERENCE, expand
from merge_pipeline.spec.scalars import DATE_IN_PATH

UNDATED = dt.date.min  # stands for the present content of a live source
_DATE_PARTS = {"Y": r"\d{4}", "y": r"\d\d", "m": r"\d\d", "d": r"\d\d", "j": r"\d{3}", "b": r"\w{3}", "B": r"[^\W\d]+"}
_SECRET_STARTS, _SECRET_ENDS = "\x02", "\x03"
_WILDCARDS = {_SECRET_STARTS: "(", _SECRET_ENDS: ")", "**/": "(?:.*/)?", "**": ".*", "*": "[^/]*?", "?": "[^/]"}
_UNFINISHED = (".tmp", ".part", ".partial", ".filepart", ".crdownload", "._COPYING_")
_WEB = ("http://", "https://")
_OBJECT_STORES = {"s3", "gs", "abfs"}
_SIGNS_OF_CHANGE = ("size", "mtime", "created", "ETag", "etag", "LastModified", "last_modified", "generation")


@dataclass(frozen=True)
class InputFile:
    name: str
    stamp: str  # changes whenever the file does, and sometimes when it does not
    open: Callable[[], IO[bytes]]
    size: int
    in_folder: bool = False  # one of a dataset's parts, which come and go together
    access: tuple[int, int] | None = None  # on a disk, its mode and its group


def path_on(source: Source, day: dt.date) -> str:
    if not source.path:
        return f"the asset {source.asset}" if source.asset else f"the query of {source.name}"
    return DATE_IN_PATH.sub(lambda found: day.strftime(found[1] or "%Y-%m-%d"), source.path)


def find_files(base: Path, source: Source) -> dict[dt.date, list[InputFile]]:
    """By date, in order of name. A live source's are under UNDATED."""
    path = _pattern(source.path)
    # Only what follows the last plain folder is a pattern, so a folder called "data [old]" is safe.
    cut = re.split(r"[*?]|(?<!\$)\{", path.rstrip("/"), maxsplit=1)[0].rfind("/") + 1
    written_folder, pattern = path[:cut], expand(path[cut:]).rstrip("/")
    folder = expand(written_folder)
    fs, root = file_system(folder if "://" in folder else os.path.normpath(base / os.path.expanduser(folder)))
    root = root.rstrip("/")
    marked = REFERENCE.sub(lambda found: f"{_SECRET_STARTS}{expand(found[0])}{_SECRET_ENDS}", path[cut:].rstrip("/"))
    regex = re.compile(_as_regex(marked) + "(?P<inside>/.*)?")

    files = _walk(fs, root, pattern.split("/"), source.name)
    if not files and "://" in folder:
        _require_bucket(fs, root, written_folder)
    found: dict[dt.date, list[InputFile]] = defaultdict(list)
    for file, info in sorted(files.items()):
        relative = file.removeprefix(root).lstrip("/")
        match = regex.fullmatch(relative)
        if match and (day := _date_of(match)) and not _is_clutter(relative, pattern, match["inside"]):
            name = written_folder + _as_written(match, path[cut:])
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


def stamp_in(info: dict[str, Any]) -> str:
    return fingerprint([info.get(sign) for sign in _SIGNS_OF_CHANGE])


def file_system(location: str) -> tuple[fsspec.AbstractFileSystem, str]:
    try:
        return fsspec.url_to_fs(location, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise MergeError(f"{location.partition(':')[0]}:// cannot be opened: {error}") from None


def inside_folder(source: Source, name: str) -> str:
    """For one of a dataset's parts, its path below the folder that the source names."""
    match = re.fullmatch(_as_regex(_pattern(source.path).rstrip("/")) + "(?P<inside>/.*)?", name)
    return match["inside"] or "" if match else ""


def is_input(base: Path, path: str, file: Path) -> bool:
    """Whether a local file, which need not exist yet, would be read as one of those at a source's path."""
    pattern = os.path.normpath(base / _pattern(path))
    return bool(re.fullmatch(_as_regex(pattern) + "(/.*)?", os.path.abspath(file)))


def could_match(source: Source, name: str) -> bool:
    """Whether the source's path, which may have been edited since, still covers a file of this name."""
    return bool(re.fullmatch(_as_regex(_pattern(source.path).rstrip("/")) + "(/.*)?", name))


def _pattern(path: str | None) -> str:
    """The path with each part of a date as {Y}, {m} and so on."""
    return DATE_IN_PATH.sub(lambda found: re.sub("%(.)", r"{\1}", found[1] or "%Y-%m-%d"), path or "")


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
    wanted = re.compile(".*" if is_open else _as_regex(segments[0]))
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


def _as_regex(pattern: str) -> str:
    regex = ""
    for token in re.findall(r"\$\{\w+\}|\{.\}|\*\*/?|\[[^]/]+\]|.", pattern):
        if token.startswith("{") and len(token) == 3:
            code = token[1]
            regex += f"(?P={code})" if f"(?P<{code}>" in regex else f"(?P<{code}>{_DATE_PARTS[code]})"
        elif len(token) > 2 and token.startswith("["):
            regex += f"(?:{re.escape(token)}|{token.replace('[!', '[^')})"
        else:
            regex += _WILDCARDS.get(token, re.escape(token))
    return regex


def _as_written(match: re.Match[str], pattern: str) -> str:
    """The matched name with `${NAME}` in place of each value from the environment, which may be a secret."""
    groups = sorted(set(range(1, match.re.groups + 1)) - set(match.re.groupindex.values()))
    name = match[0]
    for group, reference in reversed(list(zip(groups, REFERENCE.finditer(pattern), strict=True))):
        name = name[: match.start(group)] + reference[0] + name[match.end(group) :]
    return name


def _date_of(match: re.Match[str]) -> dt.date | None:
    parts = {code: text for code, text in match.groupdict().items() if code in _DATE_PARTS}
    try:
        return (
            dt.datetime.strptime(" ".join(parts.values()), " ".join(f"%{c}" for c in parts)).date()
            if parts
            else UNDATED
        )
    except ValueError:
        return None


def _is_clutter(relative: str, pattern: str, inside_folder: str | None) -> bool:
    """What a wildcard or a folder takes in, and is no data.

    That is a hidden file, Excel's lock file, an unfinished upload, and a dataset's own bookkeeping, such as _SUCCESS
    or _temporary/. A name that the path spells out is none of these.
    """
    *folders, file = relative.split("/")
    takes_any_file = bool(inside_folder) or pattern.rpartition("/")[2] in ("*", "**")
    signs = tuple(
        sign for sign in (".", "_", "~$") if not any(segment.startswith(sign) for segment in pattern.split("/"))
    )
    is_hidden = any(folder.startswith(signs) for folder in folders) or (file.startswith(signs) and file[0] != "_")
    is_bookkeeping = takes_any_file and (file.startswith(("_", ".")) or bool(re.search("/[._]", inside_folder or "")))
    is_unfinished = (bool(inside_folder) or pattern.endswith("*")) and file.endswith(_UNFINISHED)
    return is_hidden or is_bookkeeping or is_unfinished

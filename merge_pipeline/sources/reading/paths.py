"""A source's path as a pattern: which names it covers, and the date in each."""

import datetime as dt
import os
import re
from pathlib import Path

from merge_pipeline.spec import Source
from merge_pipeline.spec.environment import REFERENCE, expand
from merge_pipeline.spec.scalars import DATE_IN_PATH

UNDATED = dt.date.min  # stands for the present content of a live source
_DATE_PARTS = {"Y": r"\d{4}", "y": r"\d\d", "m": r"\d\d", "d": r"\d\d", "j": r"\d{3}", "b": r"\w{3}", "B": r"[^\W\d]+"}
_SECRET_STARTS = "\x02"
_SECRET_ENDS = "\x03"
_WILDCARDS = {_SECRET_STARTS: "(", _SECRET_ENDS: ")", "**/": "(?:.*/)?", "**": ".*", "*": "[^/]*?", "?": "[^/]"}
_UNFINISHED = (".tmp", ".part", ".partial", ".filepart", ".crdownload", "._COPYING_")


def path_on(source: Source, day: dt.date) -> str:
    if source.golden:
        return f"the golden table of {source.golden}"
    if not source.path:
        return f"the asset {source.asset}" if source.asset else f"the query of {source.name}"
    return DATE_IN_PATH.sub(lambda found: day.strftime(found[1] or "%Y-%m-%d"), str(source.on(day).path))


def inside_folder(source: Source, name: str) -> str:
    """For one of a dataset's parts, its path below the folder that the source names."""
    match = re.fullmatch(as_regex(pattern_of(source.path).rstrip("/")) + "(?P<inside>/.*)?", name)
    return match["inside"] or "" if match else ""


def is_input(base: Path, path: str, file: Path) -> bool:
    """Whether a local file, which need not exist yet, would be read as one of those at a source's path."""
    pattern = Path(os.path.normpath(base / pattern_of(path))).as_posix()
    return bool(re.fullmatch(as_regex(pattern) + "(/.*)?", Path(os.path.abspath(file)).as_posix()))


def could_match(source: Source, name: str) -> bool:
    """Whether the source's path, which may have been edited since, still covers a file of this name."""
    return bool(re.fullmatch(as_regex(pattern_of(source.path).rstrip("/")) + "(/.*)?", name))


def pattern_of(path: str | None) -> str:
    """The path with each part of a date as {Y}, {m} and so on, and with slashes where Windows has backslashes."""
    with_slashes = (path or "").replace(os.sep, "/")
    return DATE_IN_PATH.sub(lambda found: re.sub("%(.)", r"{\1}", found[1] or "%Y-%m-%d"), with_slashes)


def as_regex(pattern: str) -> str:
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


def regex_of_files(pattern: str) -> re.Pattern[str]:
    """For the files at a pattern, or in folders at it. Each `${NAME}` is expanded, and is a group for `as_written`."""
    marked = REFERENCE.sub(lambda found: f"{_SECRET_STARTS}{expand(found[0])}{_SECRET_ENDS}", pattern.rstrip("/"))
    return re.compile(as_regex(marked) + "(?P<inside>/.*)?")


def as_written(match: re.Match[str], pattern: str) -> str:
    """The matched name with `${NAME}` in place of each value from the environment, which may be a secret."""
    groups = sorted(set(range(1, match.re.groups + 1)) - set(match.re.groupindex.values()))
    name = match[0]
    for group, reference in reversed(list(zip(groups, REFERENCE.finditer(pattern), strict=True))):
        name = name[: match.start(group)] + reference[0] + name[match.end(group) :]
    return name


def date_of(match: re.Match[str]) -> dt.date | None:
    parts = {code: text for code, text in match.groupdict().items() if code in _DATE_PARTS}
    try:
        return (
            dt.datetime.strptime(" ".join(parts.values()), " ".join(f"%{c}" for c in parts)).date()
            if parts
            else UNDATED
        )
    except ValueError:
        return None


def is_clutter(relative: str, pattern: str, inside_folder: str | None) -> bool:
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


def relative_path(path: Path, start: Path | str) -> str:
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:  # On Windows, none leads from one drive to another.
        return path.absolute().as_posix()

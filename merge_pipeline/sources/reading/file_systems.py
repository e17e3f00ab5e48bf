"""Disks and object stores, through fsspec."""

from typing import Any

import fsspec

from merge_pipeline.errors import MergeError
from merge_pipeline.records import fingerprint

_SIGNS_OF_CHANGE = ("size", "mtime", "created", "ETag", "etag", "LastModified", "last_modified", "generation")


def file_system(location: str) -> tuple[fsspec.AbstractFileSystem, str]:
    try:
        return fsspec.url_to_fs(location, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise MergeError(f"{location.partition(':')[0]}:// cannot be opened: {error}") from None


def stamp_in(info: dict[str, Any]) -> str:
    return fingerprint([info.get(sign) for sign in _SIGNS_OF_CHANGE])

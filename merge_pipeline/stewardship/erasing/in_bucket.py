"""The old versions that a bucket with versioning keeps of every file that was replaced or deleted."""

from collections.abc import Iterator
from typing import Any

from merge_pipeline.store.folder import Folder

_DELETED_AT_ONCE = 1000


def is_on_s3(folder: Folder) -> bool:
    return "s3" in folder.fs.protocol


def delete_old_versions(folder: Folder) -> list[str] | None:
    """Of the spec's folder alone. Gives what is left, or None if we may not even look."""
    bucket, _, prefix = folder.root.partition("/")
    try:
        old = list(_old_versions(folder, bucket, prefix))
    except OSError:
        return None
    for start in range(0, len(old), _DELETED_AT_ONCE):
        try:
            folder.fs.call_s3(
                "delete_objects", Bucket=bucket, Delete={"Objects": old[start : start + _DELETED_AT_ONCE]}
            )
        except OSError:
            break
    if not (left := list(_old_versions(folder, bucket, prefix)) if old else []):
        return []
    return [
        f"in {len(left):,} old versions of files under {folder.location}/, which could not be deleted. "
        "Allow s3:DeleteObjectVersion, or delete them yourself"
    ]


def _old_versions(folder: Folder, bucket: str, prefix: str) -> Iterator[dict[str, str]]:
    after: dict[str, Any] = {}
    while True:
        page = folder.fs.call_s3("list_object_versions", Bucket=bucket, Prefix=f"{prefix}/", **after)
        versions = page.get("Versions", [])
        yield from ({"Key": one["Key"], "VersionId": one["VersionId"]} for one in versions if not one["IsLatest"])
        if not page.get("IsTruncated"):
            return
        after = {"KeyMarker": page["NextKeyMarker"], "VersionIdMarker": page["NextVersionIdMarker"]}

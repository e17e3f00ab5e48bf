"""A file that never changes is named by its checksum, a hash and a size, so its name says whether it is whole."""

import hashlib
import re
from typing import IO

_CHECKSUM = re.compile(r"(?:^|/)([0-9a-f]{32}-(\d+))\.[^/]*$")


def checksum_of(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    size = 0
    while block := file.read(8 << 20):
        digest.update(block)
        size += len(block)
    return f"{digest.hexdigest()[:32]}-{size}"


def checksum_in(name: str) -> str | None:
    found = _CHECKSUM.search(name)
    return found[1] if found else None


def size_in(name: str) -> int | None:
    """The size that a file's name promises."""
    found = _CHECKSUM.search(name)
    return int(found[2]) if found else None

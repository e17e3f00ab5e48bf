"""A file that never changes is named by its *seal*, a hash and a size, so its name says whether it is whole."""

import hashlib
import re
from typing import IO

_SEAL = re.compile(r"(?:^|/)([0-9a-f]{32}-(\d+))\.[^/]*$")


def seal_of(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    size = 0
    while block := file.read(8 << 20):
        digest.update(block)
        size += len(block)
    return f"{digest.hexdigest()[:32]}-{size}"


def seal_in(name: str) -> str | None:
    sealed = _SEAL.search(name)
    return sealed[1] if sealed else None


def size_in(name: str) -> int | None:
    """The size that a sealed file's name promises."""
    sealed = _SEAL.search(name)
    return int(sealed[2]) if sealed else None

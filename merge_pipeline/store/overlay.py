"""A view of a store that can be written to without changing it."""

import uuid
from typing import IO

from merge_pipeline.store.folder import SCRATCH, Folder


class Overlay(Folder):
    """Writes go to a scratch folder. Reads fall through to the store."""

    def __init__(self, base: Folder) -> None:
        self.base = base
        self._scratch = f"{SCRATCH}/{uuid.uuid4().hex}"
        super().__init__(f"{base.location}/{self._scratch}")

    def exists(self, name: str) -> bool:
        return super().exists(name) or self.base.exists(name)

    def names(self, folder: str) -> list[str]:
        return sorted({*super().names(folder), *self.base.names(folder)})

    def _open(self, name: str) -> IO[bytes]:
        return super()._open(name) if super().exists(name) else self.base._open(name)

    def read_bytes(self, name: str) -> bytes:
        return super().read_bytes(name) if super().exists(name) else self.base.read_bytes(name)

    def restrict_to_readers_of(self, mode: int, group: int) -> None:
        super().restrict_to_readers_of(0, group)

    def discard(self) -> None:
        self.base.delete_folder(self._scratch)

"""A folder on a disk or in an object store, where a file appears whole or not at all. Nothing here takes a lock."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, TypeVar

import pyarrow as pa
import pydantic
from fsspec.implementations.local import LocalFileSystem

from merge_pipeline.errors import MergeError
from merge_pipeline.records import Record
from merge_pipeline.sources.feed import file_system

R = TypeVar("R", bound=Record)
SCRATCH = "tmp"


class Folder:
    def __init__(self, location: str) -> None:
        self.location = location
        self.fs, self.root = file_system(location)
        self.is_local = isinstance(self.fs, LocalFileSystem)

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    def shown(self, name: str) -> str:
        return self.path(name) if self.is_local else self.fs.unstrip_protocol(self.path(name))

    def exists(self, name: str) -> bool:
        return bool(self.fs.exists(self.path(name)))

    def names(self, folder: str) -> list[str]:
        try:
            return sorted(path.rpartition("/")[2] for path in self.fs.ls(self.path(folder), detail=False))
        except FileNotFoundError:
            return []

    def everything(self) -> dict[str, dict[str, Any]]:
        return {path.removeprefix(f"{self.root}/"): info for path, info in self.fs.find(self.root, detail=True).items()}

    def open(self, name: str) -> IO[bytes]:
        return pa.OSFile(self.path(name)) if self.is_local else self.fs.open(self.path(name), "rb", cache_type="none")

    def read_bytes(self, name: str) -> bytes:
        return self.fs.cat_file(self.path(name))

    def read(self, name: str, kind: type[R]) -> R | None:
        try:
            return kind.model_validate_json(self.read_bytes(name))
        except FileNotFoundError:
            return None
        except pydantic.ValidationError as error:
            raise MergeError(f"{self.shown(name)} is damaged. Restore it from a backup, or delete it.") from error

    def write(self, name: str, record: Record) -> None:
        with self.create(name) as file:
            file.write(record.model_dump_json(indent=1).encode())

    @contextlib.contextmanager
    def create(self, name: str) -> Iterator[IO[bytes]]:
        if self.is_local:
            with self._renamed_to(name) as scratch, open(scratch, "wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            return
        upload = self.fs.open(self.path(name), "wb", autocommit=False)
        try:
            yield upload
            upload.close()
        except BaseException:
            upload.discard()
            upload.closed = True
            raise
        upload.commit()

    def copy(self, name: str, new_name: str) -> None:
        if not self.is_local:
            self.fs.cp_file(self.path(name), self.path(new_name))
            return
        with self._renamed_to(new_name) as scratch:
            try:
                os.link(self.path(name), scratch)
            except OSError:  # not every file system has hard links
                shutil.copyfile(self.path(name), scratch)

    def delete(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self.fs.rm_file(self.path(name))
        if self.is_local and name.startswith(("golden/", "publications/")):
            with contextlib.suppress(OSError):
                os.rmdir(os.path.dirname(self.path(name)))

    def delete_folder(self, name: str) -> None:
        with contextlib.suppress(OSError):  # what stays is a leftover for `prune`
            self.fs.rm(self.path(name), recursive=True)

    @contextlib.contextmanager
    def _renamed_to(self, name: str) -> Iterator[Path]:
        scratch, target = Path(self.root, SCRATCH, uuid.uuid4().hex), Path(self.path(name))
        scratch.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            target.parent.mkdir(parents=True, exist_ok=True)
            os.replace(scratch, target)
        finally:
            scratch.unlink(missing_ok=True)

"""A folder on a disk or in an object store, where a file appears whole or not at all.

A file that never changes is named by its checksum, a hash and a size, so its name says whether it is whole.
"""

import contextlib
import hashlib
import os
import re
import stat
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, TypeVar

import filelock
import pyarrow as pa
import pydantic
from fsspec.implementations.local import LocalFileSystem

from merge_pipeline.columns.arrays import both
from merge_pipeline.errors import DamageError
from merge_pipeline.records import Record, paths
from merge_pipeline.sources.reading.file_systems import file_system

_CHECKSUM = re.compile(r"(?:^|/)([0-9a-f]{32}-(\d+))\.[^/]*$")
R = TypeVar("R", bound=Record)
T = TypeVar("T")
SMALL_BYTES = 1 << 18
Info = dict[str, Any]  # as fsspec gives it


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


class Folder:
    def __init__(self, location: str) -> None:
        self.location = location
        self.fs, self.root = file_system(location)
        self.is_local = isinstance(self.fs, LocalFileSystem)
        self.guard: Callable[[Folder], None] | None = None  # raises, if nothing more may be written. See fence.py
        self._sound: set[str] = set()
        self._small: dict[str, bytes] = {}  # small files that were checked, to spare an object store the requests

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_small": {}}

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    def shown(self, name: str) -> str:
        return self.path(name) if self.is_local else self.fs.unstrip_protocol(self.path(name))

    def exists(self, name: str) -> bool:
        return bool(self.fs.exists(self.path(name)))

    def names(self, folder: str) -> list[str]:
        try:
            listed = os.listdir(self.path(folder)) if self.is_local else self.fs.ls(self.path(folder), detail=False)
        except FileNotFoundError:
            return []
        # Some tools mark a folder in an object store with an empty object of its own name.
        return sorted(name for path in listed if path != self.path(folder) and (name := path.rpartition("/")[2]))

    def everything(self, folder: str = "") -> dict[str, Info]:
        found = self.fs.find(self.path(folder).rstrip("/"), detail=True)
        return {path.removeprefix(f"{self.root}/"): info for path, info in found.items() if not path.endswith("/")}

    def is_sound(self, name: str) -> bool:
        """Whether the file is there and, if its name has a checksum, still has that content."""
        if name not in self._sound and self._has_its_checksum(name):
            self._sound.add(name)
        return name in self._sound

    def _has_its_checksum(self, name: str) -> bool:
        checksum = checksum_in(name)
        with contextlib.suppress(FileNotFoundError):
            content = self.read_bytes(name) if checksum and (size_in(name) or 0) <= SMALL_BYTES else None
            with self._open(name) if content is None else pa.BufferReader(content) as file:
                if not checksum or checksum_of(file) == checksum:
                    self._small.update({name: content} if content and not self.is_local else {})
                    return True
        return False

    def vouch_for(self, names: Iterable[str]) -> None:
        """For files that another process has just written or checked for this run, which need not be hashed again."""
        self._sound.update(names)

    def open(self, name: str) -> IO[bytes]:
        if not self.is_sound(name):
            what = "damaged" if self.exists(name) else "missing"
            raise DamageError(f"{self.shown(name)} is {what}. `status` shows which days need it: run them again.")
        return pa.BufferReader(self._small[name]) if name in self._small else self._open(name)

    def _open(self, name: str) -> IO[bytes]:
        if not self.is_local:
            return self.fs.open(self.path(name), "rb", cache_type="none")
        # Scratch tables are not compressed, so they can be used where they lie.
        return pa.memory_map(self.path(name)) if paths.is_in(name, paths.SCRATCH) else pa.OSFile(self.path(name))

    def read_bytes(self, name: str) -> bytes:
        return self.fs.cat_file(self.path(name))

    def read(self, name: str, kind: type[R]) -> R | None:
        try:
            return kind.model_validate_json(self.read_bytes(name))
        except FileNotFoundError:
            return None
        except pydantic.ValidationError as error:
            raise self.damaged_record(name) from error

    def damaged_record(self, name: str) -> DamageError:
        otherwise = {
            paths.MANIFESTS: ", or delete it and run its day again",
            paths.SNAPSHOTS: ". If that day's input files are still there, you can delete it instead",
        }
        remedy = f"Restore it from a backup{otherwise.get(name.partition('/')[0], '')}."
        return DamageError(f"{self.shown(name)} is damaged. {remedy}")

    def read_cached(self, name: str, kind: type[R]) -> R | None:
        """For a record that can be made again, so that a damaged one is as good as none."""
        with contextlib.suppress(DamageError):
            return self.read(name, kind)
        return None

    def write(self, name: str, record: Record) -> None:
        with self.create(name) as file:
            file.write(record.model_dump_json().encode())

    @contextlib.contextmanager
    def create(self, name: str) -> Iterator[IO[bytes]]:
        """The file takes its name when the block ends."""
        with self._scratch_file() as file:
            yield file
            self._move_in(file, name)

    def create_once(self, name: str, content: bytes | pa.Buffer) -> bool:
        """Of several processes that write this name, only the first does. Whether that is this one."""
        with self._scratch_file() as file, contextlib.suppress(FileExistsError):
            file.write(content)
            with self.lock("create"):
                if not self.exists(name):
                    self._move_in(file, name, mode="create")
                    return True
        return False

    def put(self, folder: str, suffix: str, write: Callable[[IO[bytes]], object]) -> str:
        """Write a file, named by its checksum. The same content is stored once, and writing it again mends it."""
        with self._scratch_file() as file:
            write(file)
            return self._keep(file, f"{folder}/{self.finish(file)}{suffix}")

    def put_during(
        self, work: Callable[[], T], folder: str, suffix: str, write: Callable[[IO[bytes]], object]
    ) -> tuple[T, str]:
        """As `put`, while other work is done. If that fails, the file is not kept."""
        with self._scratch_file() as file:

            def write_and_finish() -> str:
                write(file)
                return self.finish(file)

            result, checksum = both(work, write_and_finish)
            return result, self._keep(file, f"{folder}/{checksum}{suffix}")

    def _keep(self, file: IO[bytes], name: str) -> str:
        self._move_in(file, name)
        self._sound.add(name)
        return name

    def finish(self, file: IO[bytes]) -> str:
        """The checksum of a file that has been written. A large one is hashed while the disk takes it."""
        is_large = file.tell() > SMALL_BYTES
        file.seek(0)
        if self.is_local and is_large:
            return both(lambda: checksum_of(file), lambda: os.fsync(file.fileno()))[0]
        return checksum_of(file)

    def delete(self, name: str) -> None:
        self._sound.discard(name)
        with contextlib.suppress(FileNotFoundError):
            self.fs.rm_file(self.path(name))
        if self.is_local and name.count("/") == 2 and paths.is_in(name, paths.GOLDEN, paths.NOTES, paths.PUBLICATIONS):
            with contextlib.suppress(OSError):
                os.rmdir(os.path.dirname(self.path(name)))

    def delete_folder(self, name: str) -> None:
        with contextlib.suppress(OSError):  # what stays is a leftover for `prune`
            self.fs.rm(self.path(name), recursive=True)

    def lock(self, name: str) -> contextlib.AbstractContextManager[object]:
        """An object store has no locks."""
        if not self.is_local:
            return contextlib.nullcontext()
        return filelock.FileLock(self.path(f"{name}.lock"), mode=self.file_mode & 0o644)

    @property
    def file_mode(self) -> int:
        """A file is no more readable than the folder, whose permissions are those of the most private input."""
        with contextlib.suppress(FileNotFoundError):
            return (stat.S_IMODE(os.stat(self.root).st_mode) & 0o666 | 0o600) if self.is_local else 0o666
        return 0o666

    def restrict_to_readers_of(self, mode: int, group: int) -> None:
        """Shut out whoever could not read a file of this mode and group."""
        if self.is_local:
            os.makedirs(self.root, exist_ok=True)
            own = os.stat(self.root)
            others_may = bool(mode & stat.S_IROTH)
            group_may = others_may or (bool(mode & stat.S_IRGRP) and group == own.st_gid)
            closed = (0 if others_may else stat.S_IRWXO) | (0 if group_may else stat.S_IRWXG)
            if own.st_mode & closed:
                os.chmod(self.root, stat.S_IMODE(own.st_mode) & ~closed)

    @contextlib.contextmanager
    def _scratch_file(self) -> Iterator[IO[bytes]]:
        folder = Path(self.root, paths.SCRATCH) if self.is_local else Path(tempfile.gettempdir())
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / uuid.uuid4().hex
        mode = self.file_mode if self.is_local else 0o600
        try:
            with open(path, "x+b", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
        finally:
            path.unlink(missing_ok=True)

    def _move_in(self, file: IO[bytes], name: str, mode: str = "overwrite") -> None:
        file.flush()
        if self.is_local and not paths.is_in(name, paths.SCRATCH):  # which need not outlast a power cut
            os.fsync(file.fileno())
        file.close()  # Windows renames no file that is open
        if self.guard:
            self.guard(self)
        if self.is_local:
            os.makedirs(os.path.dirname(self.path(name)), exist_ok=True)
            os.replace(file.name, self.path(name))
        else:
            self.fs.put_file(file.name, self.path(name), mode=mode)


class Overlay(Folder):
    """Writes go to a scratch folder. Reads fall through to the store.

    That folder is in the store, where Dask's workers and `erase` can reach it, unless the user may only read there.
    """

    def __init__(self, base: Folder) -> None:
        self.base = base
        name = paths.scratch(uuid.uuid4().hex)
        try:
            base.write(f"{name}/writable.json", Record())
            super().__init__(f"{base.location}/{name}")
        except OSError:
            super().__init__(tempfile.mkdtemp())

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
        self.delete_folder("")

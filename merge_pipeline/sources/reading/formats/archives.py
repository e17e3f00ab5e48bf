"""Compressed files, and how large any file may be. Each limit is tested before the memory that it guards is taken."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath

from merge_pipeline.errors import MergeError

MAX_BYTES = 8 << 30
MAX_RATIO = 500
MAX_COLUMNS = 20_000
MAX_ROW_BYTES = 16 << 20
MAX_CELLS = 100_000_000
BYTES_THAT_ALWAYS_FIT = 64 << 20
_CELLS_THAT_ALWAYS_FIT = 5_000_000
_MOST_CELLS_FOR_A_VALUE = 50


def refuse_oversized(name: str, size: int, packed_size: int) -> None:
    if size > MAX_BYTES:
        raise MergeError(f"{name}: is over the limit of {MAX_BYTES >> 30} GB. Split it, and use * in the path.")
    if size > max(packed_size * MAX_RATIO, BYTES_THAT_ALWAYS_FIT):
        raise MergeError(f"{name}: unpacks to over {MAX_RATIO} times its size. If it is sound, unpack it first.")


def refuse_too_wide(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise MergeError(f"{name}: has over {MAX_COLUMNS:,} columns or different keys, which is the limit.")


def is_too_sparse(cells: int, values: int) -> bool:
    """An empty cell takes memory too, so a few values that lie far apart can take gigabytes."""
    return cells > max(_CELLS_THAT_ALWAYS_FIT, values * _MOST_CELLS_FOR_A_VALUE)


def unpack(name: str, content: bytes) -> Iterator[tuple[str, str, bytes]]:
    """Each file inside: its name, the extension that tells its format, and its content."""
    path = PurePosixPath(name.lower())
    try:
        if path.suffix == ".gz":
            yield name, path.with_suffix("").suffix, _gunzip(name, content)
        elif path.suffix == ".zip" and content:
            yield from _unzip(name, content)
        elif path.suffix in (".bz2", ".xz", ".zst", ".7z", ".rar", ".tar", ".tgz"):
            raise MergeError(f"{name}: only .gz and .zip can be unpacked. Unpack it first.")
        else:
            yield name, path.suffix, content
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:
        raise MergeError(f"{name}: cannot be unpacked. It may be cut short, damaged or locked: {error}") from None


def _gunzip(name: str, content: bytes) -> bytes:
    packed = io.BytesIO(content)
    unpacked = io.BytesIO()
    with gzip.open(packed) as stream:
        while block := stream.read(16 << 20):
            unpacked.write(block)
            refuse_oversized(name, unpacked.tell(), packed.tell())
    return unpacked.getvalue()


def _unzip(name: str, content: bytes) -> Iterator[tuple[str, str, bytes]]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        refuse_oversized(name, sum(entry.file_size for entry in archive.infolist()), len(content))
        files = [(PurePosixPath(entry.filename), entry) for entry in archive.infolist() if not entry.is_dir()]
        files = [one for one in files if not one[0].name.startswith((".", "~$")) and one[0].stem.lower() != "readme"]
        if not files:
            raise MergeError(f"{name}: holds no file.")
        if len(dict(files)) < len(files):
            raise MergeError(f"{name}: holds two files of the same name. Pack it again.")
        for file, entry in sorted(files, key=lambda one: one[0]):
            yield f"{name}/{file}" if len(files) > 1 else name, file.suffix.lower(), archive.read(entry)

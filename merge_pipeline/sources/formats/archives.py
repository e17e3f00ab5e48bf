"""Compressed files."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath

from merge_pipeline.errors import MergeError

MAX_BYTES = 8 << 30
MAX_RATIO = 500
_ALWAYS_FITS = 64 << 20


def refuse_oversized(name: str, size: int, packed_size: int) -> None:
    if size > MAX_BYTES:
        raise MergeError(f"{name}: is over the limit of {MAX_BYTES >> 30} GB. Split it, and use * in the path.")
    if size > max(packed_size * MAX_RATIO, _ALWAYS_FITS):
        raise MergeError(f"{name}: unpacks to over {MAX_RATIO} times its size. If it is sound, unpack it first.")


def unpack(name: str, content: bytes) -> Iterator[tuple[str, str, bytes]]:
    """Each file inside: its name, the extension that tells its format, and its content."""
    path = PurePosixPath(name.lower())
    try:
        if path.suffix == ".gz":
            yield name, path.with_suffix("").suffix, _gunzip(name, content)
        elif path.suffix == ".zip" and content:
            yield from _unzip(name, content)
        else:
            yield name, path.suffix, content
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:
        raise MergeError(f"{name}: cannot be unpacked. It may be cut short, damaged or locked: {error}") from None


def _gunzip(name: str, content: bytes) -> bytes:
    unpacked = io.BytesIO()
    with gzip.open(io.BytesIO(content)) as stream:
        while block := stream.read(16 << 20):
            unpacked.write(block)
            refuse_oversized(name, unpacked.tell(), len(content))
    return unpacked.getvalue()


def _unzip(name: str, content: bytes) -> Iterator[tuple[str, str, bytes]]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        refuse_oversized(name, sum(entry.file_size for entry in archive.infolist()), len(content))
        files = [PurePosixPath(entry.filename) for entry in archive.infolist() if not entry.is_dir()]
        files = [file for file in files if not file.name.startswith(".") and file.stem.lower() != "readme"]
        if not files:
            raise MergeError(f"{name}: holds no file.")
        for file in sorted(files):
            yield f"{name}/{file}" if len(files) > 1 else name, file.suffix.lower(), archive.read(str(file))

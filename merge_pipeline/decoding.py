"""Bytes to text."""

import codecs
import contextlib

import pyarrow as pa

from merge_pipeline.errors import MergeError

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_REMEDY = "If the file is sound, set `encoding`; Excel on Western Windows saves cp1252."


def decode(content: bytes, encoding: str | None, name: str, remedy: str = _REMEDY) -> str:
    """As a byte order mark says, or else as `encoding` does, or else as UTF-8."""
    encoding = next((one for mark, one in _BYTE_ORDER_MARKS.items() if content.startswith(mark)), encoding or "utf-8")
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = _last_line(error.object[: error.start].decode(encoding, "replace"))
        raise MergeError(f"{name}:{line}: this is not {encoding.removesuffix('-sig')} text. {remedy}") from None
    if "\0" in text:
        raise MergeError(f"{name}:{_last_line(text.partition(chr(0))[0])}: a NUL is not text. {remedy}")
    return text


def as_utf8(content: bytes, encoding: str | None, name: str) -> bytes:
    """The same as bytes. A file that is so already is not copied, since it may be large."""
    if not encoding and not content.startswith(codecs.BOM_UTF8) and b"\0" not in content:
        ends = pa.array([0, len(content)], pa.int64()).buffers()[1]
        with contextlib.suppress(pa.ArrowInvalid):
            pa.Array.from_buffers(pa.large_string(), 1, [None, ends, pa.py_buffer(content)]).validate(full=True)
            return content
    return decode(content, encoding, name).encode()


def _last_line(text: str) -> int:
    return max(text.count("\n"), text.count("\r")) + 1

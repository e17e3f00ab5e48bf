"""Bytes to text."""

import codecs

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


def _last_line(text: str) -> int:
    return max(text.count("\n"), text.count("\r")) + 1

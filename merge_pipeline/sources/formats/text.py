"""Bytes to text."""

import re

from bs4 import UnicodeDammit

from merge_pipeline.errors import MergeError

_GARBLED = re.compile("[\0\ufffd]|[ÂÃ][\xa0-\xbf]|â€")


def decode(content: bytes, encoding: str | None, name: str) -> str:
    if encoding:
        try:
            text = content.decode(encoding).removeprefix("\ufeff")
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise MergeError(f"{name}:{line}: this is not {encoding} text. Correct the source's `encoding`.") from None
        damage = text.find("\0")
    else:
        decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
        text = decoded.unicode_markup or ""
        garbled = None if str(decoded.original_encoding).startswith("utf") else _GARBLED.search(text)
        damage = garbled.start() if garbled else text.find("\0")
    if damage >= 0:
        line = text.count("\n", 0, damage) + 1
        raise MergeError(f"{name}:{line}: this is not readable text. The file is damaged, or needs `encoding` set.")
    return text

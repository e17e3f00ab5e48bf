"""`${NAME}` in a URL or a path. What it stands for may be a secret, and is kept out of every message."""

import os
import re
from urllib.parse import quote, unquote

from merge_pipeline.errors import MergeError

_PASSWORD = re.compile(r"(?<=://)[^/@:]*:([^/]+)@|(?i:password|pwd|secret|token)=([^&;\s]+)")
REFERENCE = re.compile(r"\$\{(\w+)\}")
_hidden: dict[str, str] = {}


def expand(written: str) -> str:
    return REFERENCE.sub(_value, written)


def expand_url(written: str) -> str:
    """A driver may misparse a URL and quote any piece of it, so every piece that came from outside is hidden."""

    def value(reference: re.Match[str]) -> str:
        text = _value(reference)
        is_a_file = re.fullmatch(r"[\w+]+:///[^?]*", text)  # whose folders' names would be hidden in every message
        pieces = [] if is_a_file else re.split(r"[:/@?&=]", text.partition("://")[2] or text)
        _hidden.update({form: "***" for piece in pieces if len(piece) > 2 for form in (piece, unquote(piece))})
        is_password = written[: reference.start()].endswith(":") and written[reference.end() :].startswith("@")
        return quote(text, safe="") if is_password else text

    return REFERENCE.sub(value, written)


def _value(reference: re.Match[str]) -> str:
    if not os.environ.get(reference[1]):
        raise MergeError(f"the environment variable {reference[1]} is not set.")
    _hidden[os.environ[reference[1]]] = reference[0]
    return os.environ[reference[1]]


def has_password(written: str) -> bool:
    return any("${" not in (found[1] or found[2]) for found in _PASSWORD.finditer(written))


def without_secrets(message: str) -> str:
    for secret in sorted(_hidden, key=len, reverse=True):
        message = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", _hidden[secret], message)
    return message

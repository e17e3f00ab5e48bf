"""`${NAME}` and `${NAME:-default}`. What a variable holds may be a secret, and is kept out of every message.

Defaults are settled when the spec is loaded, so all other code meets only `${NAME}`.
"""

import os
import re
from urllib.parse import quote, unquote

from merge_pipeline.errors import MergeError

_PASSWORD = re.compile(r"(?<=://)[^/@:]*:([^/]+)@|(?i:password|pwd|secret|token)=([^&;\s]+)")
REFERENCE = re.compile(r"\$\{(\w+)\}")
_WITH_DEFAULT = re.compile(r"\$\{(\w+):-((?:[^{}]|\{[^{}]*\})*)\}")  # which may have a {date}
_hidden: dict[str, str] = {}


def with_defaults(written: str) -> str:
    """`${NAME:-default}` becomes `${NAME}` if that variable is set, and otherwise its default."""
    return _WITH_DEFAULT.sub(lambda found: f"${{{found[1]}}}" if os.environ.get(found[1]) else found[2], written)


def expand(written: str) -> str:
    return REFERENCE.sub(_value, written)


def is_set(written: str) -> bool:
    return all(map(os.environ.get, REFERENCE.findall(written)))


def as_far_as_set(written: str) -> str:
    """For a spec that may have mistakes. A variable that is not set stays as it is written."""
    return REFERENCE.sub(lambda found: _value(found) if os.environ.get(found[1]) else found[0], with_defaults(written))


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
    """A default is written in the spec too, whether it is used or not."""
    passwords = _PASSWORD.finditer(_WITH_DEFAULT.sub(r"\2", written))
    return any("${" not in (found[1] or found[2]) for found in passwords)


def without_secrets(message: str) -> str:
    for secret in sorted(_hidden, key=len, reverse=True):
        message = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", _hidden[secret], message)
    return message

"""The store's format: every record, every table's own columns, and every path. It imports no shape from elsewhere.

A change here that an older store would not survive needs a new FORMAT in days.py, and a migration.
"""

import hashlib
import json
from typing import Any

import pydantic


class Record(pydantic.BaseModel):
    """A small value that is stored as JSON."""

    model_config = pydantic.ConfigDict(frozen=True, defer_build=True, validate_by_name=True, serialize_by_alias=True)


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:24]


def stored_as(name: str, **settings: Any) -> Any:
    """For an attribute that the files know by another name."""
    return pydantic.Field(alias=name, **settings)

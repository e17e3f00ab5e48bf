"""The base of every small value that is stored as JSON, and how values are fingerprinted."""

import hashlib
import json

import pydantic


class Record(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, defer_build=True)


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:24]

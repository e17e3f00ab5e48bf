"""Messages that were stored before a field was made private. One that names the field may quote its values."""

import re
from collections.abc import Collection

from merge_pipeline.records.checks import CheckResult
from merge_pipeline.records.days import Manifest


def withheld(message: str, fields: Collection[str]) -> str:
    named = next((field for field in sorted(fields) if re.search(rf"\b{re.escape(field)}\b", message)), None)
    return f"The message names the private field {named}, and is shown once the day is rebuilt." if named else message


def with_messages_withheld(manifest: Manifest, fields: Collection[str]) -> Manifest:
    def masked(checks: list[CheckResult]) -> dict[str, list[CheckResult]]:
        return {"checks": [check.model_copy(update={"message": withheld(check.message, fields)}) for check in checks]}

    sources = [source.model_copy(update=masked(source.checks)) for source in manifest.clusters.sources]
    clusters = manifest.clusters.model_copy(update={**masked(manifest.clusters.checks), "sources": sources})
    return manifest.model_copy(update={**masked(manifest.checks), "clusters": clusters})

"""Fingerprints of the spec. Settings left at their default do not count, so a new setting changes none."""

import datetime as dt

from merge_pipeline.records import fingerprint
from merge_pipeline.spec import Source, Spec
from merge_pipeline.spec.functions import function_code


def source_settings(spec: Spec, source: Source) -> str:
    """What shapes a source's state, beside its snapshots."""
    return fingerprint(
        source.model_dump(exclude_defaults=True, exclude={"path", "query", "url", "asset", "required"}),
        spec.model_dump(exclude_defaults=True, include={"fields", "timezone"}),
        [tier.fields for tier in spec.merge.tiers],
        sorted(spec.merge.key_fields),
        sorted({field for _, field in spec.field_uses()}),
        spec.start_date if source.static else None,
    )


def spec_version(spec: Spec) -> str:
    """What shapes a publication, beside the snapshots."""
    functions = [rule.argument for _, rule in spec.merge.rules() if rule.name == "python"]
    return fingerprint(
        [(source_settings(spec, source), source.required) for source in spec.sources],
        spec.merge.model_dump(exclude_defaults=True, exclude={"definition", "definition_name"}),
        spec.model_dump(exclude_defaults=True, include={"checks"}),
        [function_code(name, spec.folder) for name in functions],
    )


def overrides_version(spec: Spec, day: dt.date) -> str:
    """Of those that hold on the day, so that an edit outdates only the days that it covers."""
    return fingerprint(
        [one.model_dump(exclude_defaults=True, exclude={"first_day", "last_day"}) for one in spec.overrides_on(day)]
    )

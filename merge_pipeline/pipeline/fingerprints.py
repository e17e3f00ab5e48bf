"""Fingerprints of the spec. Settings left at their default do not count, so a new one changes none."""

import datetime as dt
import hashlib
from typing import Any

from merge_pipeline.fields.base import TYPES
from merge_pipeline.fields.types.text import Text
from merge_pipeline.records import fingerprint
from merge_pipeline.spec import Source, Spec
from merge_pipeline.spec.functions import function_code
from merge_pipeline.spec.references import reference_recipes


def source_settings(spec: Spec, source: Source) -> str:
    """What shapes a source's state, beside its snapshots. No rule does."""
    blocking = [check for check in spec.checks.get(source.name, ()) if check.blocking]
    map_files = dict.fromkeys((field, file) for one in source.periods for field, file in one.map_files.items())
    unrelated = {"name", "before", "path", "query", "url", "asset", "golden", "references", "required", "unique"}
    settings = {"name": source.name} | source.model_dump(exclude_defaults=True, exclude=unrelated)
    settings |= {str(day): earlier.model_dump(exclude_unset=True) for day, earlier in source.before.items()}
    return fingerprint(
        settings,
        [hashlib.sha256(spec.map_file(file)).hexdigest() for _, file in map_files],
        source.is_live,
        _field_settings(spec),
        spec.timezone,
        [(tier.fields, tier.decisive, bool(tier.unless or source.unique)) for tier in spec.merge.tiers],
        sorted(spec.merge.key_fields),
        spec.start_date if source.static else None,
        [check.model_dump(exclude_defaults=True) for check in blocking],
        spec.private_fields if blocking else None,
    )


def other_names(spec: Spec) -> str:
    """Names from elsewhere in the spec. They matter only to a snapshot that is refused, respelled or lacks a column."""
    rule_fields = sorted({field for _, field in spec.merge.field_uses()})
    return fingerprint(rule_fields, [source.name for source in spec.sources], spec.private_fields)


def query_version(source: Source) -> str:
    return fingerprint(source.query, source.url, source.asset)


def _of_parents(spec: Spec) -> list[object]:
    """What it says of other specs. A spec that names none adds nothing to its fingerprints."""
    read = [(source.name, spec.spec_in(source.golden).name) for source in spec.sources if source.golden]
    return [*read, *(one.model_dump() for one in reference_recipes(spec).values())]


def source_version(spec: Spec, source: Source) -> str:
    """What shapes a source's asset, beside its snapshots."""
    checks = [check.model_dump(exclude_defaults=True) for check in spec.checks.get(source.name, ())]
    return fingerprint(
        source_settings(spec, source),
        query_version(source),
        source.required,
        source.unique,
        checks,
        spec.private_fields,
        *([spec.spec_in(source.golden).name] if source.golden else []),
    )


def match_version(spec: Spec) -> str:
    """What shapes the clusters asset, beside the snapshots and the overrides. Of a rule, only its sources do.

    With a hierarchy all the rules do, since they choose the parents that may form a circle.
    """
    rules = {"coalesce", "master_selection", "column_selection", "default_rules", "options"}
    rules = set() if spec.hierarchies else rules
    return fingerprint(
        [source_version(spec, source) for source in spec.sources],
        spec.merge.model_dump(exclude_defaults=True, exclude={*rules, "definition", "definition_name"}),
        [model.model_dump() for model in spec.frozen_models.values()],
        [check.model_dump() for check in spec.checks.get("golden", ()) if check.kind == "match_rate"],
        [] if spec.names_all_sources else [name for _, rule in spec.merge.rules() for name in rule.sources],
        *_of_parents(spec),
    )


def spec_version(spec: Spec) -> str:
    """What shapes a publication, beside the snapshots."""
    functions = [rule.argument for _, rule in spec.merge.rules() if rule.name == "python"]
    return fingerprint(
        [
            (source_settings(spec, source), query_version(source), source.required, source.unique)
            for source in spec.sources
        ],
        spec.merge.model_dump(exclude_defaults=True, exclude={"definition", "definition_name"}),
        [model.model_dump() for model in spec.frozen_models.values()],
        spec.model_dump(exclude_defaults=True, include={"checks", "compute"}),
        spec.private_fields,
        [function_code(name, spec.folder) for name in functions],
        *_of_parents(spec),
    )


def spec_parts(spec: Spec) -> dict[str, str]:
    """By where each stands in the spec. They only explain why `spec_version` differs."""
    merge = spec.merge.model_dump(exclude_defaults=True, exclude={"definition", "definition_name"})
    parts: dict[str, Any] = {f"fields.{name}": _of_field(spec, name, set()) for name in spec.fields}
    for source in spec.sources:
        parts[f"sources.{source.name}"] = source.model_dump(mode="json", exclude_defaults=True, exclude={"path"})
        parts |= {file: hashlib.sha256(spec.map_file(file)).hexdigest() for file in source.map_files.values()}
    parts["sources"] = [source.name for source in spec.sources]
    parts |= {f"merge.{key}": value for key, value in merge.items()}
    parts |= spec.model_dump(exclude_defaults=True, include={"checks", "compute", "timezone"})
    parts["a tier's model"] = [model.model_dump() for model in spec.frozen_models.values()]
    functions = (rule.argument for _, rule in spec.merge.rules() if rule.name == "python")
    parts |= {name: function_code(name, spec.folder) for name in functions}
    return {name: fingerprint(part)[:8] for name, part in parts.items()}


def overrides_version(spec: Spec, day: dt.date) -> str:
    """Of those that hold on the day, so that an edit outdates only the days that it covers."""
    return fingerprint(
        [one.model_dump(exclude_defaults=True, exclude={"first_day", "last_day"}) for one in spec.overrides_on(day)]
    )


def following_version(spec: Spec, day: dt.date) -> str:
    """Of what shapes the decisions that the day hands on. Whether a value has news depends on the whole merge."""
    if not (followed := spec.followed_on(day)):
        return ""
    whole_merge = [spec_version(spec), overrides_version(spec, day)] if any(one.set for one in followed) else []
    return fingerprint([(one.fingerprint, one.followed_from) for one in followed], whole_merge)


def key_spec(spec: Spec) -> dict[str, Any]:
    """A spec of its own, with only what says how values are typed and keys compare."""
    parts = {
        "fields": True,
        "timezone": True,
        "merge": {"match_on"},
        "sources": {"__all__": {"name", "id", "source_column", "constants"}},
    }
    data = spec.model_dump(mode="json", by_alias=True, exclude_defaults=True, include=parts)  # type: ignore[arg-type]
    # Reading a store must run no code that the store names. So a user's type goes by the one that it derives from.
    for name in (name for name, field in spec.fields.items() if field.has_own_type):
        kind = spec.field(name).kind
        ours = next((our for base in type(kind).__mro__ for our in TYPES if TYPES[our] is base), Text.name)
        data["fields"][name] |= {"type": ours, "permanent": spec.field(name).is_permanent}
    return data


def key_version(spec: Spec) -> str:
    """While it stays the same, so does the hash of a first-tier key."""
    fields = [name for tier in spec.merge.tiers[:1] for name in tier.fields]
    without_effect = {"private", "permanent", "sticky"}
    return fingerprint([(name, _of_field(spec, name, without_effect)) for name in fields])


def _field_settings(spec: Spec) -> dict[str, Any]:
    names = dict.fromkeys([*spec.fields, *spec.merge.match_fields])
    settings: dict[str, Any] = {name: _of_field(spec, name, {"private"}) for name in sorted(names)}
    # Of two fields of a name's type the first counts, and the settings above do not show their order.
    return settings | {"_names": spec.name_fields} if spec.name_fields else settings


def _of_field(spec: Spec, name: str, exclude: set[str]) -> dict[str, Any]:
    field = spec.field(name)
    settings = field.model_dump(exclude_defaults=True, exclude=exclude)
    if field.refers_to:
        settings["refers_to"] = True  # Its cells are read alike whatever the file is called.
    if field.type and field.has_own_type:
        settings["code"] = hashlib.sha256(function_code(field.type, spec.folder)).hexdigest()
    return settings

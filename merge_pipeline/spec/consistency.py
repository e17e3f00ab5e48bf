"""Faults that lie between parts of a spec, each of which is valid alone."""

import re
from collections.abc import Collection, Iterable, Iterator

from merge_pipeline.errors import MergeError, Problem, SpecError, suggest
from merge_pipeline.fields.types.contacts import Phone
from merge_pipeline.records.recipe import AGGREGATES
from merge_pipeline.spec.document import Location
from merge_pipeline.spec.functions import find_function
from merge_pipeline.spec.merge import Merge, SimilarTier
from merge_pipeline.spec.models import Spec
from merge_pipeline.spec.overrides import Override
from merge_pipeline.spec.references import reference_faults
from merge_pipeline.spec.rules import Rule
from merge_pipeline.spec.scalars import DATE_IN_PATH
from merge_pipeline.spec.user_types import find_type

Faults = Iterator[tuple[Location, str]]
_ROW_BY_ROW = ("not_null", "unique", "accepted_values", "range", "pattern", "holds")
GOLDEN_ID_FORM = "g[0-9a-f]{16}"
RESERVED_SOURCE_NAMES = ("golden", "clusters", "published")
# They say what a source's rows are, and a row must go on from one snapshot to the next.
_SAME_ON_EVERY_DAY = (
    "query",
    "url",
    "asset",
    "golden",
    "references",
    "id",
    "mode",
    "modified_at",
    "partial",
    "unique",
    "source_column",
    "forget_after",
    "required",
    "static",
)
BUILT_IN_CHECKS = {
    "source": (
        "file_arrived",
        "no_snapshot_left_out",
        "no_rejected_values",
        "types_fit",
        "row_ids_unique",
        "not_cut_off",
        "most_rows_remain",
        "columns_remain",
        "deletions_apply",
        "values_mapped",
    ),
    "golden": ("golden_ids_unique", "first_tier_key_unique", "no_rejected_values", "up_to_date", "some_file_arrived"),
}


def faults(spec: Spec) -> Faults:
    if spec.end_date and spec.end_date < spec.start_date:
        yield ("end_date",), "is before start_date. Swap them, or leave end_date out."
    for number, tier in enumerate(spec.merge.similar_tiers, len(spec.merge.tiers)):
        if spec.engine.is_sharded and not tier.block_on:
            advice = "Name fields on which duplicates agree, as in `block_on: [[postcode], [surname, born]]`."
            yield ("merge", "match_on", number), f"on Dask, a similarity tier needs `block_on`. {advice}"
    if missing := list(_missing_types(spec)):
        yield from missing
        return
    yield from _fields(spec)
    yield from _several_values(spec)
    yield from _computed(spec)
    yield from reference_faults(spec)
    yield from _checks(spec)
    yield from _sources(spec)
    yield from _earlier_settings(spec)
    yield from _tiers(spec.merge)
    yield from _dead_similarity(spec.merge)
    yield from _columns(spec.merge)
    yield from _options(spec.merge)
    for location, rule in spec.merge.rules():
        try:
            if rule.name == "python":
                find_function(rule.argument, spec.folder)
        except MergeError as error:
            yield location, str(error)


def override_problems(spec: Spec, overrides: Iterable[Override]) -> Iterator[Problem]:
    names = [source.name for source in spec.sources]
    for override in overrides:
        if override.set and "member_is_preferred" in spec.merge.options:
            yield override.problem("member_is_preferred takes the master whole. Pin a `master` instead of `set`.")
        for field, value in (override.set or {}).items():
            if field in spec.references and value and not re.fullmatch(GOLDEN_ID_FORM, value):
                yield override.problem(f"'{field}' is a reference. Set it to a golden id, which `explain` shows.")
        for name in (
            {one.get("source") for one in override.all_selectors} - {None, *names} if spec.names_all_sources else ()
        ):
            yield override.problem(f"there is no source '{name}'. {suggest(name, names)}")


def named_fields(spec: Spec) -> set[str]:
    in_overrides = (field for override in spec.all_overrides for field in override.fields)
    return {*in_overrides, *(field for _, field in _all_uses(spec))}


def require_fields(spec: Spec, present: Collection[str]) -> None:
    """Refuse a spec that names a field outside `present`, the fields of all its sources."""
    present = [*present, *(field for one in spec.source_periods for field in (*one.optional, *one.compute))]
    problems = [
        spec.problem(location, f"no source has a field '{field}'. {suggest(field, present)}")
        for location, field in _all_uses(spec)
        if field not in present
    ]
    problems += [
        override.problem(f"no source has a field '{field}'. {suggest(field, present)}")
        for override in spec.all_overrides
        for field in override.fields
        if field not in present
    ]
    if problems:
        raise SpecError(problems)


def _all_uses(spec: Spec) -> list[tuple[Location, str]]:
    return [*spec.field_uses(), *spec.checked_fields(), *spec.computed_from()]


def _several_values(spec: Spec) -> Faults:
    several = spec.fields_with_several_values()
    for i, source in enumerate(spec.sources):
        for field in several & {source.id, source.modified_at, source.source_column, "last_seen"}:
            if spec.field(field).split or any(len(one.columns.get(field, ())) > 1 for one in source.periods):
                yield ("sources", i), f"'{field}' must have one value in a row. Give it one column, and no `split`."


def _computed(spec: Spec) -> Faults:
    places: list[tuple[Location, str]] = [(("compute", name), name) for name in spec.compute]
    for source in spec.source_periods:
        places += [(spec.location_of(source, "compute", name), name) for name in source.compute if name != "last_seen"]
    for location, name in places:
        if name in map(str.lower, [*spec.golden_columns, *spec.hierarchy_columns]):
            yield location, f"'{name}' is one of the golden table's own columns. Choose another name."
    if spec.compute and "member_is_preferred" in spec.merge.options:
        yield ("compute",), "member_is_preferred takes the master whole. Compute the field on its sources instead."


def _missing_types(spec: Spec) -> Faults:
    for name, field in spec.fields.items():
        try:
            if field.type and field.has_own_type:
                find_type(field.type, spec.folder)
        except MergeError as error:
            yield ("fields", name, "type"), str(error)


def _fields(spec: Spec) -> Faults:
    for name in spec.fields:
        field = spec.field(name)
        if field.check_digit and not field.kind.has_check_digit:
            yield ("fields", name, "check_digit"), "only a VIN has a check digit. Add `type: vin`."
        if field.phone_region and "phone" not in field.normalize and not isinstance(field.kind, Phone):
            yield ("fields", name, "phone_region"), "it is for phone numbers. Add `type: phone`."
        elif field.phone_region:
            import phonenumbers

            if field.phone_region not in phonenumbers.SUPPORTED_REGIONS:
                yield (
                    ("fields", name, "phone_region"),
                    f"'{field.phone_region}' is not a country code, such as US or GB.",
                )
        if field.sticky and name not in spec.merge.match_fields:
            yield ("fields", name, "sticky"), f"only a match field can be sticky. Add '{name}' to match_on."
    for location, name in spec.merge.field_uses():
        if name == "last_seen":
            yield location, "last_seen is not a field. To choose by it, use the rule `latest` or `earliest`."


def _checks(spec: Spec) -> Faults:
    for asset, declared in spec.checks.items():
        for i, check in enumerate(declared):
            if check.name in BUILT_IN_CHECKS["golden" if asset == "golden" else "source"]:
                yield ("checks", asset, i, "name"), f"'{check.name}' is the name of one of our checks. Choose another."
            if check.tolerate and check.kind not in _ROW_BY_ROW:
                yield ("checks", asset, i, "tolerate"), f"{check.kind} does not fail row by row. Remove this."


def _sources(spec: Spec) -> Faults:
    names = [source.name for source in spec.sources]
    for i, source in enumerate(spec.sources):
        if source.name.lower() in [name.lower() for name in names[:i]]:
            yield ("sources", i, "name"), f"two sources are called '{source.name}'. Rename one."
        if source.name.lower() in RESERVED_SOURCE_NAMES:
            yield ("sources", i, "name"), f"'{source.name}' is the name of one of our assets. Choose another."
        if sum(bool(origin) for origin in (source.path, source.query, source.asset, source.golden)) > 1:
            yield ("sources", i), "a source has just one of path, query, asset and golden. Remove the others."
        if bool(source.query) != bool(source.url):
            yield ("sources", i), "`query` and `url` go together. Give both."
        if source.query and "{date" in source.query:
            yield ("sources", i, "query"), "write the day as :date, without quotes. It is bound as a parameter."
        if source.sends_changes and not source.id:
            yield ("sources", i, "mode"), "a feed of changes must say which row each change is for. Set `id`."
        if source.modified_at and not source.sends_changes:
            yield ("sources", i, "modified_at"), "it orders the versions in a feed of changes. Add `mode: changes`."
        if source.partial and not source.sends_changes:
            yield ("sources", i, "partial"), "only a feed of changes can leave cells as they were. Add `mode: changes`."
        if source.static and not source.is_live:
            yield ("sources", i, "static"), "a static source holds on every day. Take {date} out of its path."
    for asset in spec.checks.keys() - {"golden", *names} if names else ():
        yield ("checks", asset), f"there is no source '{asset}'. {suggest(asset, ['golden', *names])}"
    for location, rule in spec.merge.rules():
        for name in set(rule.sources) - set(names) if spec.names_all_sources else ():
            yield location, f"there is no source '{name}'. {suggest(name, names)}"


def _earlier_settings(spec: Spec) -> Faults:
    for i, source in enumerate(spec.sources):
        for day, earlier in source.before.items():
            here: Location = ("sources", i, "before", str(day))
            for key in earlier.model_fields_set.intersection(_SAME_ON_EVERY_DAY):
                yield (*here, key), "it cannot differ from one day to another. Set it on the source itself."
            is_dated = source.path and not source.is_live and DATE_IN_PATH.search(earlier.path or "")
            if "path" in earlier.model_fields_set and not is_dated:
                yield (
                    (*here, "path"),
                    "both this and the source's own path need {date}, to say which files are earlier.",
                )


def _tiers(merge: Merge) -> Faults:
    for i, tier in enumerate(merge.match_on):
        if i < len(merge.tiers) and tier in merge.similar_tiers:
            yield ("merge", "match_on", i), "a similarity tier works on what the exact tiers leave. List it after them."
        if len(set(tier.fields)) < len(tier.fields):
            yield ("merge", "match_on", i), "a field is in this tier twice. Remove one."
        if i < len(merge.tiers) and any(set(tier.fields) == set(higher.fields) for higher in merge.match_on[:i]):
            yield ("merge", "match_on", i), f"the tier {tier.label} is listed twice. Remove one."


def _dead_similarity(merge: Merge) -> Faults:
    """With `[name]` above `{similar: [name]}`, equal names are joined already, and different ones may not be."""
    for i, tier in enumerate(merge.match_on):
        if not isinstance(tier, SimilarTier):
            continue
        least = tier.least_fields if tier.threshold else tier.min_fields or 1
        always_filled = set(tier.fields if least == len(tier.fields) else ())
        always_filled |= set.intersection(*map(set, tier.block_on)) if tier.block_on else set()
        for exact in merge.tiers:
            if exact.decisive and not exact.unless and always_filled >= set(exact.fields):
                yield (
                    ("merge", "match_on", i),
                    f"this tier can never match, since rows that differ on {exact.label} are kept apart. "
                    f"Write that tier as {{fields: [{', '.join(exact.fields)}], decisive: false}}.",
                )


def _columns(merge: Merge) -> Faults:
    ruled: dict[str, str] = dict.fromkeys(merge.coalesce.use_latest, "coalesce.use_latest")
    for name, entry in merge.column_selection.items():
        here: Location = ("merge", "column_selection", name)
        for field in entry.fields or [name]:
            if field in ruled:
                yield here, f"'{field}' already has rules in {ruled[field]}. Give its rules in one place."
            ruled[field] = f"column_selection.{name}"
        yield from _chain((*here, "rules"), entry.rules or merge.default_rules, is_group=len(entry.fields) > 1)
    yield from _chain(("merge", "default_rules"), merge.default_rules, is_group=False)


def _chain(location: Location, rules: tuple[Rule, ...], is_group: bool) -> Faults:
    for i, rule in enumerate(rules):
        if rule.name in AGGREGATES and i < len(rules) - 1:
            yield (*location, i), f"'{rule.name}' gives the final value. Put it last."
        if is_group and rule.name in AGGREGATES:
            yield (*location, i), f"a group comes from one member, so '{rule.name}' cannot apply. Ungroup the field."
        if is_group and rule.name in ("max", "min"):
            yield (*location, i), f"a group has several values. Use {{other_column_{rule.name}: FIELD}}."


def _options(merge: Merge) -> Faults:
    if "member_is_preferred" in merge.options:
        column_rules = {
            "column_selection": merge.column_selection,
            "default_rules": merge.default_rules,
            "coalesce": merge.coalesce.use_latest or merge.coalesce.evict_stale,
        }
        for key in (key for key, given in column_rules.items() if given):
            yield ("merge", key), f"member_is_preferred takes the master whole. Remove {key}, or that option."
    elif "member_quick_select" in merge.options:
        yield ("merge", "options"), "member_quick_select works only with member_is_preferred. Add that option."

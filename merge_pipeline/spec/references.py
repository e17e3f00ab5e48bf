"""What a spec says of other specs: where each reference is looked up, what is private, and what cannot work."""

import contextlib
from collections.abc import Collection, Iterator

from merge_pipeline.errors import Problem, SpecError, suggest
from merge_pipeline.records.recipe import AGGREGATES, GOLDEN_ID, Lookup, ReferenceRecipe
from merge_pipeline.spec.document import Location
from merge_pipeline.spec.expressions.syntax import names_in
from merge_pipeline.spec.models import Spec
from merge_pipeline.spec.scalars import snake_case
from merge_pipeline.spec.sources import ReferenceSettings, Source

_NOT_FOR_A_GOLDEN_SOURCE = ("mode", "forget_after", "static", "before", "source_column", "distinct")


def lookup_of(spec: Spec, source: Source, field: str) -> Lookup:
    parent = spec.spec_in(spec.fields[field].refers_to)
    written = source.references.get(field) or ReferenceSettings(by=GOLDEN_ID if source.golden else None)
    if written.by and not written.source:
        return Lookup(field=written.by)
    name = written.source or source.name
    theirs = {one.name: one for one in parent.sources}
    if name in theirs and (sought := written.by or theirs[name].id):
        return Lookup(field=sought, source=name)

    lack = f"{parent.name}'s source '{name}' has no `id`" if name in theirs else f"{parent.name} has no source '{name}'"
    advice = (
        f"In source '{source.name}', say what its cells hold: `references: {{{field}: {{by: FIELD}}}}` for a value of "
        f"{parent.name}, or `{{source: NAME}}` for the `id` of one of its sources."
    )
    if written.source and name not in theirs:
        advice = suggest(name, theirs)
    location = spec.location_of(source, "references", field) if written.source else ("fields", field, "refers_to")
    raise SpecError([spec.problem(location, f"{field} cannot be looked up, since {lack}. {advice}")])


def require_sought(spec: Spec, source: Source, field: str, sought: Lookup, present: Collection[str]) -> None:
    """`present` are the fields of the spec that is referred to."""
    if sought.field not in (*present, GOLDEN_ID):
        parent = spec.spec_in(spec.fields[field].refers_to)
        message = f"no source of {parent.name} has a field '{sought.field}'. {suggest(sought.field, present)}"
        number = [one.name for one in spec.sources].index(source.name)
        raise SpecError([spec.problem(("sources", number, "references", field), message)])


def lookups_of(spec: Spec, field: str) -> dict[str, Lookup]:
    """By source. One that says nothing that could work is left out, since its files may not have the field."""
    lookups = {}
    for source in spec.sources:
        with contextlib.suppress(SpecError):
            lookups[source.name] = lookup_of(spec, source, field)
    return lookups


def reference_recipes(spec: Spec) -> dict[str, ReferenceRecipe]:
    """By field."""
    names = {field: spec.spec_in(spec.fields[field].refers_to).name for field in spec.references}
    return {field: ReferenceRecipe(spec=name, lookups=lookups_of(spec, field)) for field, name in names.items()}


def inherit_privacy(spec: Spec) -> None:
    """A value that is private in one spec stays so in the next, unless that one says otherwise."""
    for source in (source for source in spec.sources if source.golden):
        for column in spec.spec_in(source.golden).private_fields:
            for field in _read_as(source, column):
                spec.make_private(field)
    for field in spec.references:
        parent = spec.spec_in(spec.fields[field].refers_to)
        if any(lookup.field in parent.private_fields for lookup in lookups_of(spec, field).values()):
            for name in set().union(*(computed_from(source, field) for source in spec.source_periods)):
                spec.make_private(name)
    spec.hand_on_privacy()


def computed_from(source: Source, field: str) -> set[str]:
    """The field, and those of the source's that its cell is made of."""
    behind = {field}
    for name, sql in reversed(source.compute.items()):
        if name in behind:
            behind |= set(names_in(sql)) - {source.id, source.modified_at, source.source_column, "last_seen"}
    return behind


def settle_permanence(spec: Spec) -> None:
    """Totals for each account belong to the account. They do not follow a contact who moves to another."""
    is_a_reader = any(source.golden for source in spec.sources)
    for name, *others in (tier.fields for tier in spec.merge.tiers[:1] if is_a_reader):
        if not others and name in spec.references and spec.fields[name].permanent is None:
            spec.fields[name] = spec.fields[name].model_copy(update={"permanent": True})


def _read_as(source: Source, column: str) -> list[str]:
    """The fields that a column of a golden table becomes."""
    mapped = [field for field, columns in source.columns.items() if column in map(snake_case, columns)]
    is_listed = column in map(snake_case, source.only) or not source.only
    return mapped or [column] * (is_listed and column not in map(snake_case, source.ignore))


def lookup_problems(spec: Spec) -> Iterator[Problem]:
    """Of the sources that are known to have a reference before any file is read. It needs the parents."""
    for source in spec.sources:
        named = {*source.references, *source.columns, *source.constants, *source.compute}
        for field in named.intersection(spec.references):
            try:
                lookup_of(spec, source, field)
            except SpecError as error:
                yield from error.problems


def reference_faults(spec: Spec) -> Iterator[tuple[Location, str]]:
    several = spec.fields_with_several_values()
    for name in spec.references:
        if spec.fields[name].type:
            yield ("fields", name, "type"), "a reference's value is a golden id. Remove `type`."
        if name in several:
            yield ("fields", name), "a reference names one entity. Give it one column, and no `split`."
        if name in spec.compute:
            yield ("compute", name), "a reference is looked up from the sources' cells. Compute it on a source instead."
    for i, source in enumerate(spec.sources):
        for name in source.references.keys() - set(spec.references):
            advice = suggest(name, spec.references, otherwise=f"Add `{name}: {{refers_to: FILE}}` under `fields`.")
            yield ("sources", i, "references", name), f"'{name}' is not a reference. {advice}"
        if source.id in spec.references:
            advice = "Map its column to a second field under `columns`, and make that the `id`."
            yield ("sources", i, "id"), f"a reference follows merges, and an `id` must not change. {advice}"
        for key in source.model_fields_set.intersection(_NOT_FOR_A_GOLDEN_SOURCE) if source.golden else ():
            yield ("sources", i, key), "a golden table is read whole on each day, and nothing is carried. Remove this."
    yield from _hierarchy_faults(spec)


def _hierarchy_faults(spec: Spec) -> Iterator[tuple[Location, str]]:
    for location, name in spec.merge.field_uses():
        if name in spec.hierarchies and location[1] == "match_on":
            yield location, f"'{name}' refers to this spec, so it is known only after matching. Match on other fields."
    for name in spec.hierarchies:
        if "member_is_preferred" in spec.merge.options:
            yield ("fields", name), "member_is_preferred takes the master whole, so there can be no root or depth."
        selection = spec.merge.column_selection.get(name)
        rules = (selection and selection.rules) or spec.merge.default_rules
        if rules and rules[-1].name in AGGREGATES:
            yield (
                ("fields", name),
                f"an entity has one parent, so '{rules[-1].name}' cannot apply. Choose another rule.",
            )

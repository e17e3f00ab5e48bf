"""From a file or a dict to a spec, or to all of its errors at once."""

import contextlib
import copy
import datetime as dt
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pydantic

from merge_pipeline.errors import MergeError, Problem, SpecError, suggest
from merge_pipeline.spec import consistency
from merge_pipeline.spec.base import describe
from merge_pipeline.spec.definition import Definition
from merge_pipeline.spec.document import Document, Location, read_document
from merge_pipeline.spec.environment import as_far_as_set
from merge_pipeline.spec.merge import SimilarTier
from merge_pipeline.spec.models import Spec
from merge_pipeline.spec.overrides import ACTIONS, load_overrides
from merge_pipeline.spec.references import inherit_privacy, lookup_problems, settle_permanence
from merge_pipeline.spec.scalars import from_environment, snake_case
from merge_pipeline.spec.sources import Field
from merge_pipeline.spec.weights import load_models

SpecLike = Spec | Mapping[str, Any] | str | os.PathLike[str]


def load_spec(given: SpecLike, *, pipeline: bool = True) -> Spec:
    """A `pipeline` needs a name, a start date and sources to read. A merge of frames needs only `merge`."""
    return given if isinstance(given, Spec) else _load(given, pipeline, children=())


def _load(given: Mapping[str, Any] | str | os.PathLike[str], pipeline: bool, children: Sequence[Path]) -> Spec:
    """`children` are the files whose loading led to this one."""
    if isinstance(given, Mapping):
        document = Document("spec", copy.deepcopy(dict(given)))
        folder = Path.cwd()
    else:
        document = read_document(Path(given))
        folder = Path(given).absolute().parent
    if not isinstance(document.data, dict):
        raise SpecError([document.problem((), "is not a spec. A spec has name, start_date, sources and merge.")])

    _include_definition(document, folder)
    spec, problems = _validate(document)
    problems += document.problems
    if pipeline:
        problems += [document.problem(*fault) for fault in _missing_for_pipeline(document.data)]
    if spec:
        spec._document = document
        spec._folder = folder
        spec._file = None if isinstance(given, Mapping) else Path(given).absolute()
        problems += [document.problem(*fault) for fault in consistency.faults(spec)]
        problems += [*_load_map_files(spec), *_load_frozen_models(spec)]
        problems += _load_parents(spec, children) if pipeline else []
        try:
            if (name := spec.overrides_file) and (spec.overrides or (folder / name).exists()):
                spec._overrides = load_overrides(folder / name)
            problems += consistency.override_problems(spec, spec.all_overrides)
        except SpecError as error:
            problems += error.problems
    if problems or not spec:
        raise SpecError(problems)
    return spec


def name_and_folder(given: SpecLike) -> tuple[str, Path]:
    """All that finding a spec's store needs. A mistake anywhere else in the spec does not stand in the way."""
    if isinstance(given, Spec):
        return given.name, given.folder
    data = given if isinstance(given, Mapping) else read_document(Path(given)).data
    name = data.get("name") if isinstance(data, Mapping) else None
    if not (isinstance(name, str) and name.isidentifier()):
        name = load_spec(given).name
    return name, Path.cwd() if isinstance(given, Mapping) else Path(given).absolute().parent


def written_paths(file: Path) -> list[str]:
    """The sources' paths, even of a spec that has mistakes."""
    data = read_document(file).data
    sources = data.get("sources") if isinstance(data, dict) else None
    listed = [source for source in sources if isinstance(source, dict)] if isinstance(sources, list) else []
    earlier = [one for source in listed if isinstance(source.get("before"), dict) for one in source["before"].values()]
    paths = (settings.get("path") for settings in listed + earlier if isinstance(settings, dict))
    return [as_far_as_set(path) for path in paths if isinstance(path, str)]


def written_parents(file: Path) -> set[Path]:
    """The files that a spec names as `refers_to` or `golden`, even if it has mistakes."""
    data = read_document(file).data
    fields, sources = (data.get(key) if isinstance(data, dict) else None for key in ("fields", "sources"))
    parts = [*(fields.values() if isinstance(fields, dict) else ()), *(sources if isinstance(sources, list) else ())]
    named = (part.get(key) for part in parts if isinstance(part, dict) for key in ("refers_to", "golden"))
    return {(file.parent / as_far_as_set(name)).resolve() for name in named if isinstance(name, str)}


def spec_files(folder: Path) -> list[Path]:
    """Those that may be specs."""
    return sorted([*folder.glob("[!.]*.yaml"), *folder.glob("[!.]*.yml")])


def load_specs(path: Path) -> tuple[list[Spec], dict[Path, MergeError]]:
    """One spec, or a folder's. At least one is sound, and the errors of the others come with them."""
    specs, errors = try_specs(path)
    if not specs:
        raise as_one(errors)
    return list(specs.values()), errors


def try_specs(path: Path) -> tuple[dict[Path, Spec], dict[Path, MergeError]]:
    specs: dict[Path, Spec] = {}
    errors: dict[Path, MergeError] = {}
    for file in spec_files(path) if path.is_dir() else [path]:
        try:
            if file != path and (
                file.stem in ("dagster", "workspace") or isinstance(read_document(file).data or [], list)
            ):
                continue
            spec = load_spec(file)
            if spec.name in [other.name for other in specs.values()]:
                raise SpecError([spec.problem(("name",), f"another spec here is called '{spec.name}'. Rename one.")])
            specs[file] = spec
        except MergeError as error:
            errors[file] = error
    if not specs and not errors:
        raise MergeError(f"{path} holds no spec. Put a .yaml file there, or name another folder.")
    return specs, errors


def as_one(errors: dict[Path, MergeError]) -> MergeError:
    """A spec repeats the errors of its parents, which are given once."""
    lines = dict.fromkeys(line for error in errors.values() for line in str(error).splitlines())
    return next(iter(errors.values())) if len(errors) == 1 else MergeError("\n".join(lines))


def outline_only(written: dict[str, Any], file: Path, parent_names: Mapping[str, str]) -> Spec:
    """A spec from what another process read. It lacks its maps and overrides, so it can be described but not run."""
    spec = Spec.model_validate(written)
    spec._folder = file.absolute().parent
    spec._file = file.absolute()
    spec._map_files = defaultdict(bytes)
    spec._parents = {written: Spec.model_construct(name=name) for written, name in parent_names.items()}
    return spec


def as_day(given: dt.date | str) -> dt.date:
    try:
        return dt.datetime.fromisoformat(str(given)).date()
    except ValueError:
        raise MergeError(f"'{given}' is not a date. Write it as YYYY-MM-DD.") from None


def _load_parents(spec: Spec, children: Sequence[Path]) -> list[Problem]:
    problems = []
    chain = [*children, spec.file.resolve()] if spec.file else children
    for location, written in spec.parent_files():
        file = Path(os.path.normpath(spec.folder / written))
        if fault := _why_no_parent(file, written, chain):
            problems.append(spec.problem(location, fault))
            continue
        try:
            spec._parents[written] = spec._parents.get(written) or _load(file, True, chain)
        except SpecError as error:
            problems += [spec.problem(location, f"{written} has errors. Correct those first."), *error.problems]
    if problems:
        return problems

    files: dict[str, set[Path | None]] = {}
    for one in (spec, *(other for parent in spec._parents.values() for other in (parent, *parent.ancestors))):
        files.setdefault(one.name, set()).add(one.file and one.file.resolve())
    for name in (name for name in files if len(files[name]) > 1):
        problems.append(spec.problem(("name",), f"two specs that this one needs are called '{name}'. Rename one."))
    inherit_privacy(spec)
    settle_permanence(spec)
    return [*problems, *lookup_problems(spec)]


def _why_no_parent(file: Path, written: str, chain: Sequence[Path]) -> str | None:
    if not file.is_file():
        beside = [other.name for other in sorted(file.parent.glob("*.y*ml"))]
        advice = suggest(file.name, beside, otherwise="Name a spec's file, relative to this one.")
        return f"there is no file {written}. {advice}"
    if file.resolve() in chain:
        circle = " -> ".join(one.name for one in (*chain[chain.index(file.resolve()) :], file))
        return f"these specs need each other in a circle, so none can be built first: {circle}. Remove one step."
    return None


def in_order(specs: Iterable[Spec]) -> list[Spec]:
    """With the specs that they need, each after its parents."""
    return list({one.name: one for spec in specs for one in (*spec.ancestors, spec)}.values())


def _load_map_files(spec: Spec) -> list[Problem]:
    problems = []
    for source in spec.source_periods:
        for field, file in source.map_files.items():
            try:
                spec._map_files[file] = (spec.folder / file).read_bytes()
            except OSError as error:
                location = spec.location_of(source, "maps", field)
                problems.append(spec.problem(location, f"{file} cannot be read: {error.strerror}."))
    return problems


def _load_frozen_models(spec: Spec) -> Iterator[Problem]:
    for number, tier in enumerate(spec.merge.match_on):
        if isinstance(tier, SimilarTier) and (file := spec.model_file(tier)):
            try:
                # A file of the default name may be something else, such as a spec for the models of cars.
                if not tier.model and not (file.is_file() and isinstance(read_document(file).data, list)):
                    continue
                models = [one for one in load_models(file) if set(one.similar) == set(tier.fields)]
            except SpecError as error:
                yield from error.problems
                continue
            if tier.model and not models:
                advice = "Take `model` out, run a day, and freeze its weights with `learn --model`."
                yield spec.problem(("merge", "match_on", number, "model"), f"it is for other fields. {advice}")
            spec._frozen_models |= dict.fromkeys([number], models[0]) if models else {}


def _include_definition(document: Document, folder: Path) -> None:
    merge = document.data.get("merge")
    fields = document.data.get("fields") or {}
    if not (isinstance(merge, dict) and isinstance(fields, dict) and isinstance(merge.get("definition"), str | Path)):
        return
    merge["definition"] = os.fspath(merge["definition"])
    try:
        definition = Definition(folder / from_environment(merge["definition"]), str(merge.get("definition_name") or ""))
    except ValueError:  # a variable that is not set, which validation reports
        return
    except SpecError as error:
        document.problems += error.problems
        return
    for key in definition.merge.keys() & {key for key in merge if merge[key]}:
        document.problems.append(document.problem(("merge", key), "the definition file gives this too. Keep one."))
    own_fields = {snake_case(str(name)): Field.expand(field) or {} for name, field in fields.items()}
    document.borrowed = {
        location: (definition.file, line)
        for location, line in definition.lines.items()
        if location[1] not in (own_fields if location[0] == "fields" else merge)
    }
    for name, field in definition.fields.items():
        own = own_fields.get(name, {})
        own_fields[name] = field | own if isinstance(own, dict) else own
    document.data |= {"fields": own_fields, "merge": definition.merge | merge}


def _validate(document: Document) -> tuple[Spec | None, list[Problem]]:
    """The errors, and the spec without the keys at fault, so that the rest can be checked in the same pass."""
    keys_beside: dict[str, list[str]] = {}
    try:
        return Spec.model_validate(document.data, context=keys_beside), []
    except pydantic.ValidationError as invalid:
        errors = invalid.errors()
    # pydantic also calls a list empty when all of its items were at fault.
    errors = [error for error in errors if not (error["type"] == "too_short" and error["input"])]
    problems = [document.problem(error["loc"], describe(error, keys_beside)) for error in errors]
    remainder = copy.deepcopy(document.data)
    for error in errors:
        _drop(remainder, document.as_written(error["loc"]))
    with contextlib.suppress(pydantic.ValidationError):
        return Spec.model_validate(remainder), problems
    return None, problems


def _drop(data: Any, location: Location) -> None:
    while location and isinstance(location[-1], int):
        location = location[:-1]
    with contextlib.suppress(LookupError):
        for part in location[:-1]:
            data = data[part]
        del data[location[-1]]


def _missing_for_pipeline(data: dict[str, Any]) -> consistency.Faults:
    for key in ("name", "start_date", "sources"):
        if not data.get(key):
            yield (), f"'{key}' is missing. Add it."
    for i, source in enumerate(data["sources"] if isinstance(data.get("sources"), list) else []):
        if isinstance(source, dict) and not any(source.get(key) for key in ("path", "query", "asset", "golden")):
            yield ("sources", i), "'path' is missing. Add it, or else `query`, `asset` or `golden`."


def stray_overrides(spec: Spec) -> Iterator[str]:
    """A sentence on each that lies beside the spec, or one folder below it."""
    named = {spec.overrides_file and (spec.folder / spec.overrides_file).resolve()}
    lists = []
    for file in sorted({*spec.folder.glob("*.y*ml"), *spec.folder.glob("*/*overrides*.y*ml")}):
        with contextlib.suppress(MergeError):
            data = None if file.resolve() in named else read_document(file).data
            if isinstance(data, dict):
                written = str(data.get("overrides") or f"{data.get('name')}_overrides.yaml")
                named.add((file.parent / as_far_as_set(written)).resolve())
            elif isinstance(data, list) and any(isinstance(one, dict) and one.keys() & set(ACTIONS) for one in data):
                lists.append(file)
    for file in (file for file in lists if file.resolve() not in named):
        name = file.relative_to(spec.folder).as_posix()
        has_own = spec.overrides or spec.all_overrides
        advice = f"Move them to {spec.overrides_file}." if has_own else f"Add `overrides: {name}` to the spec."
        yield f"{name} has overrides that are not applied, since no spec names it. {advice}"

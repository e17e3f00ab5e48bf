"""Which spec a store's folder belongs to. Another spec of the same name must not write over its history."""

import os
from pathlib import Path

from merge_pipeline.errors import MergeError
from merge_pipeline.records import fingerprint, paths
from merge_pipeline.records.days import Child, Owner, StoreFormat
from merge_pipeline.sources.reading.feed import find_files
from merge_pipeline.sources.reading.paths import relative_path
from merge_pipeline.spec import Spec
from merge_pipeline.store.folder import Folder
from merge_pipeline.store.store import Store


def claim(spec: Spec, store: Store) -> None:
    """Called before a spec writes to the store."""
    if store.is_new:
        store.folder.write(paths.STORE_FORMAT, StoreFormat())
    owner = store.folder.read_cached(paths.OWNER, Owner)
    ours = _as_owner(spec, store, owner.dropped if owner else [])
    if ours != owner:
        if owner:
            _refuse_a_rival(spec, store, owner, ours)
        _refuse_an_orphan(spec, store, owner)
        store.folder.write(paths.OWNER, ours)


def adopt(spec: Spec, store: Store) -> None:
    """Make the spec the owner, and take any source that it lacks as dropped on purpose."""
    if store.is_new:
        raise MergeError(f"there is no store in {store.folder.location}. Check --store.")
    store.folder.write(paths.OWNER, _as_owner(spec, store, _orphans(spec, store)))


def former_names(spec: Spec, store: Store) -> list[str]:
    """For a spec that has no store yet, those beside it whose owner had its file name and its inputs."""
    if not (store.is_new and spec.file):
        return []
    ours = (spec.file.name, _as_owner(spec, store, []).inputs)
    whole_store = Folder(store.location)
    names = (name for name in whole_store.names("") if whole_store.exists(f"{name}/{paths.OWNER}"))
    owners = {name: whole_store.read_cached(f"{name}/{paths.OWNER}", Owner) for name in names}
    return [name for name, one in owners.items() if one and (Path(one.file or "").name, one.inputs) == ours]


def note_child(store: Store, child: Spec) -> None:
    """So that `erase` and `plan` find a spec that needs this one, even in another folder."""
    note = Child(file=_as_noted(child, store))
    if store.folder.read_cached(paths.child(child.name), Child) != note:
        store.folder.write(paths.child(child.name), note)


def noted_children(store: Store) -> dict[str, Path | None]:
    """By name, the file of each. One that was given as a dict has none."""
    names = (name.removesuffix(".json") for name in store.folder.names(paths.CHILDREN))
    notes = {name: store.folder.read_cached(paths.child(name), Child) for name in names}
    return {
        name: Path(store.folder.root, one.file).resolve() if one.file else None for name, one in notes.items() if one
    }


def _as_noted(spec: Spec, store: Store) -> str | None:
    """Relative to a store on a disk, so that the two can be moved together."""
    file = spec.file and spec.file.resolve()
    if file and store.folder.is_local:
        file = Path(relative_path(file, os.path.realpath(store.folder.root)))
    return file.as_posix() if file else None


def _as_owner(spec: Spec, store: Store, dropped: list[str]) -> Owner:
    patterns = [source.path for source in spec.sources if source.path]
    return Owner(
        file=_as_noted(spec, store),
        inputs=fingerprint([(source.path, source.query, source.url, source.asset) for source in spec.sources]),
        has_relative_paths=any(
            not ("://" in path or os.path.isabs(path) or path.startswith(("/", "~", "${"))) for path in patterns
        ),
        sources=[source.name for source in spec.sources],
        dropped=dropped,
    )


def _refuse_a_rival(spec: Spec, store: Store, owner: Owner, ours: Owner) -> None:
    """A spec that was only moved, renamed or deployed again goes on. A copy of it does not."""
    if owner.file == ours.file:
        return
    file = Path(store.folder.root, owner.file).resolve() if owner.file else None
    has_same_name = bool(file and spec.file and file.name == spec.file.name)
    has_same_inputs = owner.inputs == ours.inputs
    if file and spec.file and file.exists():
        is_the_owner = has_same_name and has_same_inputs and not ours.has_relative_paths
    else:
        is_the_owner = has_same_name or has_same_inputs
    if not is_the_owner:
        raise MergeError(
            f"{store.folder.location} belongs to {file or 'a spec that was given as a dict'}, and this is another spec "
            f"with the name '{spec.name}'. Give it its own `name`, or its own --store. If it is that spec, only "
            f"renamed or moved, run: merge-pipeline adopt {spec.file or 'SPEC'}"
        )


def _refuse_an_orphan(spec: Spec, store: Store, owner: Owner | None) -> None:
    """A source that goes while another comes was probably renamed, and its history is filed under the old name."""
    known = owner.sources if owner else store.source_names()
    newcomers = [source for source in spec.sources if source.name not in known and not store.snapshots(source.name).log]
    orphans = [name for name in _orphans(spec, store) if not owner or name not in owner.dropped]
    for orphan in orphans if newcomers else ():
        dates = store.snapshots(orphan).log.keys()
        if not any(source.path and dates <= find_files(spec.folder, source).keys() for source in newcomers):
            folder = store.folder.shown(paths.SNAPSHOTS)
            raise MergeError(
                f"the store has the history of a source '{orphan}', which the spec no longer has, and none of "
                f"'{newcomers[0].name}'. If it was renamed, carry its history over: move "
                f"{folder}/{orphan} to {folder}/{newcomers[0].name}. "
                f"If it was dropped on purpose, run: merge-pipeline adopt {spec.file or 'SPEC'}"
            )


def _orphans(spec: Spec, store: Store) -> list[str]:
    names = {source.name for source in spec.sources}
    return [name for name in store.source_names() if name not in names and store.snapshots(name).log]

"""Commands that compare a day with verified records."""

import dataclasses
import datetime as dt
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from merge_pipeline.cli.common import open_spec, printable, published_day_option, spec_argument, store_option
from merge_pipeline.errors import MergeError

TruthFile = click.Path(exists=True, dir_okay=False, path_type=Path)

if TYPE_CHECKING:
    import pyarrow as pa

    from merge_pipeline.columns.arrays import Ints
    from merge_pipeline.spec import Spec
    from merge_pipeline.survivorship.merged import Merged


@click.command()
@spec_argument
@click.option("--truth", "files", type=TruthFile, required=True, multiple=True, help="True entities, or true values.")
@published_day_option
@click.option("--json", "as_json", is_flag=True)
@click.option(
    "--pass-mark", type=click.FloatRange(0, 1), help="Exit with 1 if the F1, or the share of right values, is lower."
)
@store_option
def evaluate(
    spec_file: Path,
    files: tuple[Path, ...],
    day: dt.date | None,
    as_json: bool,
    pass_mark: float | None,
    store_location: str | None,
) -> None:
    """Score a published day's clusters or golden values against a truth file."""
    from merge_pipeline.stewardship.trust.truth import (
        ENTITY,
        score_clusters,
        score_values,
        true_entities,
        verified_values,
    )
    from merge_pipeline.store.publication import Publication

    spec, store = open_spec(spec_file, store_location)
    merged = Publication.open(store, day).merged
    scores: dict[str, Any] = {}
    lines = []
    marks: list[tuple[str, float]] = []
    for truth in (_truth(spec, file, merged) for file in files):
        if ENTITY in truth.column_names and ENTITY not in merged.recipe.fields:
            pairs = score_clusters(merged.clusters.cluster, true_entities(spec, merged, truth))
            scores["clusters"] = dataclasses.asdict(pairs)
            rates = f"precision {pairs.precision:.4f}, recall {pairs.recall:.4f}, F1 {pairs.f1:.4f}"
            lines.append(f"Pairs among {pairs.rows:,} rows, of {truth.num_rows:,} in the file: {rates}")
            marks.append(("the F1", pairs.f1 * min(pairs.rows / max(truth.num_rows, 1), 1)))
            continue
        verified = verified_values(spec, merged, truth)
        fields = score_values(merged, verified)
        fields["all values"] = (sum(right for right, _ in fields.values()), sum(known for _, known in fields.values()))
        scores["values"] = {field: {"right": right, "known": known} for field, (right, known) in fields.items()}
        scores["not_found"] = verified.not_found
        right, known = fields["all values"]
        share_found = 1 - verified.not_found / max(truth.num_rows, 1)
        marks.append(("the share of right values", right / max(known, 1) * share_found))
        lines += [f"{field}: {_share(right, known)} right" for field, (right, known) in fields.items()]
        lines += [f"Records that fit no one entity, and are not scored: {verified.not_found:,}"] * bool(
            verified.not_found
        )
    click.echo(json.dumps(scores, indent=1) if as_json else "\n".join(lines))
    for name, mark in marks:
        if pass_mark is not None and mark < pass_mark:
            raise MergeError(
                f"with what was not found counted as wrong, {name} is {mark:.4f}. The pass mark is {pass_mark:g}."
            )


@click.command()
@spec_argument
@click.option("--truth", "file", type=TruthFile, help="True values of a few entities. With --model, true entities.")
@click.option("--model", type=click.Path(dir_okay=False, path_type=Path), help="Freeze the day's weights in this file.")
@click.option("--decisions", is_flag=True, help="Teach the model from the overrides, as --truth also does.")
@published_day_option
@store_option
def learn(
    spec_file: Path,
    file: Path | None,
    model: Path | None,
    decisions: bool,
    day: dt.date | None,
    store_location: str | None,
) -> None:
    """Learn from a day: rules that trust the right sources (--truth), or its similarity weights (--model).

    With both, the truth file and the stewards' decisions teach the weights.
    """
    if model and (file or decisions):
        _teach(spec_file, model, file, day, store_location)
    elif model:
        _freeze(spec_file, model, day, store_location)
    elif decisions:
        raise click.UsageError("--decisions goes with --model.")
    elif file:
        _print_rules(spec_file, file, day, store_location)
    else:
        raise click.UsageError("give either --truth or --model, or both.")


def _freeze(spec_file: Path, model: Path, day: dt.date | None, store_location: str | None) -> None:
    from merge_pipeline.api import find_store
    from merge_pipeline.stewardship.model_file import models_in, write_models
    from merge_pipeline.store.merges import models_of

    manifest = find_store(spec_file, store_location).require_manifest(day)
    if not manifest.clusters.models:
        raise MergeError(f"{manifest.day} was built without a similarity tier that learns: one that has no threshold.")
    models_in(model)  # which refuses a file that is something else
    write_models(model, models_of(manifest.clusters), f"Weights learned from {manifest.day}.")
    click.echo(f"Wrote the weights of {manifest.day} to {model}. {_how_to_use(model, spec_file)}")


def _teach(spec_file: Path, model: Path, file: Path | None, day: dt.date | None, store_location: str | None) -> None:
    from merge_pipeline.stewardship.model_file import add_models, models_in
    from merge_pipeline.stewardship.teaching import Teaching, teachable_tiers
    from merge_pipeline.store.publication import Publication
    from merge_pipeline.wording import counted

    spec, store = open_spec(spec_file, store_location)
    if not (tiers := teachable_tiers(spec)):
        raise MergeError("the spec has no similarity tier that learns: one that has no threshold.")
    models_in(model)  # so that a wrong file is refused before the long work
    publication = Publication.open(store, day)
    entities = _entities(spec, file, publication.merged) if file else None
    models = [Teaching(spec, publication, tier).taught(spec, entities) for tier in tiers]
    if not any(one.taught for one in models):
        of_the_file = f", and {file} names no two rows that look alike" if file else ""
        raise MergeError(
            f"there is nothing to teach from. No link, keep_apart or take_out holds on {publication.day}{of_the_file}."
        )
    add_models(model, models, f"Weights learned from {publication.day}.")
    for tier, one in zip(tiers, models, strict=True):
        same, different = (one.taught.same, one.taught.different) if one.taught else (0, 0)
        answers = f"{counted(same + different, 'answer')}: {same:,} same, {different:,} different"
        click.echo(printable(f"Taught the tier {spec.merge.match_on[tier].label} from {answers}."))
        if not (one.taught and one.taught.fields):
            click.echo("Its weights stay as they were, since no shift got more of the answers right.")
    is_used = model.resolve() in [one.resolve() for one in spec.model_files]
    advice = "The next run uses them." if is_used else _how_to_use(model, spec_file)
    click.echo(f"Wrote the weights to {model}. {advice}")


def _entities(spec: "Spec", file: Path, merged: "Merged") -> "Ints":
    from merge_pipeline.stewardship.trust.truth import ENTITY, true_entities

    truth = _truth(spec, file, merged)
    if ENTITY not in truth.column_names:
        raise MergeError(f"to teach a model, {file} needs a column '{ENTITY}' that is equal for rows of one entity.")
    entities = true_entities(spec, merged, truth)
    if (entities < 0).all():
        raise MergeError("the truth file names no row of this day. Check its columns, and --date.")
    return entities


def _how_to_use(model: Path, spec_file: Path) -> str:
    from merge_pipeline.sources.reading.paths import relative_path

    return f"Add `model: {relative_path(model, spec_file.absolute().parent)}` to the tier."


def _print_rules(spec_file: Path, file: Path, day: dt.date | None, store_location: str | None) -> None:
    from merge_pipeline.spec.document import inline
    from merge_pipeline.stewardship.trust.learn import FOLDS, learn
    from merge_pipeline.stewardship.trust.truth import verified_values
    from merge_pipeline.store.publication import Publication

    spec, store = open_spec(spec_file, store_location)
    publication = Publication.open(store, day)
    merged = publication.merged
    verified = verified_values(spec, merged, _truth(spec, file, merged))
    lessons = learn(spec, merged, verified, publication.day)
    known, before, after = map(
        sum, zip(*((one.known, one.right_before, one.right_after) for one in lessons), strict=True)
    )
    lines = [
        f"# Learned from {len(verified.clusters):,} verified entities of {publication.day}.",
        f"# Right with the published rules: {_share(before, known)}.",
        f"# Right with these, on held-out records ({FOLDS} folds): {_share(after, known)}.",
        "# Paste them under `merge`, in place of those fields' rules." if after > before else "# That is no gain.",
        "column_selection:",
    ]
    for lesson in lessons:
        ranked = sorted(lesson.accuracy.items(), key=lambda entry: -entry[1][0] / entry[1][1])
        lines.append(
            "  # " + " ".join(", ".join(f"{source} {right}/{count}" for source, (right, count) in ranked).split())
        )
        gain = f"{lesson.right_before} -> {lesson.right_after} of {lesson.known}"
        lines.append(f"  {inline(lesson.field)}: {inline(lesson.rules)} # {gain}")
    click.echo(printable("\n".join(lines)))


def _truth(spec: "Spec", file: Path, merged: "Merged") -> "pa.Table":
    from merge_pipeline.stewardship.trust.truth import read_truth

    truth = read_truth(spec, file, merged.recipe.fields)
    for sentence in truth.left_out:
        click.echo(printable(f"{file}: {sentence}"), err=True)
    return truth.table


def _share(right: int, known: int) -> str:
    return f"{right / max(known, 1):.3f} ({right:,} of {known:,})"

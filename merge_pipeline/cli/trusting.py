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

    from merge_pipeline.spec import Spec
    from merge_pipeline.survivorship.merged import Merged


@click.command()
@spec_argument
@click.option("--truth", "files", type=TruthFile, required=True, multiple=True, help="True entities, or true values.")
@published_day_option
@click.option("--json", "as_json", is_flag=True)
@store_option
def evaluate(
    spec_file: Path, files: tuple[Path, ...], day: dt.date | None, as_json: bool, store_location: str | None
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
    for truth in (_truth(spec, file, merged) for file in files):
        if ENTITY in truth.column_names and ENTITY not in merged.recipe.fields:
            pairs = score_clusters(merged.clusters.cluster, true_entities(spec, merged, truth))
            scores["clusters"] = dataclasses.asdict(pairs)
            rates = f"precision {pairs.precision:.4f}, recall {pairs.recall:.4f}, F1 {pairs.f1:.4f}"
            lines.append(f"Pairs among {pairs.rows:,} rows, of {truth.num_rows:,} in the file: {rates}")
            continue
        verified = verified_values(spec, merged, truth)
        fields = score_values(merged, verified)
        fields["all values"] = (sum(right for right, _ in fields.values()), sum(known for _, known in fields.values()))
        scores["values"] = {field: {"right": right, "known": known} for field, (right, known) in fields.items()}
        scores["not_found"] = verified.not_found
        lines += [f"{field}: {_share(right, known)} right" for field, (right, known) in fields.items()]
        lines += [f"Records that fit no one entity, and are not scored: {verified.not_found:,}"] * bool(
            verified.not_found
        )
    click.echo(json.dumps(scores, indent=1) if as_json else "\n".join(lines))


@click.command()
@spec_argument
@click.option("--truth", "file", type=TruthFile, help="Keys and true values of a few entities.")
@click.option("--model", type=click.Path(dir_okay=False, path_type=Path), help="Freeze the day's weights in this file.")
@published_day_option
@store_option
def learn(
    spec_file: Path, file: Path | None, model: Path | None, day: dt.date | None, store_location: str | None
) -> None:
    """Learn from a day: rules that trust the right sources (--truth), or its similarity weights (--model)."""
    if bool(file) == bool(model):
        raise click.UsageError("give either --truth or --model.")
    if model:
        _freeze(spec_file, model, day, store_location)
    elif file:
        _print_rules(spec_file, file, day, store_location)


def _freeze(spec_file: Path, model: Path, day: dt.date | None, store_location: str | None) -> None:
    from merge_pipeline.api import find_store
    from merge_pipeline.cli.drafting.spec_text import model_text
    from merge_pipeline.sources.reading.paths import relative_path
    from merge_pipeline.spec.weights import load_models
    from merge_pipeline.store.merges import models_of

    manifest = find_store(spec_file, store_location).require_manifest(day)
    if not manifest.clusters.models:
        raise MergeError(f"{manifest.day} was built without a similarity tier that learns: one that has no threshold.")
    try:
        if model.exists():
            load_models(model)
    except MergeError:
        raise MergeError(f"{model} exists, and is not a model. Name another file.") from None
    model.write_text(model_text(models_of(manifest.clusters), manifest.day), encoding="utf-8")
    beside_the_spec = relative_path(model, spec_file.absolute().parent)
    click.echo(f"Wrote the weights of {manifest.day} to {model}. Add `model: {beside_the_spec}` to the tier.")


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

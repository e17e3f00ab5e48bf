"""What a steward's answers are worth on the sets of linkage.py: `python -m benchmarks.teaching [SET ...]`.

A made-up steward answers the questions from the truth, five at a time, and the answers go into the overrides file. Each
score is that of a run with the taught model and without those overrides, so it shows what the model alone has learned.
"""

import argparse
import datetime as dt
import random
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

import merge_pipeline
from benchmarks import linkage
from merge_pipeline.pipeline.day import build_day
from merge_pipeline.pipeline.run import open_run
from merge_pipeline.spec import load_spec
from merge_pipeline.stewardship.overrides_file import as_lines
from merge_pipeline.stewardship.teaching import Teaching, with_model
from merge_pipeline.store.publication import Publication
from merge_pipeline.store.store import open_store

DAY = dt.date(2026, 3, 1)
ANSWERS = (20, 50, 100)
AT_A_TIME = 5


def write_spec(folder: Path, name: str, is_typed: bool) -> Path:
    settings = linkage.all_sets()[name]
    sources = []
    for source in linkage.frames_of(name):
        shutil.copy(linkage.FOLDER / name / f"{source}.csv.gz", folder / f"{source}-{DAY}.csv.gz")
        sources.append({"name": source, "path": f"{source}-{{date}}.csv.gz", "id": "rid", "unique": settings["unique"]})
    spec = {
        "name": "taught",
        "start_date": DAY,
        "fields": settings["fields"] if is_typed else {},
        "sources": sources,
        "merge": {"match_on": [{"similar": list(settings["fields"])}], "suspect": False},
        "overrides": "answers.yaml",
    }
    (folder / "answers.yaml").touch()
    (file := folder / "taught.yaml").write_text(yaml.safe_dump(spec))
    return file


def teach(
    name: str, is_typed: bool = False, after: Sequence[int] = ANSWERS, wrong: float = 0, seed: int = 0
) -> Iterator[linkage.PairCounts]:
    """The pairs without any answer, and then after so many. A share of the answers is `wrong`."""
    with tempfile.TemporaryDirectory() as folder:
        file = write_spec(Path(folder), name, is_typed)
        unanswered = spec = load_spec(file)
        store = open_store(spec, Path(folder) / "store")
        with open_run(spec, store, DAY) as run:
            build_day(run).commit()
        publication = Publication.open(store, DAY)
        rows = linkage.with_truth(name, publication.table("clusters"))
        yield linkage.count_pairs(rows)

        ids = publication.merged.clusters.members.column("rid").to_pylist()
        entity = rows.set_index("source_id")["entity"][ids].tolist()
        mistakes = random.Random(seed).sample(range(max(after)), round(wrong * max(after)))
        teaching = Teaching(spec, publication, 0)
        lines: list[str] = []
        for count in after:
            while questions := teaching.questions(spec, min(AT_A_TIME, count - len(lines))):
                for one, other in (question.members for question in questions):
                    is_same = (entity[one] == entity[other]) != (len(lines) in mistakes)
                    [entry] = teaching.decision((one, other), is_same)
                    lines.append(as_lines(entry | {"reason": "the truth"}))
                (file.parent / "answers.yaml").write_text("".join(lines))
                spec = load_spec(file)
            taught = with_model(unanswered, 0, teaching.taught(spec))
            clusters = merge_pipeline.merge(taught, linkage.frames_of(name), DAY).clusters
            yield linkage.count_pairs(linkage.with_truth(name, clusters))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(linkage.all_sets()))
    parser.add_argument("--typed", action="store_true", help="declare the fields' types")
    parser.add_argument("--wrong", type=float, default=0, help="the share of answers that are wrong, such as 0.05")
    parser.add_argument("--seed", type=int, default=0, help="for which those are")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    print("| set | no answers |", " | ".join(map(str, ANSWERS)), "|")
    for name in options.sets:
        if options.typed and set(linkage.all_sets()[name]["fields"].values()) == {"text"}:
            continue
        scores = teach(name, options.typed, wrong=options.wrong, seed=options.seed)
        cells = (f"{one.f1:.3f}" if one.true else f"{one.false} false pairs" for one in scores)
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()

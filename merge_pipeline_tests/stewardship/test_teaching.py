"""Teaching a similarity tier from a steward's answers."""

import json

import pytest

from benchmarks import linkage
from benchmarks.people import FIELDS, make_people
from benchmarks.teaching import ANSWERS, teach
from merge_pipeline.api import match_record
from merge_pipeline.errors import MergeError, SpecError
from merge_pipeline.pipeline.plan import plan
from merge_pipeline.spec.weights import TierModel, load_models
from merge_pipeline.stewardship.deciding import refuse_contradictions
from merge_pipeline.stewardship.overrides_file import Signature, add_decision
from merge_pipeline.stewardship.teaching import Answers, Teaching, save_model, teachable_tiers, with_model
from merge_pipeline.store.publication import Publication
from merge_pipeline_tests.helpers import THOROUGH, needs_data, one_in, records
from merge_pipeline_tests.project import date

TIER = {"similar": FIELDS}
BY_TEXT = TierModel.model_validate({"similar": ["name"], "by_text": {"cut": 0.5}})


@pytest.fixture(scope="module")
def people():
    """The weights cannot know that here, two rows with another postcode are two people."""
    rows = make_people(120)
    namesakes = rows.drop_duplicates("entity").dropna()[:20].copy()
    namesakes["postcode"] = [str(900_000 + 1_117 * n) for n in range(20)]
    namesakes["birth_date"] = None
    namesakes["street"] = None
    namesakes["entity"] += 1000
    return [row | {"n": n} for n, row in enumerate(records(rows) + records(namesakes))]


def publish(project, rows, tiers=(TIER,), fields=("n", *FIELDS), source=None, **more):
    project.write("overrides.yaml", "")
    sources = {"a": {"id": "n"} if source is None else source}
    project.define(sources, {"match_on": list(tiers)}, overrides="overrides.yaml", **more)
    project.feed_records("a", 1, rows, list(fields))
    project.run(1)
    return teaching_of(project)


def teaching_of(project):
    return Teaching(project.spec, Publication.open(project.store), teachable_tiers(project.spec)[-1])


def answer(project, teaching, rows, count):
    """As the console does, which refuses a decision that goes against an earlier one."""
    asked = []
    clusters = Publication.open(project.store).merged.clusters
    for _ in range(count // 5):
        for one, other in (question.members for question in teaching.questions(project.spec, 5)):
            entries = teaching.decision((one, other), rows[one]["entity"] == rows[other]["entity"])
            refuse_contradictions(project.spec, clusters, entries, date(1))
            add_decision(project.spec, project.store, entries, Signature("asked", "Ann", date(1), "ann"))
            asked.append(frozenset((one, other)))
    return asked


def truth_file(project, rows):
    return project.write("truth.csv", "n,entity\n" + "".join(f"{row['n']},{row['entity']}\n" for row in rows))


def f1(project, rows):
    return json.loads(project.cli("evaluate", "--truth", truth_file(project, rows), "--json").stdout)["clusters"]["f1"]


def test_answers_teach_a_model_that_is_used_only_once_it_is_saved(project, people):
    teaching = publish(project, people)
    before = f1(project, people)
    untaught = teaching.taught(project.spec)
    assert [untaught] == list(Publication.open(project.store).merged.clusters.models)

    asked = answer(project, teaching, people, 10)
    answers = teaching.answers(project.spec)
    assert len(set(asked)) == answers.same + answers.different == 10
    model = teaching.taught(project.spec)
    manifest = project.run(1)
    assert manifest.clusters.models == [untaught.model_dump(mode="json")]
    assert not any(one.problem for one in manifest.clusters.applied_overrides)
    assert teaching_of(project).taught(project.spec) == model

    assert plan(with_model(project.spec, 0, model), project.store, manifest)[0].entities
    assert project.spec.model_files == [save_model(project.spec, 0, model)] == [project.folder / "cars_model.yaml"]
    assert "out of date" in project.cli("status").stdout
    project.run(1)
    assert teaching_of(project).taught(project.spec) == model  # the answers do not count twice

    project.write("overrides.yaml", "")
    project.run(1)
    assert f1(project, people) > before + 0.05
    text = (project.folder / "cars_model.yaml").read_text()
    assert not any(row["surname"] in text for row in people if len(row["surname"] or "") > 6)


def test_a_truth_file_teaches_and_the_evidence_shows_it(project, people):
    publish(project, people)
    before = f1(project, people)
    file = project.folder / "cars_model.yaml"
    assert "nothing to teach from" in project.cli("learn", "--model", file, "--decisions").stderr
    values = project.write("values.csv", "n,surname\n1,Holm\n")
    assert "needs a column 'entity'" in project.cli("learn", "--model", file, "--truth", values).stderr
    assert not file.exists()

    said = project.cli("learn", "--model", file, "--truth", truth_file(project, people)).stdout
    [model] = load_models(file)
    assert f"answers: {model.taught.same} same, {model.taught.different} different" in said
    assert "The next run uses them" in said
    project.run(1)
    assert f1(project, people) > before + 0.05
    row = next(row for row in people if all(row[field] for field in FIELDS))
    record = {field: row[field] for field in FIELDS} | {"surname": row["surname"] + "e"}
    assert "(a steward's answers)" in match_record(project.spec_file, record, store=project.store_location)["bits"]


def test_earlier_decisions_are_answers_and_plain_freezing_ignores_them(project, people):
    teaching = publish(project, people)
    project.write(
        "overrides.yaml",
        """
- {link: [{n: 1}, {n: 2}, {n: 3}], reason: three pairs}
- {link: [{n: 2}, {n: 1}], reason: one of those again}
- {keep_apart: [{n: 4}, {n: 5}], reason: one pair}
- {take_out: {n: 6}, out_of: [{n: 7}, {n: 8}], seen: 2026-03-01, reason: two pairs}
- {keep_apart: [{n: 9}, {n: 10}], until: 2026-02-01, reason: over}
- {link: [{n: 11}, {n: 9999}], reason: no such row}
""",
    )
    assert teaching.answers(project.spec) == Answers(same=3, different=3)
    file = project.folder / "weights.yaml"
    project.cli("learn", "--model", file)
    assert not load_models(file)[0].taught
    assert "from 6 answers: 3 same, 3 different" in project.cli("learn", "--model", file, "--decisions").stdout


def test_it_asks_nothing_that_a_key_settles(project, people):
    keyed = [row | {"key": row["entity"] if row["entity"] % 2 else None} for row in people]
    teaching = publish(project, keyed, tiers=[["key"], TIER], fields=["n", "key", *FIELDS])
    asked = [question.members for question in teaching.questions(project.spec, 100)]
    assert len(asked) > 10
    assert not any(keyed[one]["key"] and keyed[other]["key"] for one, other in asked)


def test_rows_without_an_id_can_be_answered_about_although_they_have_twins(project, people):
    teaching = publish(project, people * 2, fields=FIELDS, source={})
    assert len(answer(project, teaching, people * 2, 5)) == 5
    answers = teaching.answers(project.spec)
    assert answers.same + answers.different == 5


def test_no_shift_undoes_what_a_type_rules_out(project):
    project.write("cars_model.yaml", "- {similar: [name], by_text: {cut: 0.9}, taught: {any_pair: 30}}")
    names = ["Oak Motors Fund 1", "Oak Motors Fund 2", "Birch Haulage", "Birch Haulage North"]
    rows = [{"n": n, "name": name} for n, name in enumerate(names)]
    project.define({"a": {"id": "n"}}, {"match_on": [{"similar": ["name"]}]}, fields={"name": "company_name"})
    project.feed_records("a", 1, rows, ["n", "name"])
    project.run(1)
    assert [name[:3] for (name,) in project.values(1, "name")] == ["Bir", "Oak", "Oak"]


def test_saving_keeps_other_models_and_never_replaces_another_kind_of_file(project):
    project.define(merge={"match_on": [["vin"], {"similar": ["von"], "threshold": 0.9}, {"similar": ["name"]}]})
    assert teachable_tiers(project.spec) == [2]
    file = project.write("cars_model.yaml", "name: cars_model\n")
    assert not project.spec.frozen_models
    with pytest.raises(MergeError, match="is not a model"):
        save_model(project.spec, 2, BY_TEXT)

    file.write_text("- {similar: [town], by_text: {cut: 0.7}}")
    assert not project.spec.frozen_models
    for _ in range(2):
        save_model(project.spec, 2, BY_TEXT)
    assert [model.similar for model in load_models(file)] == [("town",), ("name",)]
    assert project.spec.frozen_models == {2: BY_TEXT}
    assert "taught" not in BY_TEXT.model_dump()  # which its fingerprint is made of

    project.write("own.yaml", "- {similar: [name], by_text: {cut: 0.7}}")
    project.define(merge={"match_on": [{"similar": ["name"], "model": "own.yaml"}]})
    assert save_model(project.spec, 0, BY_TEXT) == project.folder / "own.yaml"
    project.write("own.yaml", "- {similar: [name], by_text: {cut: 0.7}, taught: {fields: {nmae: [1, 1]}}}")
    with pytest.raises(SpecError, match="`taught` names 'nmae'"):
        project.run(1)


@needs_data
@pytest.mark.parametrize(("name", "least"), one_in(2, [("settlements", 0.98), ("chicago", 0.95)]))
def test_a_hundred_answers_reach_the_score(name, least):
    assert list(teach(name, after=[100]))[-1].f1 >= least


def every_set():
    names = list(linkage.all_sets()) if linkage.FOLDER.is_dir() else []
    return [("customers", True), *((name, False) for name in names)]


@needs_data
@pytest.mark.parametrize(("name", "is_typed"), one_in(100, every_set()))
def test_answers_do_no_harm(name, is_typed):
    untaught, *taught = teach(name, is_typed, after=ANSWERS if THOROUGH else ANSWERS[:1])
    for found in taught:
        assert found.f1 >= untaught.f1 - 0.01 if found.true else found.false <= untaught.false

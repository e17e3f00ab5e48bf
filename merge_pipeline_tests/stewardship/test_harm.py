"""The queue's order by expected harm, its patterns, and what a card marks."""

import random

import numpy as np
import pydantic
import pytest
import yaml

from benchmarks import queue_order
from merge_pipeline.errors import NotFoundError
from merge_pipeline.spec.review_kinds import REVIEW_KINDS
from merge_pipeline.stewardship import deciding
from merge_pipeline.stewardship.choices import choices, choices_for_all
from merge_pipeline.stewardship.queue import Queue
from merge_pipeline.store.publication import Publication
from merge_pipeline_tests.helpers import needs_data
from merge_pipeline_tests.project import date

HEADER = "tax,phone,name,town"
SPEC = {"merge": {"match_on": [["tax"], ["phone"]]}}


def word(seed):
    return "".join(random.Random(seed).choices("abcdefghijklmnopqrstuvwxyz", k=9))


def row(tax, phone, person):
    return f"T{tax},P{phone},{word(person)},{word(-1 - person)}"


SECOND_PHONES = [row(n, phone, n) for n in range(30) for phone in (n, 100 + n)]
SHARED_PHONES = [row(tax, n, tax) for n in range(200, 230) for tax in (n, 100 + n)]


def queue_of(project, *rows, day=1, spec=SPEC, header=HEADER):
    project.feed("a", day, *rows, header=header)
    (project.folder / "overrides.yaml").touch()
    project.define(**spec, overrides="overrides.yaml").run(day)
    publication = Publication.open(project.store, date(day))
    return Queue(publication.key_spec, publication.merged.clusters, publication.merged.recipe)


def cards(queue, most_rows=8, private=()):
    return queue.items(queue.folded(queue.worst_first), most_rows, private)


def decide(project, entries):
    project.write("overrides.yaml", yaml.safe_dump([entry | {"reason": "seen"} for entry in entries]))


def marked(item):
    return [one.number for one in item.rows if one.is_cause]


def test_a_stranger_comes_before_a_duplicate_and_both_before_what_is_harmless(project):
    duplicate = [row(500, 500, 500), row(777, 500, 500)]
    stranger = [row(600, 600, 600), row(600, 600, 601).replace("P600", "")]
    queue = queue_of(project, *SECOND_PHONES, *SHARED_PHONES, *duplicate, *stranger)
    found = cards(queue)
    assert [(item.kind.name, bool(queue.pattern_of(item.number))) for item in found] == [
        ("suspect", False),
        ("conflict", False),
        ("conflict", True),
        ("key_disagreement", True),
    ]
    assert found[1].doubt == (
        "Compared with a row 121, a row 122 agrees on name and town, and differs on tax. "
        "They are probably one entity, whose 2 rows are published apart."
    )
    assert sorted(pattern.meaning for pattern in queue.patterns) == [
        "30 entities have rows that differ on phone, and none looks wrong: in most, the rows agree on name and town.",
        '30 items say "One key, several entities" (phone), and none looks wrong: '
        "in most, the rows differ on name and town.",
    ]
    assert sorted(queue.worst_first) == list(range(len(queue)))
    assert queue.worst_among_first(5)[0] == queue.worst_first[0]
    # When its first item has been decided, the next stands for the pattern.
    assert len(queue.folded(queue.worst_first[queue.worst_first != found[2].number])) == 4


@pytest.mark.parametrize("is_one_wrong_today", [True, False])
def test_the_rule_of_a_pattern_closes_its_like_on_later_days_but_nothing_that_looks_wrong(project, is_one_wrong_today):
    wrong = [row(500, 500, 500), row(777, 500, 500), row(600, 600, 600), row(600, 601, 601)]
    queue = queue_of(project, *SECOND_PHONES, *SHARED_PHONES, *wrong * is_one_wrong_today)
    entries = [entry for pattern in queue.patterns for entry in deciding.on_pattern(queue, date(1), pattern.id)]
    assert [entry["when"] for entry in entries] == [pattern.when for pattern in queue.patterns]
    decide(project, entries)

    harmless = [row(40, 40, 40), row(40, 140, 40), row(240, 240, 240), row(340, 240, 340)]
    later = queue_of(project, *SECOND_PHONES, *SHARED_PHONES, *wrong, *harmless, day=2)
    assert {(item.kind.name, item.rows[0].values["tax"]) for item in cards(later)} == {
        ("conflict", "T500"),
        ("key_disagreement", "T600"),
        ("suspect", "T600"),
    }


def test_an_item_that_is_too_long_for_a_rule_is_closed_by_name(project):
    queue = queue_of(project, *SECOND_PHONES, *(row(50, phone, 50) for phone in range(700, 760)))
    assert len(queue.patterns[0].beyond_rule) == 1
    decide(project, deciding.on_pattern(queue, date(1), 0))
    assert project.run(1).clusters.review_counts == {}
    with pytest.raises(NotFoundError):
        deciding.on_pattern(queue, date(1), 1)


def test_the_edit_of_the_spec_settles_the_pattern(project):
    [pattern] = queue_of(project, *SECOND_PHONES).patterns
    golden = project.values(1, "tax", "phone")
    assert not len(queue_of(project, *SECOND_PHONES, spec=yaml.safe_load(pattern.spec_edit)))
    assert project.values(1, "tax", "phone") == golden


def test_colleagues_who_share_a_key_are_no_pattern_however_many_they_are(project):
    rows = [f"T{n},{word(person)},{word(-1 - n)}" for n in range(60) for person in (n, 100 + n)]
    queue = queue_of(project, *rows, spec={"merge": {"match_on": ["tax"]}}, header="tax,name,employer")
    assert (len(queue), queue.patterns) == (60, [])


def test_a_pattern_with_only_keys_to_go_by_says_so(project):
    [pattern] = queue_of(project, *(f"T{n},P{n // 2}" for n in range(200)), header="tax,phone").patterns
    assert pattern.meaning.endswith("so look at a few before you close them all.")


@pytest.mark.parametrize("size", [12, 230])
def test_a_long_card_shows_the_stranger_and_offers_to_take_it_out(project, size):
    rows = [row(1, 1, 1)] * size
    rows[-2] = row(1, 1, 2)
    spec = {"merge": SPEC["merge"] | {"max_rows_per_key": 300}}
    queue = queue_of(project, *rows, *(row(n, n, n) for n in range(10, 40)), spec=spec)
    [item] = cards(queue)
    assert (len(item.rows), marked(item)) == (8, [str(size - 1)])
    take_out, leave = choices(item)
    assert (take_out.hotkey, take_out.label, leave.hotkey) == ("t", f"Take out a row {size - 1}", "r")
    decide(project, deciding.on_items(queue, date(1), np.array([item.number]), take_out.key))
    project.run(1)
    assert [name for tax, name in project.values(1, "tax", "name") if tax == "T1"] == [word(1), word(2)]


def test_the_smaller_side_is_marked_even_if_it_comes_first(project):
    queue = queue_of(project, *[row(1, 1, 2)] * 2, *[row(1, 1, 1)] * 3, *(row(n, n, n) for n in range(10, 40)))
    assert marked(*cards(queue)) == ["1", "2"]


def test_a_letter_means_the_same_on_every_card(project):
    rows = ["V1,O1", "V2,O1", "V3,O3", "V4,O3", "V5,O3", "V6,O6", "V6,O7", "V6,O8"]
    queue = queue_of(project, *rows, header="tax,phone")
    offered = {
        len(item.entities): {one.hotkey: one.key.split("-")[0] for one in choices(item)} for item in cards(queue)
    }
    assert offered == {
        1: {"t": "take_out", "1": "take_out", "2": "take_out", "r": "dismiss"},
        2: {"s": "same", "d": "different"},
        3: {"1": "same", "2": "same", "3": "same", "s": "same", "d": "different", "r": "dismiss"},
    }
    conflicts = np.flatnonzero(queue.kind == list(REVIEW_KINDS).index("conflict"))
    assert list(choices_for_all(queue, conflicts)) == ["same", "different", "dismiss"]
    assert list(choices_for_all(queue, queue.worst_first)) == ["dismiss"]


def test_a_row_that_fits_two_entities_is_marked_and_they_cannot_each_be_the_same(project):
    queue = queue_of(project, "V1,O7", "V2,O7", ",O7", header="tax,phone")
    [item] = (item for item in cards(queue) if item.kind.name == "ambiguous")
    assert marked(item) == ["3"]
    assert list(choices_for_all(queue, queue.worst_first)) == ["different", "dismiss"]


def test_the_name_stands_open_and_a_private_one_is_not_told(project):
    queue = queue_of(project, row(1, 1, 1), row(2, 1, 1))
    [item] = cards(queue)
    assert (item.telling_fields, list(item.names.values())) == (["tax", "phone", "name"], [word(1)] * 2)
    [item] = cards(queue, private={"name", "tax"})
    assert list(item.names.values()) == ["P1", "P1"]


def test_a_pattern_can_only_be_closed():
    signed = {"reason": "tickers", "author": "Ann", "pattern": 0}
    assert deciding.Request(**signed, choice="dismiss").pattern == 0
    with pytest.raises(pydantic.ValidationError, match="is dismiss"):
        deciding.Request(**signed, choice="same")


@needs_data
def test_keys_that_are_planted_in_febrl_come_first(tmp_path):
    queue, is_planted = queue_order.febrl_queue(tmp_path, ["dataset3"], queue_order.FEBRL_TIERS["two keys"], seed=7)
    holding, marking = queue_order.planted_among_first_ten(queue, is_planted)
    assert (holding >= 9, marking >= 8) == (True, True)

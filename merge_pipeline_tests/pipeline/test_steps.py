"""Taking a list of steps in one process."""

import weakref

import numpy as np

from merge_pipeline.steps import Step, in_a_row, results_of, run_steps


def test_steps_of_one_name_get_names_of_their_own():
    row = in_a_row([Step("match_a_b", "", lambda context, count: count + 1)] * 3)
    assert len({step.name for step in row}) == 3
    assert run_steps(row, None, 0) == 3


def test_only_the_steps_that_lead_to_a_wanted_result_are_taken():
    steps = [
        Step("given", "", lambda context, number: number),
        Step("unwanted", "", lambda context, number: 1 / 0, after=["given"]),
        Step("doubled", "", lambda context, number: number * 2, after=["given"]),
    ]
    assert results_of(["doubled", "given"], steps, None, [4]) == [8, 4]


def test_a_result_is_let_go_once_no_later_step_takes_it():
    steps = [
        Step("large", "", lambda context: np.zeros(1)),
        Step("watch", "", lambda context, large: weakref.ref(large)),
        Step("is_gone", "", lambda context, watched: watched() is None),
    ]
    assert run_steps(in_a_row(steps), None)

import multiprocessing

import pytest


@pytest.fixture
def processes():
    context = multiprocessing.get_context("forkserver")
    tests = ["merge_pipeline_tests.store.test_interruptions", "merge_pipeline_tests.store.test_events"]
    context.set_forkserver_preload(
        [*tests, "merge_pipeline.stewardship.erasing.erase", "merge_pipeline.cli.explanation"]
    )
    return context

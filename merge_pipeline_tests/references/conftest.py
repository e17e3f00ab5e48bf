import pytest

from merge_pipeline_tests.references.family import Family


@pytest.fixture
def family(tmp_path):
    return Family(tmp_path).with_rows()

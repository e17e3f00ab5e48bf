import pytest

from merge_pipeline.orchestration.instance import open_instance


@pytest.fixture
def instance(project):
    """The one that `run` uses, so that a test sees its runs too."""
    with open_instance(project.spec, str(project.store_location)) as (instance, _):
        yield instance

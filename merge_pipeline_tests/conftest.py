import pytest

from merge_pipeline_tests.project import Project


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    for name in ("DAGSTER_HOME", "MERGE_PIPELINE_STORE", "MERGE_PIPELINE_SPECS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)

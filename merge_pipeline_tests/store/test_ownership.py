"""Which spec may write to a store's folder, and which sources it may drop."""

import shutil

import pytest

from merge_pipeline import MergeError
from merge_pipeline.store.ownership import claim
from merge_pipeline_tests.project import Project


def take(project):
    """What every command does before it writes."""
    claim(project.spec, project.store)


def elsewhere(owner):
    """A spec with the same file name in another folder, on the same store."""
    other = Project(owner.folder / "elsewhere")
    other.store_location = owner.store_location
    return other


@pytest.fixture
def with_history(project):
    project.feed("a", 0, "V0,,0")
    project.feed("a", 1, "V1,,1")
    project.run(1)
    return project


def test_a_copy_in_another_folder_is_refused_since_its_paths_lead_to_other_files(project):
    take(project)
    with pytest.raises(MergeError, match="this is another spec with the name 'cars'"):
        take(elsewhere(project))


def test_a_second_deployment_that_reads_the_same_files_goes_on_until_they_differ(project):
    sources = {"a": {"path": f"{project.folder}/a/{{date}}.csv"}}
    take(project.define(sources))
    take(elsewhere(project).define(sources))
    with pytest.raises(MergeError, match=r"belongs to .*elsewhere"):
        take(project.define({"a": {"path": f"{project.folder}/test/{{date}}.csv"}}))


def test_a_moved_spec_may_get_new_paths_or_a_new_file_name_but_not_both(project):
    take(project)
    project.spec_file.unlink()
    take(moved := elsewhere(project).define({"a": {"path": "../a/{date}.csv"}}))
    moved.spec_file = moved.spec_file.rename(moved.folder / "other.yaml")
    with pytest.raises(MergeError, match="merge-pipeline adopt"):
        take(moved.define())


def test_a_backup_of_the_spec_with_its_store_is_its_own_owner(project):
    take(original := Project(project.folder / "original"))
    shutil.copytree(original.folder, project.folder / "backup")
    take(Project(project.folder / "backup"))


def test_a_renamed_source_goes_on_only_if_it_has_a_file_for_every_kept_date(with_history):
    with_history.define("b").feed("b", 1, "V1,,1")
    with pytest.raises(MergeError, match="history of a source 'a'"):
        take(with_history)
    with_history.feed("b", 0, "V0,,0")
    take(with_history)


def test_a_source_that_was_dropped_on_purpose_is_not_asked_about_again(with_history):
    with_history.define("b").cli("adopt")
    for sources in ("bc", "bcd"):
        take(with_history.define(sources))


def test_adopting_a_store_that_is_not_there_makes_none(project):
    assert "there is no store in" in project.cli("adopt").stderr
    assert not project.store_location.exists()

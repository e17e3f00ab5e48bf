"""Keeping golden ids: following rows and clusters from one merge to another, so that an id stays with its entity.

    same_rows.py    which row is which
    tracking.py     which of an entity's rows count
    succession.py   which cluster the entity goes on in
    keep.py         which id each cluster takes
    memory.py       what the next day must be told
    retired.py      where each id that is out of use leads

merge_pipeline_tests/identity/model.py has the same rules a row at a time, under the same names.
"""

"""A version for each stage whose result the store keeps and uses again.

Raise a stage's version whenever it gives another result for the same input. Every store then works its cached results
out again, which can mean reading years of snapshots. No other change of the code or of a library costs anything.
`test_stage_versions.py` fails when a result changes and its version does not.
"""

from merge_pipeline.records import fingerprint

OF_STATES = {"reading": 1, "cleaning": 1, "checking": 1, "carrying": 1}
OF_DRAFTS = {"matching": 4, "identity": 3, "decisions": 1}


def state_version() -> str:
    return fingerprint(OF_STATES)


def draft_version() -> str:
    return fingerprint(OF_STATES, OF_DRAFTS)

"""Noting the checksums of input files that were touched, as by a chmod, so that a sensor reads each only once."""

import contextlib
import datetime as dt
import time

from merge_pipeline.inputs.day_inputs import Inputs
from merge_pipeline.inputs.history import CHECKSUMS, Checksums

SECONDS_A_TICK = 15


def note_checksums(inputs: Inputs, until: dt.date) -> bool:
    """Whether all are known. If not, the next call goes on."""
    deadline = time.monotonic() + SECONDS_A_TICK
    is_done = True
    for history in (timeline.history for timeline in inputs.timelines.values()):
        touched = {history.checksum_key(file): (date, file) for date, files in history.unrecorded() for file in files}
        before = dict(history.checksums) if touched else {}
        for key, (date, file) in touched.items():
            if date <= until and key not in before and is_done:
                history.checksum_of(file)
                is_done = time.monotonic() < deadline
        if touched and (noted := {key: one for key, one in history.checksums.items() if key in touched}) != before:
            with contextlib.suppress(OSError):  # A lost write costs only time.
                inputs.store.folder.write(f"{CHECKSUMS}/{history.source.name}.json", Checksums(by_file=noted))
    return is_done

"""One path as seen from another, written the same way on every system."""

import os
from pathlib import Path


def relative_path(path: Path, start: Path | str) -> str:
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:  # On Windows, none leads from one drive to another.
        return path.absolute().as_posix()

"""A hint for compiled loops that jump about in memory."""

import numpy as np

AHEAD = 16  # turns of a loop, which is about as long as memory takes to answer


def prefetch(array: np.ndarray, index: int) -> None:
    """Start fetching an item that will soon be needed. Any index is safe, and uncompiled code does nothing."""

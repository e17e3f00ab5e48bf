"""How large a file may be. Each limit is tested before the memory that it guards is taken."""

from merge_pipeline.errors import MergeError

MAX_BYTES = 8 << 30
MAX_RATIO = 500
MAX_COLUMNS = 20_000
MAX_ROW_BYTES = 16 << 20
MAX_CELLS = 100_000_000
BYTES_THAT_ALWAYS_FIT = 64 << 20
_CELLS_THAT_ALWAYS_FIT = 5_000_000
_MOST_CELLS_FOR_A_VALUE = 50


def refuse_oversized(name: str, size: int, packed_size: int) -> None:
    if size > MAX_BYTES:
        raise MergeError(f"{name}: is over the limit of {MAX_BYTES >> 30} GB. Split it, and use * in the path.")
    if size > max(packed_size * MAX_RATIO, BYTES_THAT_ALWAYS_FIT):
        raise MergeError(f"{name}: unpacks to over {MAX_RATIO} times its size. If it is sound, unpack it first.")


def refuse_too_wide(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise MergeError(f"{name}: has over {MAX_COLUMNS:,} columns or different keys, which is the limit.")


def is_too_sparse(cells: int, values: int) -> bool:
    """An empty cell takes memory too, so a few values that lie far apart can take gigabytes."""
    return cells > max(_CELLS_THAT_ALWAYS_FIT, values * _MOST_CELLS_FOR_A_VALUE)

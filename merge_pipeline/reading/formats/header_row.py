"""Finding the header among a file's first rows, below any title."""

from collections import Counter
from collections.abc import Collection, Sequence

from merge_pipeline.reading.headers import squash

ROWS_SEARCHED = 100


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> tuple[int, tuple[int, ...]]:
    """The header's index, and a score by which to compare ways of splitting the same file."""
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    known = [len({squash(cell) for cell in row if len(cell) < 200}.intersection(expected)) for row in filled]
    if any(known):
        index = max(range(len(rows)), key=lambda i: (known[i], len(rows[i]) > 1 and len(filled[i]) > 1, -i))
    else:
        usual = Counter(len(row) for row in filled if len(row) > 1).most_common(1)  # notes may outnumber the rows
        enough = usual[0][0] if usual else int(any(filled))
        index = next(i for i, row in enumerate(filled) if len(row) >= max(enough * 0.8, min(enough, 2)))
    fitting = sum(len(row) == len(rows[index]) for row in rows[index:])
    return index, (known[index], len(rows[index]) > 1, fitting, len(rows[index]))

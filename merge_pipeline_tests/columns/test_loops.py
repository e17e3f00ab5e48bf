"""The loops against plain Python and Arrow."""

import os
import random
import subprocess
import sys
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from merge_pipeline.columns import arrays, encoding, groups, hashing, lookup, taking
from merge_pipeline.columns.arrays import TEXT


@pytest.fixture
def without_shortcuts(either_way, monkeypatch):
    """Few values are otherwise left to Arrow."""
    for module, name in ((encoding, "FITS_IN_CACHE"), (lookup, "FITS_IN_CACHE"), (taking, "_WORTH_A_LOOP")):
        monkeypatch.setattr(module, name, 0)
    monkeypatch.setattr(arrays, "_SPAN_ROWS", 64)


def random_texts(rng, count):
    """Of every length around a word's, and some differ only in their last byte."""
    stems = ["", "a", "é" * 3, "1234567", "12345678", "x" * 15, "y" * 16, "\0" * 8]
    return [None if rng.random() < 0.2 else rng.choice(stems) + rng.choice(["", "0", "1"]) for _ in range(count)]


def codes_by_hand(values):
    seen = {}
    return [-1 if value is None else seen.setdefault(value, len(seen)) for value in values]


@pytest.mark.usefixtures("without_shortcuts")
@pytest.mark.parametrize("count", [0, 1, 2, 9, 700])
def test_equal_values_and_no_others_share_a_code(count):
    rng = random.Random(count)
    texts = random_texts(rng, count + 3)
    numbers = [rng.choice([None, 0, -1, 2**63 - 1, rng.randrange(300) << 32]) for _ in range(count)]
    assert encoding.encode(pa.array(texts, TEXT)[3:]).tolist() == codes_by_hand(texts[3:])
    assert encoding.encode(pa.array(numbers, pa.int64())).tolist() == codes_by_hand(numbers)


@pytest.mark.usefixtures("without_shortcuts")
def test_texts_whose_hashes_collide_stay_apart(monkeypatch):
    monkeypatch.setattr(encoding, "hash_values", lambda values: np.zeros(len(values), np.uint64))
    texts = random_texts(random.Random(0), 300)
    assert encoding.encode(pa.array(texts, TEXT)).tolist() == codes_by_hand(texts)


@pytest.mark.usefixtures("without_shortcuts")
def test_a_texts_hash_does_not_depend_on_where_it_stands():
    texts = random_texts(random.Random(1), 200)
    alone = [int(hashing.hash_values(pa.array([text], TEXT))[0]) for text in texts]
    assert hashing.hash_values(pa.array(texts, TEXT)).tolist() == alone
    assert len(set(alone)) == len(set(texts))


@pytest.mark.usefixtures("without_shortcuts")
@pytest.mark.parametrize("kind", [TEXT, pa.dictionary(pa.int32(), TEXT), pa.int64(), pa.float64(), pa.int8()], ids=str)
def test_taking_rows_is_as_in_arrow_and_hides_nothing_under_nulls(kind):
    rng = random.Random(2)
    is_text = kind not in (pa.int64(), pa.float64(), pa.int8())
    values = random_texts(rng, 67) if is_text else [rng.choice([None, -7, 99]) for _ in range(67)]
    column = pa.array(values, kind)[3:]
    rows = np.array([rng.randrange(-1, len(column)) for _ in range(300)] + [-1, len(column) - 1])
    taken = taking.take(column, rows)
    taken.validate(full=True)
    assert taken.to_pylist() == [None if row < 0 else values[3 + row] for row in rows]
    if kind == pa.int64():
        assert np.frombuffer(taken.buffers()[1], np.int64).tolist() == taken.fill_null(0).to_pylist()


@pytest.mark.usefixtures("without_shortcuts")
def test_pairs_of_texts_are_equal_only_if_every_byte_is():
    texts = pa.array(["", "a", "a" * 8, "a" * 9, "a" * 8 + "b", "a" * 9], TEXT)
    rows, other_rows = np.divmod(np.arange(36), 6)
    expected = [texts[row] == texts[other] for row, other in zip(rows, other_rows, strict=True)]
    assert taking.are_equal(texts, rows, texts, other_rows).tolist() == expected


@pytest.mark.usefixtures("without_shortcuts")
def test_finding_sorting_and_joining():
    rng = np.random.default_rng(3)
    hashes, others = (rng.integers(400, size=500).astype(np.uint64) << np.uint64(50) for _ in range(2))
    listed = others.tolist()
    assert lookup.index_in(hashes, others).tolist() == [listed.index(h) if h in listed else -1 for h in hashes.tolist()]
    few = np.append(others[[7, 3, 7]] + np.uint64([0, 0, 1]), hashes[:9])
    assert lookup.index_in(few, others).tolist() == [listed.index(h) if h in listed else -1 for h in few.tolist()]
    seen = Counter()
    assert lookup.place_among_equals(others).tolist() == [seen.update([h]) or seen[h] - 1 for h in listed]

    codes = rng.integers(70_000, size=900) // 100 * 100
    assert groups.sort_by(codes)[0].tolist() == np.argsort(codes, kind="stable").tolist()
    assert groups.join_sets(np.arange(6), np.array([5, 3, 4]), np.array([3, 1, 2])).tolist() == [0, 1, 2, 1, 2, 1]


@pytest.mark.usefixtures("without_shortcuts")
@pytest.mark.parametrize("kind", [np.int8, np.int32, np.int64, np.float32])
def test_taking_numbers_gives_a_chosen_one_for_no_row(kind):
    rows = np.random.default_rng(4).integers(-1, 50, 300)
    taken = taking.take_numbers(np.arange(-25, 25, dtype=kind), rows, -99)
    assert (taken.dtype, taken.tolist()) == (kind, [-99 if row < 0 else row - 25 for row in rows])


def test_a_few_rows_of_a_table_in_batches():
    batches = [pa.table({"n": range(n, n + 40), "text": pa.array([str(n)] * 40).dictionary_encode()}) for n in (0, 40)]
    taken = taking.take_table(pa.concat_tables(batches), np.array([41, 0, 79, 41]))
    assert taken.to_pydict() == {"n": [41, 0, 79, 41], "text": ["40", "0", "40", "40"]}


def test_a_small_day_compiles_nothing():
    program = """
import sys, pyarrow, merge_pipeline
table = pyarrow.table({"k": [str(n) for n in range(500)]})
golden = merge_pipeline.merge({"merge": {"match_on": [["k"]]}}, {"a": table, "b": table}).arrow()
print(golden.num_rows, "numba" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "500 False\n"


def test_a_loop_is_compiled_even_where_no_cache_can_be_kept():
    """Numba finds no place for the cache of a function that has no file."""
    program = """
import numpy
from merge_pipeline.columns.loops import loop
exec("def total(numbers): return numbers.sum()")
print(loop(total)(numpy.ones(50_000, int)))"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "50000\n"


def test_a_damaged_or_stale_cache_is_compiled_again(tmp_path):
    (tmp_path / "adding.py").write_text("""
import numpy, constants
from merge_pipeline.columns.loops import loop
@loop
def total(numbers): return numbers.sum() + constants.MORE
print(total(numpy.ones(50_000, int)), total(numpy.ones(50_000)))""")

    def totals(more, rivals=1):
        (tmp_path / "constants.py").write_text(f"MORE = {more}")
        command, environment = [sys.executable, "-B", "-c", "import adding"], os.environ | {"NUMBA_CACHE_DIR": "cache"}
        runs = [subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) for _ in range(rivals)]
        return {run.communicate()[0].decode().strip() for run in runs}

    assert totals(1, rivals=3) == {"50001 50001.0"}
    assert totals(2) == {"50002 50002.0"}
    for file in (files := list(tmp_path.rglob("*.nbi"))):
        file.write_bytes(file.read_bytes()[:40])
    assert (len(files), totals(2)) == (4, {"50002 50002.0"})

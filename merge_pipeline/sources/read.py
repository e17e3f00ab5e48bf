"""Choosing the reader for a file."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from merge_pipeline.sources.formats.delimited import read_delimited
from merge_pipeline.sources.formats.parquet import read_parquet
from merge_pipeline.sources.headers import expected_headers
from merge_pipeline.sources.raw import RawTable
from merge_pipeline.spec import Source, Spec

_READERS = {"csv": read_delimited, "parquet": read_parquet}
_EXTENSIONS = {".parquet": "parquet", ".pq": "parquet"}


def read_file(spec: Spec, source: Source, name: str, content: bytes) -> Iterator[RawTable]:
    kind = source.format or _EXTENSIONS.get(PurePosixPath(name).suffix.lower(), "csv")
    yield _READERS[kind](content, name, source, expected_headers(spec, source))

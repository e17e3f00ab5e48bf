"""Searching every byte of a store, whatever it is packed in. This knows file formats, and nothing of the product."""

import gzip
import io
import json
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq


def files_with(folder, *texts):
    forms = {form.lower().encode() for text in texts for form in (text, json.dumps(text)[1:-1])}
    files = (file for file in sorted(folder.rglob("*")) if file.is_file())
    return [
        str(file.relative_to(folder))
        for file in files
        if any(form in content.lower() for content in (bytes(file), *unpacked(file.read_bytes())) for form in forms)
    ]


def unpacked(content):
    yield content
    if content.startswith(b"\x28\xb5\x2f\xfd"):
        yield from unpacked(pa.CompressedInputStream(pa.BufferReader(content), "zstd").read())
    elif content.startswith(b"\x1f\x8b"):
        yield from unpacked(gzip.decompress(content))
    elif content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                yield from unpacked(archive.read(name))
    elif content.startswith((b"ARROW1", b"PAR1")):
        file = pa.BufferReader(content)
        table = pa.ipc.open_file(file).read_all() if content.startswith(b"ARROW1") else pq.read_table(file)
        # Whole buffers, so that a dictionary's unused values and the bytes under a null are seen too.
        for chunk in (chunk for column in table.columns for chunk in column.chunks):
            buffers = [*chunk.buffers(), *(chunk.dictionary.buffers() if hasattr(chunk, "dictionary") else ())]
            yield from (buffer.to_pybytes() for buffer in buffers if buffer)

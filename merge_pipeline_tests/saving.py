"""The bytes of files in several formats."""

import io
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter


def zipped(**files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(f"{name}.csv", text)
    return content.getvalue()


def workbook(**sheets):
    """A cell may be a pair of its value and its number format."""
    with xlsxwriter.Workbook(content := io.BytesIO(), {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for r, row in enumerate(rows):
                for c, cell in enumerate(row):
                    padded = isinstance(cell, tuple)
                    sheet.write(r, c, *((cell[0], book.add_format({"num_format": cell[1]})) if padded else [cell]))
    return content.getvalue()


def edited(book, old, new):
    """A workbook with a change to the XML of its first sheet."""
    with zipfile.ZipFile(io.BytesIO(book)) as parts, zipfile.ZipFile(content := io.BytesIO(), "w") as copy:
        assert old in parts.read("xl/worksheets/sheet1.xml")
        for name in parts.namelist():
            copy.writestr(name, parts.read(name).replace(old, new) if "sheet1.xml" in name else parts.read(name))
    return content.getvalue()


def parquet(records, **settings):
    pq.write_table(pa.Table.from_pylist(records), content := io.BytesIO(), **settings)
    return content.getvalue()

"""Copying a user's table with some cells changed, and all else as it was."""

import gzip
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.dataset
import pyarrow.parquet

from scanshift.base.spreadsheets import MAX_TITLE_ROWS, column_name, find_header
from scanshift.base.storage import whole
from scanshift.scores.table_files import as_numbers, cell_text
from scanshift.scores.workbooks import Workbook

DIGITS = 12
PARQUET, WORKBOOK = (".parquet", ".pq"), (".xlsx", ".xlsm")

# New values, by column and then by row, both as `read_table` gives them.
Changes = Mapping[str, pd.Series]


class Percent(float):
    """A number that is written with a percent sign."""


def _text(value: float | str, decimal: str = ".") -> str:
    if isinstance(value, str):
        return value
    return f"{value:.{DIGITS}g}".replace(".", decimal) + ("%" if isinstance(value, Percent) else "")


def _positions(header: list[str], columns: Collection[str]) -> dict[str, int]:
    """`read_table` gives some headers in lower case."""
    typed = [unicodedata.normalize("NFC", cell.strip().strip("\ufeff")) for cell in header]
    folded = [column_name(cell) for cell in typed]
    return {column: typed.index(column) if column in typed else folded.index(column) for column in columns}


def _records(text: str, delimiter: str) -> Iterator[tuple[list[str], str]]:
    """Each CSV record's cells exactly as they are written, quotes included, and its line ending."""
    plain = rf"[^{re.escape(delimiter)}\r\n]*"
    cell = re.compile(rf'( *"(?:[^"]|"")*+"{plain}|{plain})({re.escape(delimiter)}|\r\n|\r|\n|\Z)')
    cells = []
    for found in cell.finditer(text):
        cells.append(found[1])
        if found[2] != delimiter:
            yield cells, found[2]
            cells = []


def _written(value: float | str, old: str, delimiter: str, decimal: str) -> str:
    text = _text(value, decimal)
    if old.lstrip().startswith('"') or any(mark in text for mark in (delimiter, '"', "\r", "\n")):
        return '"' + text.replace('"', '""') + '"'
    return text


def _copy_csv(path: Path, out: Path, changes: Changes, required: Collection[str]) -> None:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8", newline="") as stream:
        lines = stream.readlines()
    head = "".join(line.rstrip("\r\n") + "\n" for line in lines[:MAX_TITLE_ROWS])
    layout = find_header(head.removeprefix("\ufeff"), required, path)
    records = list(_records("".join(lines[layout.title_rows :]), layout.delimiter))
    header = [cell.strip().strip("\ufeff").strip('"') for cell in records[0][0]]
    for column, position in _positions(header, changes).items():
        rows = [records[row - layout.title_rows - 1][0] for row in changes[column].index]
        decimal = "," if any("," in cells[position] for cells in rows) else "."
        for cells, value in zip(rows, changes[column], strict=True):
            cells[position] = _written(value, cells[position], layout.delimiter, decimal)
    with opener(out, "wt", encoding="utf-8", newline="") as stream:
        stream.writelines(lines[: layout.title_rows])
        stream.writelines(layout.delimiter.join(cells) + ending for cells, ending in records)


def _with_changes(table: pa.Table, changes: Changes, first_row: int) -> pa.Table:
    for column, position in _positions(table.column_names, changes).items():
        field, own = table.field(position), changes[column]
        own = own[(own.index >= first_row) & (own.index < first_row + len(table))]
        if pa.types.is_integer(field.type) or pa.types.is_decimal(field.type):  # cannot hold corrected scores
            field = field.with_type(pa.float64())
        kind = pa.float64() if pa.types.is_floating(field.type) else pa.string()
        changed = np.zeros(len(table), dtype=bool)
        changed[own.index - first_row] = True
        cells = [value if kind == pa.float64() else _text(value) for value in own.sort_index()]
        values = pa.array(cells, kind)
        merged = pyarrow.compute.replace_with_mask(table.column(position).cast(kind).combine_chunks(), changed, values)
        table = table.set_column(position, field, merged.cast(field.type))
    return table


def _copy_parquet(path: Path, out: Path, changes: Changes) -> None:
    first_row = 1
    for file in map(Path, sorted(pyarrow.dataset.dataset(path, format="parquet").files)):
        with pyarrow.parquet.ParquetFile(file) as stored:
            table = stored.read()
        copy = out / file.relative_to(path) if path.is_dir() else out
        copy.parent.mkdir(parents=True, exist_ok=True)
        pyarrow.parquet.write_table(_with_changes(table, changes, first_row), copy)
        first_row += len(table)


def _copy_workbook(path: Path, out: Path, changes: Changes, required: Collection[str]) -> list[str]:
    from scanshift.correction.workbook_copies import save_changed  # imports openpyxl

    stored = Workbook(path)
    found = stored.headers(lambda row: set(required) <= {column_name(cell_text(cell)) for cell in row})
    [(title, number)] = found.items()
    rows = list(stored.book[title].values)
    values: dict[tuple[int, int], float | str] = {}
    for column, position in _positions([cell_text(cell) for cell in rows[number]], changes).items():
        for row, value in changes[column].items():
            if isinstance(value, Percent):  # a cell that shows 23% is such a text, or holds 0.23
                value = _text(value) if isinstance(rows[row - 1][position], str) else value / 100
            values[row, position + 1] = value
    return save_changed(path, out, title, values)


def frame_with_changes(frame: pd.DataFrame, changes: Changes) -> pd.DataFrame:
    """A copy with the caller's own index and headers."""
    copy = frame.copy()
    for column, position in _positions([cell_text(name) for name in frame], changes).items():
        given, own = frame.iloc[:, position], changes[column]
        if pd.api.types.is_numeric_dtype(given):
            values = as_numbers(given).copy()
            values[own.index - 1] = own
        else:
            values = given.to_numpy(object, copy=True)
            values[own.index - 1] = [_text(value) for value in own]
        copy.isetitem(position, values)
    return copy


def copy_with_changes(path: Path, out: Path, changes: Changes, required: Collection[str]) -> list[str]:
    """Copy a table that `read_table` has read with these `required` columns. Returns what its user must know."""
    with whole(out) as scratch:
        if path.suffix.lower() in WORKBOOK:
            return _copy_workbook(path, scratch, changes, required)
        if path.is_dir() or path.suffix.lower() in PARQUET:
            _copy_parquet(path, scratch, changes)
        else:
            _copy_csv(path, scratch, changes, required)
    return []

"""CSV files as spreadsheets save and open them."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from scanshift.base.errors import InputError, listing

DELIMITERS = ",;\t|"
MAX_TITLE_ROWS = 20
FORMULA_START = r"'*[=+\-@\t\r]"


def defuse(text: str) -> str:
    """Keep a spreadsheet from running a user's text as a formula. `restore` undoes it."""
    return f"'{text}" if re.match(FORMULA_START, text) else text


def restore(text: str) -> str:
    return text[1:] if re.match(f"'{FORMULA_START}", text) else text


def column_name(cell: str) -> str:
    return cell.strip().strip("\ufeff").lower()


@dataclass(frozen=True)
class Layout:
    delimiter: str
    title_rows: int
    columns: list[str]


def read_text(path: Path, max_bytes: int) -> str:
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes // 10**6:,} MB.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. In a spreadsheet, save it as 'CSV UTF-8'.") from None


def find_header(text: str, required: Collection[str], path: Path) -> Layout:
    """The first row that names every required column gives the delimiter, and ends any title above it."""
    nearest: list[str] = []
    for number, line in enumerate(islice(io.StringIO(text), MAX_TITLE_ROWS)):
        for delimiter in DELIMITERS:
            try:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            except csv.Error:
                continue
            columns = [column_name(cell) for cell in cells]
            if set(required) <= set(columns):
                if twice := sorted({name for name in columns if name and columns.count(name) > 1}):
                    raise InputError(f"{path}: the header has {listing(twice)} more than once.")
                return Layout(delimiter, number, columns)
            nearest = max(nearest, columns, key=lambda names: (len(set(required) & set(names)), len(names) > 1))
    raise InputError(f"{path} needs a header with the columns {listing(required)}; found {listing(nearest)}.")


def aligned(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """A table for the terminal."""
    cells = [
        ["-" if cell is None else f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)

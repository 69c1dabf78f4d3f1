"""Copying an Excel workbook with some cells changed, and its formulas kept.

Only a spreadsheet program can compute a formula. One that does not depend on the changed cells keeps its stored result.
Any other is saved without one, so that no reader takes the old result for the new.
"""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import openpyxl
from openpyxl.cell import Cell
from openpyxl.formula import Tokenizer
from openpyxl.formula.tokenizer import Token, TokenizerError
from openpyxl.utils import range_boundaries
from openpyxl.utils.datetime import to_excel

from scanshift.scores.workbooks import workbook_bytes

Column = tuple[str, int]  # a sheet's title in lower case, and a column's number from 1
Place = tuple[str, str]  # a sheet's title, and a cell such as `C2`

INDIRECT = re.compile(r"INDIRECT\(|OFFSET\(", re.I)
FORMULA_CELL = re.compile(r'<c r="(\w+)"((?: s="\d+")?)[^>]*>(<f\b[^>]*>[^<]*</f>)<v\s*(?:/>|></v>)')


def _columns_read(cell: Cell, last_column: int) -> set[Column] | None:
    """None where a formula's text does not tell, as with named ranges and array formulas."""
    if not isinstance(cell.value, str) or INDIRECT.search(cell.value):
        return None
    columns = set[Column]()
    try:
        for token in Tokenizer(cell.value).items:
            if (token.type, token.subtype) != (Token.OPERAND, Token.RANGE):
                continue
            sheet, _, cells = token.value.rpartition("!")
            if not re.search(r"[\d:]", cells) or ":" in sheet:
                return None
            first, _, last, _ = range_boundaries(cells)
            title = (sheet.strip("'").replace("''", "'") or cell.parent.title).lower()
            columns |= {(title, number) for number in range(first or 1, (last or last_column) + 1)}
    except (TokenizerError, ValueError):
        return None
    return columns


def _independent(formulas: list[Cell], changed: set[Column], last_column: int) -> list[Cell]:
    """The formulas that read no changed column, directly or through other formulas."""
    left = [(cell, _columns_read(cell, last_column)) for cell in formulas]
    while reached := {cell for cell, read in left if read is None or read & changed}:
        changed = changed | {(cell.parent.title.lower(), cell.column) for cell in reached}
        left = [(cell, read) for cell, read in left if cell not in reached]
    return [cell for cell, _ in left]


def _stored_result(value: Any) -> tuple[str, str]:
    """Its type and its text, as a worksheet's XML has them."""
    if isinstance(value, bool):
        return "b", str(int(value))
    if isinstance(value, date | time | timedelta):
        return "n", repr(to_excel(value))
    if isinstance(value, int | float):
        return "n", repr(value)
    return "str", escape(value or "")


def _with_results(xml: str, title: str, results: Mapping[Place, Any]) -> str:
    def filled(found: re.Match[str]) -> str:
        cell, style, formula = found.groups()
        if results.get((title, cell)) is None:
            return found[0]
        kind, text = _stored_result(results[title, cell])
        return f'<c r="{cell}"{style} t="{kind}">{formula}<v>{text}</v>'

    return FORMULA_CELL.sub(filled, xml)


def _formulas(book: openpyxl.Workbook) -> Iterator[Cell]:
    for sheet in book.worksheets:
        yield from (cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f")


def save_changed(path: Path, out: Path, title: str, values: Mapping[tuple[int, int], float | str]) -> list[str]:
    """Copy a workbook with new `values`, by row and column, in the sheet `title`. Returns what its user must know."""
    book = openpyxl.load_workbook(workbook_bytes(path), keep_vba=path.suffix.lower() == ".xlsm")
    replaced, notes = 0, []
    for (row, column), value in values.items():
        cell = book[title].cell(row, column)
        replaced += cell.data_type == "f"
        cell.value = value
        if isinstance(value, str):
            cell.data_type = "s"  # never a formula
    formulas, last_column = list(_formulas(book)), max(sheet.max_column for sheet in book.worksheets)
    kept = _independent(formulas, {(title.lower(), column) for _, column in values}, last_column)
    computed = openpyxl.load_workbook(workbook_bytes(path), data_only=True) if kept else book
    places = [(cell.parent.title, cell.coordinate) for cell in kept]
    results = {(sheet, cell): computed[sheet][cell].value for sheet, cell in places}

    book.calculation.fullCalcOnLoad = True
    book.save(saved := io.BytesIO())
    titles = {sheet.path.lstrip("/"): sheet.title for sheet in book.worksheets}
    with zipfile.ZipFile(saved) as bare, zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as copy:
        for name in bare.namelist():
            content = bare.read(name)
            copy.writestr(name, _with_results(content.decode(), titles[name], results) if name in titles else content)
    if replaced:
        notes.append(f"{replaced:,} corrected cells of {path.name} held formulas, and hold numbers in the copy.")
    if waiting := len(formulas) - len(kept):
        notes.append(
            f"{waiting:,} formulas of {path.name} may read the corrected cells. In the copy they have no result "
            "until a spreadsheet program has opened and saved it."
        )
    return notes

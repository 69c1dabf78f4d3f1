"""The cells of an Excel workbook, as a person sees them."""

import io
import re
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from scanshift.base.errors import InputError
from scanshift.base.spreadsheets import MAX_TITLE_ROWS

MAX_WORKBOOK_BYTES = 200_000_000
MAX_UNPACKED_BYTES = 4_000_000_000
STRICT = re.compile(rb"purl\.oclc\.org/ooxml/(\w+)/")  # the namespaces of Excel's "Strict Open XML Spreadsheet"
LITERAL = re.compile(r'"[^"]*"|[\\_*].')  # in a number's format. A percent sign among these scales nothing
# What openpyxl does not tell of a sheet that it streams.
MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="(\w+:\w+)"')
HIDDEN = re.compile(rb'<(?:\w+:)?row (?=[^>]*\bhidden="(?:1|true)")[^>]*?\br="(\d+)"')
UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')
NO_RESULT = "=(a formula without a result)"


@dataclass
class Worksheet:
    rows: list[dict[int, object]]  # by the number of the column, from 0
    hidden: list[int]  # the rows' numbers, from 1


def workbook_bytes(path: Path) -> io.BytesIO:
    """The file, in the namespaces that openpyxl knows."""
    if path.stat().st_size > MAX_WORKBOOK_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_WORKBOOK_BYTES // 10**6} MB. Save it as CSV.")
    stored = io.BytesIO(path.read_bytes())
    with zipfile.ZipFile(stored) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to more than {MAX_UNPACKED_BYTES // 10**9} GB. Save it as CSV.")
        if "xl/workbook.xml" not in archive.namelist() or not STRICT.search(archive.read("xl/workbook.xml")):
            return stored
        with zipfile.ZipFile(usual := io.BytesIO(), "w") as copy:
            for name in archive.namelist():
                copy.writestr(name, STRICT.sub(rb"schemas.openxmlformats.org/\1/2006/", archive.read(name)))
    return usual


def _shown(cell: Any) -> object:
    """A cell that shows 23% holds 0.23. It gets all its digits."""
    if type(cell.value) in (int, float) and "%" in LITERAL.sub("", cell.number_format):
        return f"{Decimal(repr(cell.value)).scaleb(2):f}%"
    return cell.value


class Workbook:
    def __init__(self, path: Path) -> None:
        import openpyxl

        self.stored = workbook_bytes(path)
        try:
            self.book = openpyxl.load_workbook(self.stored, read_only=True, data_only=True)
        except (KeyError, SyntaxError) as error:  # a zip file of something else, or damaged XML
            raise InputError(f"{path} cannot be read as an Excel workbook: {error}.") from None
        for sheet in self.book.worksheets:
            sheet.reset_dimensions()  # some programs state a size of one cell

    def headers(self, is_header: Callable[[Iterable[object]], bool]) -> dict[str, int]:
        """For each sheet that has one, the position of its header among the rows."""
        found: dict[str, int] = {}
        for sheet in self.book.worksheets:
            for position, row in enumerate(islice(sheet.values, MAX_TITLE_ROWS)):
                if is_header(row):
                    found.setdefault(sheet.title, position)
        return found

    def read(self, title: str, header: int) -> Worksheet:
        """A cell that is merged over several rows below the header counts in each of them."""
        from openpyxl.utils import coordinate_to_tuple, range_boundaries

        sheet = self.book[title]
        rows = [dict(enumerate(map(_shown, row))) for row in sheet.rows]  # they differ in length
        with zipfile.ZipFile(self.stored) as archive:
            text = archive.read(sheet._worksheet_path)
        for place in UNCALCULATED.findall(text):
            row, column = coordinate_to_tuple(place.decode())
            rows[row - 1][column - 1] = NO_RESULT
        for places in MERGED.findall(text):
            column, top, _, bottom = range_boundaries(places.decode())
            for below in rows[top:bottom] if top > header + 1 else []:
                below[column - 1] = rows[top - 1].get(column - 1)
        return Worksheet(rows, [int(number) for number in HIDDEN.findall(text)])

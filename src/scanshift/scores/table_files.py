"""Users' tables: CSV as spreadsheets save it, `.csv.gz`, Parquet files and folders, and Excel workbooks."""

import csv
import gzip
import re
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, TextIO, TypeAlias
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa

from scanshift.base.errors import InputError, listing
from scanshift.base.spreadsheets import MAX_TITLE_ROWS, column_name, find_header
from scanshift.scores.workbooks import Workbook

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

REQUIRED = ("scanner", "specimen")
# Headers that are recognised in any letter case. All others stay as they were typed.
KNOWN = (*REQUIRED, "patient", "label", "split", "path", "scan", "date", "batch", "model", "score")
MISSING = ("", "na", "n/a", "nan", "#n/a", "null", "none", "-", "<na>")
MAX_CSV_BYTES = 20_000_000_000
MAX_LINE_CHARACTERS = 10_000_000
CELLS_IN_A_PART = 2_000_000
WIDE = 64  # columns. More are features, for which single precision will do
DECIMAL_COMMA = r"^([-+]?\d*),(\d+(?:[eE][-+]?\d+)?)$"
MAYBE_THOUSANDS = r"[-+]?[1-9]\d{0,2},\d{3}"
PERCENT = r"^([-+]?[\d.,]+)\s*%$"
# What a text among numbers tells of its cause, and the remedy. The last fits any.
ADVICE = {
    r"=.*": "It is a formula that was never calculated. Open the file in a spreadsheet, and save it.",
    r"#.*|Err:\d+": "It is a spreadsheet's error, or its column was too narrow. Mend or empty the cell.",
    r"\d+[-/.]\d+[-/.]\d+.*|\d+[-. ]+[A-Za-z]{3}|[A-Za-z]{3}[-. ]+\d+": (
        "A spreadsheet makes such a date of a number with the other decimal mark. Use the export as it was before."
    ),
    r"[-+]?\d[\d.,'\s]+": "Save the numbers without a separator of thousands.",
    r".*": "A protocol can give it a number under `values`, or list it under `no_result`: see `scanshift protocol`.",
}

Source: TypeAlias = Path | pd.DataFrame


def cell_text(value: object) -> str:
    """A typed cell as a CSV file would hold it."""
    if value is None or value is pd.NaT or value is pd.NA:
        return ""
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return ""
        return str(int(value)) if float(value).is_integer() else str(value)
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def as_text(column: pd.Series) -> pd.Series:
    """Stripped text, with "" for an empty cell. A whole number that was stored as a float loses its `.0`."""
    codes, values = pd.factorize(column)
    texts = np.array([*(cell_text(value).strip() for value in values), ""], dtype=object)
    return pd.Series(texts[codes], index=column.index, dtype=object, name=column.name)


def as_numbers(column: pd.Series) -> np.ndarray:
    """Floats, with NaN for every cell that is not a number. Dates are not numbers, and 23% is 0.23."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    text = as_text(column).str.replace("−", "-").str.replace(PERCENT, r"\1e-2", regex=True)
    text = text.str.replace(DECIMAL_COMMA, r"\1.\2", regex=True)
    readable = pd.to_numeric(text, errors="coerce").notna().to_numpy()
    values = np.full(len(column), np.nan)
    values[readable] = text[readable].astype(float)  # exact, so that a score typed as the cut-off equals it
    return values


def numbers(frame: pd.DataFrame, column: str, path: Path | str) -> np.ndarray:
    """A column of `read_table` as floats: NaN where a cell is empty or `NA`, and an error for other text."""
    values = as_numbers(frame[column])
    odd = as_text(frame[column][~np.isfinite(values)])
    if len(odd := odd[~odd.str.lower().isin(MISSING)]):
        advice = next(text for form, text in ADVICE.items() if re.fullmatch(form, odd.iloc[0], re.S))
        raise InputError(f"{path}, row {odd.index[0]}: '{odd.iloc[0]}' in '{column}' is not a finite number. {advice}")
    if not pd.api.types.is_numeric_dtype(frame[column]) and (values > 1).any():
        percent = as_text(frame[column]).str.endswith("%").to_numpy()
        if percent.any() and (bare := ~percent & (values > 1)).any():
            raise InputError(
                f"{path}, row {frame.index[bare][0]}: {values[bare][0]:g} in '{column}' has no percent sign, and other "
                "cells have one. Write all alike, or use a protocol, under which 23% is 23."
            )
    if frame.attrs.get("delimiter") == ",":
        text = as_text(frame[column])
        commas = text[text.str.contains(",")]
        if len(commas) and commas.str.fullmatch(MAYBE_THOUSANDS).all():
            raise InputError(
                f"{path}, row {commas.index[0]}: the comma of '{commas.iloc[0]}' in '{column}' may mark decimals or "
                "thousands. Save the numbers with a decimal point and no separator of thousands."
            )
    return values


def _names(header: Iterable[object], required: Collection[str], path: Path | str) -> list[str]:
    typed = [cell_text(cell).strip().strip("\ufeff") for cell in header]
    names = [column_name(name) if column_name(name) in (*KNOWN, *required) else name for name in typed]
    if not set(required) <= set(names):
        raise InputError(f"{path} needs the columns {listing(required)}; found {listing(names)}.")
    named = pd.Index([name for name in names if name])
    if named.has_duplicates:
        raise InputError(f"{path}: the header has {listing(named[named.duplicated()].unique())} more than once.")
    return names


def _named(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    frame = frame.set_axis(pd.Index(names, dtype=object), axis=1)
    return frame.loc[:, frame.columns != ""] if "" in names else frame


def _typed(frame: pd.DataFrame, required: Collection[str], path: Path | str, first_row: int) -> pd.DataFrame:
    frame = frame.reset_index(drop=not any(name and name not in frame.columns for name in frame.index.names))
    return _named(frame, _names(frame.columns, required, path)).set_axis(frame.index + first_row)


def _without_fillers(frame: pd.DataFrame, header: Sequence[str]) -> pd.DataFrame:
    """Drop empty rows, and the header where files were pasted together."""
    first = next(position for position, cell in enumerate(header) if cell.strip())
    suspects = frame[as_text(frame.iloc[:, first]).isin(["", header[first].strip(), f"\ufeff{header[first]}"])]
    titles = [column_name(cell) for cell in header]
    fillers = [
        number
        for number, row in zip(suspects.index, suspects.to_numpy(), strict=True)
        if not any(cells := [column_name(cell_text(cell)) for cell in row]) or cells[: len(titles)] == titles
    ]
    return frame.drop(index=fillers) if fillers else frame


def _open_text(path: Path) -> TextIO:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig")


def _csv_parts(path: Path, required: Collection[str], parse_numbers: bool) -> Iterator[pd.DataFrame]:
    if path.stat().st_size > MAX_CSV_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_CSV_BYTES // 10**9} GB. Save it as Parquet.")
    with _open_text(path) as stream:
        head = [stream.readline(MAX_LINE_CHARACTERS) for _ in range(MAX_TITLE_ROWS)]
    layout = find_header("".join(head), required, path)
    header = next(csv.reader([head[layout.title_rows]], delimiter=layout.delimiter, skipinitialspace=True))
    names = _names(header, required, path)
    overflow = len(names)  # one more column, which must stay empty
    is_text = {"", *KNOWN} - {"score"}
    texts = [i for i, name in enumerate([*names, ""]) if not parse_numbers or name in is_text]
    has_decimal_commas = layout.delimiter != "," and re.search(r"\d,\d", "".join(head[layout.title_rows + 1 :]))
    line_length = max(map(len, head))
    with _open_text(path) as stream:
        for _ in range(layout.title_rows + 1):
            stream.readline()
        for part in pd.read_csv(
            stream,
            sep=layout.delimiter,
            decimal="," if has_decimal_commas else ".",
            names=range(overflow + 1),
            index_col=False,
            dtype=dict.fromkeys(texts, object),
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            chunksize=max(1, CELLS_IN_A_PART // max(overflow, line_length // 10)),
        ):
            part.index += layout.title_rows + 2
            if len(longer := part.index[part.pop(overflow) != ""]):
                raise InputError(
                    f"{path}, row {longer[0]}: more cells than the header has columns. "
                    f"Put quotes around a value that contains {layout.delimiter!r}."
                )
            part = _named(_without_fillers(part, header), names)
            part.attrs["delimiter"] = layout.delimiter
            yield part


def _narrowed(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    return column.cast(pa.float32()) if column.type == pa.float64() and column_name(name) not in KNOWN else column


def _wide_batches(stored: "ParquetFile", rows: int) -> Iterator[pa.RecordBatch]:
    """Each open column holds a page and its dictionary, several times its own size. So few are open at once."""
    names, metadata = stored.schema_arrow.names, stored.schema_arrow.metadata
    for group in range(stored.num_row_groups):
        columns: dict[str, pa.ChunkedArray] = {}
        for start in range(0, len(names), WIDE):
            some = stored.read_row_group(group, names[start : start + WIDE], use_threads=False)
            columns |= {name: _narrowed(some[name], name) for name in some.column_names}
        yield from pa.table(columns, metadata=metadata).to_batches(rows)


def _batches(stored: "ParquetFile", parse_numbers: bool) -> Iterator[pa.RecordBatch]:
    footer = stored.metadata
    groups = [footer.row_group(0)] if footer.num_row_groups else []
    width = sum(g.column(i).num_values / max(1, g.num_rows) for g in groups for i in range(g.num_columns))
    rows = max(1, int(CELLS_IN_A_PART / max(1, width)))
    if parse_numbers and footer.num_columns > WIDE and groups and groups[0].num_rows > rows:
        return _wide_batches(stored, rows)
    return stored.iter_batches(rows, use_threads=False)


def _parquet_parts(path: Path, required: Collection[str], parse_numbers: bool) -> Iterator[pd.DataFrame]:
    import pyarrow.dataset
    import pyarrow.parquet

    first_row = 1
    for file in sorted(pyarrow.dataset.dataset(path, format="parquet").files):
        # Folder names such as `specimen=007` are read as text, which pyarrow's own partitioning would not do.
        folders = Path(file).parent.relative_to(path).parts if path.is_dir() else ()
        keys = [folder.partition("=")[0] for folder in folders if "=" in folder]
        partitioning = pyarrow.dataset.partitioning(pa.schema([(key, pa.string()) for key in keys]), flavor="hive")
        values = pyarrow.dataset.get_partition_keys(partitioning.parse("/".join([*folders, "file"])))
        with pyarrow.parquet.ParquetFile(file, buffer_size=2**16, pre_buffer=False) as stored:
            for batch in _batches(stored, parse_numbers):
                part = batch.to_pandas(use_threads=False)
                part = part.assign(**{key: values.get(key) for key in keys if key not in part})
                yield _typed(part, required, path, first_row)
                first_row += len(part)


def _workbook(path: Path, required: Collection[str]) -> pd.DataFrame:
    """The one worksheet that has the required columns."""
    book = Workbook(path)
    headers = book.headers(lambda row: set(required) <= {column_name(cell_text(cell)) for cell in row})
    if not headers:
        titles = listing(book.book.sheetnames)
        raise InputError(f"{path}: none of the sheets {titles} has the columns {listing(required)}.")
    if len(headers) > 1:
        raise InputError(f"{path}: the sheets {listing(headers)} each hold a table. Save the one to use by itself.")
    [(title, number)] = headers.items()
    sheet = book.read(title, number)
    rows = [{column: cell_text(cell) for column, cell in row.items()} for row in sheet.rows]
    cells = pd.DataFrame(rows, dtype=object).fillna("").sort_index(axis=1)
    cells.index += 1
    header = list(cells.iloc[number])
    frame = _named(_without_fillers(cells.iloc[number + 1 :], header), _names(header, required, path))
    if hidden := frame.index.intersection(sheet.hidden).tolist():
        frame.attrs["hidden_rows"] = hidden
    return frame


def table_parts(
    source: Source, required: Collection[str] = REQUIRED, *, parse_numbers: bool = False
) -> Iterator[pd.DataFrame]:
    """The rows of `read_table`, a few megabytes at a time.

    With `parse_numbers`, a CSV column that holds only numbers arrives as numbers, which is many times as fast,
    and the features of a large Parquet file arrive in single precision.
    """
    if isinstance(source, pd.DataFrame):
        yield _typed(source, required, "The table", 1)
        return
    if not source.exists():
        raise InputError(f"There is no table at {source}.")
    suffix = source.suffix.lower()
    try:
        if source.is_dir() or suffix in (".parquet", ".pq"):
            yield from _parquet_parts(source, required, parse_numbers)
        elif suffix in (".xlsx", ".xlsm"):
            yield _workbook(source, required)
        elif suffix in (".xls", ".xlsb", ".ods", ".numbers"):
            raise InputError(f"{source} is a kind of workbook that is not read. Save it as .xlsx or 'CSV UTF-8'.")
        else:
            yield from _csv_parts(source, required, parse_numbers)
    except MemoryError:  # pyarrow's is also an ArrowException, and no fault of the file
        raise
    except UnicodeDecodeError:
        raise InputError(f"{source} is not UTF-8 text. In a spreadsheet, save it as 'CSV UTF-8'.") from None
    except (OSError, pd.errors.ParserError, pa.ArrowException, BadZipFile, EOFError, zlib.error) as error:
        if re.search("out of memory|bad_alloc", str(error), re.I):  # as pandas' CSV parser and Parquet's report it
            raise MemoryError from None
        raise InputError(f"{source} cannot be read as a table: {str(error).strip()}.") from None


def read_table(source: Source, required: Collection[str] = REQUIRED) -> pd.DataFrame:
    """Read a table that has the `required` columns, whatever their letter case.

    Cells of CSV and Excel files stay text, so that `007` and `7` differ; `numbers` and `as_text` convert a column.
    The index holds each row's number as a spreadsheet shows it. A title above the header and empty rows are skipped.

    >>> read_table(Path("examples/rescans.csv")).loc[2, ["specimen", "score"]].tolist()
    ['S001', '0.0266']
    """
    parts = [part for part in table_parts(source, required) if len(part)]
    if not parts:
        raise InputError(f"{source if isinstance(source, Path) else 'The table'} has no rows.")
    return pd.concat(parts)

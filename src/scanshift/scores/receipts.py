"""Which scores of a table were corrected, and by what.

A corrected table keeps its own columns, so `apply` writes a receipt beside it. The receipt knows rows by digests of
their content. They are still recognised after the table was renamed, sorted, saved again or joined to others, as long
as it lies in the receipt's folder.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from scanshift.base.digests import digest, sha256
from scanshift.base.errors import InputError
from scanshift.base.storage import read_json, write_json

SUFFIX = ".scanshift.json"
DIGITS = 6  # a spreadsheet keeps at least these when it saves a score again
ROUND_DIGITS = 4  # a score this short may be met by chance in another scan


def receipt_of(table: Path) -> Path:
    return table.with_name(table.name + SUFFIX)


def _keys(cells: pd.DataFrame) -> pd.Series:
    rows = zip(cells["scanner"], cells["specimen"], cells["value"], strict=True)
    return pd.Series([digest(scanner, name, f"{value:.{DIGITS}g}") for scanner, name, value in rows], cells.index, str)


def _rounded(values: pd.Series, digits: int) -> pd.Series:
    return values.map(lambda value: float(f"{value:.{digits}g}"))


def _content(table: Path) -> str:
    files = sorted(file for file in table.rglob("*") if file.is_file()) if table.is_dir() else [table]
    return digest(*map(sha256, files))


def write_receipt(table: Path, cells: pd.DataFrame) -> None:
    """`cells` has a row for each corrected score: `scanner`, `specimen`, `before`, `value`, and its `mark`."""
    keys, values = _keys(cells), _rounded(cells["value"], DIGITS)
    telling = (values != _rounded(cells["before"], DIGITS)) & (values != _rounded(values, ROUND_DIGITS))
    marks = {mark: sorted(set(own)) for mark, own in keys.groupby(cells["mark"])}
    write_json(receipt_of(table), {"table": _content(table), "marks": marks, "telling": sorted(set(keys[telling]))})


def marks_of_scores(table: Path, scanners: pd.Series, specimens: pd.Series, values: np.ndarray) -> np.ndarray:
    """For each row of `values` (rows x scores), the correction that gave it, or ""."""
    marks = np.full(len(values), "", dtype=object)
    receipts = sorted(table.absolute().parent.glob(f"[!.]*{SUFFIX}"))
    if not receipts:
        return marks
    rows = pd.DataFrame({"scanner": scanners.to_numpy(), "specimen": specimens.to_numpy()})
    keys = pd.concat(_keys(rows.assign(value=column)) for column in values.T)
    present, content = set(keys), _content(table)
    for file in receipts:
        try:
            receipt = read_json(file)
            if receipt["table"] == content or not present.isdisjoint(receipt["telling"]):
                for mark, own in receipt["marks"].items():
                    marks[keys.index[keys.isin(own)]] = mark
        except (ValueError, KeyError) as error:
            raise InputError(
                f"{file} says which scores were corrected, and is damaged ({error}). Run `scanshift apply` again."
            ) from None
    return marks

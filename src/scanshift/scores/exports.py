"""A laboratory's own export, in the words that a protocol explains: its headers, and the texts among its values."""

import re
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.base.spreadsheets import column_name
from scanshift.scores.table_files import KNOWN, as_numbers, as_text, read_table
from scanshift.study.protocol import Protocol

PERCENT = re.compile(r"([-+]?[\d.,]+)\s*%")
WHOLE = re.compile(r"^(-?\d+)[.,]0+$")


def _folded(text: str) -> str:
    """`< 1 %` is `<1%`, `Benign` is `benign`, and `3.0` is `3`."""
    return WHOLE.sub(r"\1", "".join(unicodedata.normalize("NFC", text).casefold().split()))


def _header(frame: pd.DataFrame, wanted: str, key: str, name: str) -> str:
    found = [header for header in frame if header == wanted] or [
        own for own in frame if _folded(own) == _folded(wanted)
    ]
    if len(found) != 1:
        raise InputError(f"{name} needs one column '{wanted}', which `{key}` names; found {listing(frame)}.")
    return found[0]


def read_export(source: str | Path | pd.DataFrame, protocol: Protocol, *, scores_only: bool = False) -> pd.DataFrame:
    """As `read_table`, with the protocol's `columns` renamed. A table that has our names already is taken as it is.

    `attrs["headers"]` has the table's own header of each renamed column. With `scores_only`, any may be absent.
    """
    name, columns = "The table" if isinstance(source, pd.DataFrame) else str(source), protocol.columns or {}
    source = source if isinstance(source, pd.DataFrame) else Path(source)
    try:
        frame = read_table(source, (column_name(columns.get("specimen", "specimen")),))
    except InputError as error:
        try:
            frame = read_table(source, ("specimen",))
        except InputError:
            raise error from None
    frame = frame.rename(columns=lambda column: unicodedata.normalize("NFC", column))
    present, named = {_folded(header) for header in frame}, (protocol.reference, *(protocol.targets or ()))
    headers = {
        _header(frame, header, f"columns.{ours}", name): ours
        for ours, header in columns.items()
        if _folded(header) in present or not (scores_only or ours in (*frame, *named, "label", "date", "scan"))
    }
    subgroups = [] if scores_only else [own for own in protocol.subgroup_columns if own not in columns]
    headers |= {_header(frame, own, "subgroups", name): own for own in subgroups}
    displaced = [ours for ours in headers.values() if ours in frame and ours not in headers]
    frame = frame.drop(columns=displaced).rename(columns=headers)
    frame.attrs["headers"] = {ours: header for header, ours in headers.items()}
    return frame


def meanings(protocol: Protocol) -> dict[str, float]:
    """By folded text. A grade's name is its number, or with cut-offs a score within it."""
    grades, cutoffs = protocol.grades or [], sorted(protocol.cutoffs)
    lowest = [cutoffs[0] - 0.5 if cutoffs else 0, *(cutoffs or range(1, len(grades)))]
    named = dict(zip(grades, lowest, strict=False))
    if any(np.isfinite(as_numbers(pd.Series(grades, dtype=object)))):  # a cell `3` is then the grade of that name
        named = {} if cutoffs else named
    return {_folded(text): float(value) for text, value in (named | (protocol.values or {})).items()}


def in_percent(protocol: Protocol) -> bool:
    """Whether `23%` is 23. It is 0.23 where the protocol's own numbers are shares, or there are only bare flags."""
    stated = [*protocol.cutoffs, protocol.tolerance or 0, (protocol.range or (0, 0))[1] - 1]
    declared = protocol.file or protocol.thresholds or protocol.values or protocol.range
    return protocol.unit == "%" or bool(declared and max(stated) >= 1)


def how_to_read(protocol: Protocol) -> dict[str, Any]:
    """The keys with which a later table is read as this protocol's was."""
    keys = {"columns", "no_result", "values", "grades", "unit", "range"}
    found = {key: own for key, own in protocol.given().items() if key in keys}
    if protocol.grades and protocol.cutoffs:
        found["cutoff"] = protocol.cutoffs
    return found | {"unit": "%"} if in_percent(protocol) else found


def translated(frame: pd.DataFrame, protocol: Protocol) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table with numbers for the texts that the protocol explains, and which cells said that there is no result.

    Those cells are blank.
    """
    known, codes = meanings(protocol), pd.Series(protocol.no_result or [], dtype=object)
    blank, unscored = set(codes.map(_folded)), pd.DataFrame(False, frame.index, frame.columns)
    percent = in_percent(protocol)
    if not (known or blank or percent):
        return frame, unscored

    def value_of(text: str) -> str:
        if _folded(text) in known:
            return repr(known[_folded(text)])
        return found[1] if percent and (found := PERCENT.fullmatch(text)) else text

    frame, described = (
        frame.copy(),
        {*KNOWN, *protocol.subgroup_columns, *(protocol.match or ()), "correction"} - {"score"},
    )
    for column in (own for own in frame if own not in described and pd.api.types.is_scalar(frame[own].iloc[0])):
        if pd.api.types.is_float_dtype(frame[column]) and not (known or blank):
            continue
        text = as_text(frame[column])
        distinct = text.unique()
        unscored[column] = text.isin([own for own in distinct if _folded(own) in blank])
        unscored[column] |= pd.Series(as_numbers(text), frame.index).dropna().isin(as_numbers(codes))
        values = text.map(dict(zip(distinct, map(value_of, distinct), strict=True))).mask(unscored[column], "")
        if not values.equals(text):
            frame[column] = values
    return frame, unscored


def numbered_labels(labels: pd.Series, protocol: Protocol) -> pd.Series:
    """Beside one score, labels that are the grades' names become their numbers."""
    numbers = {_folded(name): str(number) for number, name in enumerate(protocol.grades or ())}
    if protocol.positive or not numbers:
        return labels
    return labels.map(lambda text: numbers.get(_folded(text), text), na_action="ignore")

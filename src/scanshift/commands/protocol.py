"""`scanshift protocol`: draft a protocol from a table. What it guesses, it says, since someone reviews the draft."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.base.spreadsheets import column_name
from scanshift.base.storage import whole
from scanshift.commands.judging import open_scores, require_calls
from scanshift.report.wording import wrapped
from scanshift.scores.exports import PERCENT, read_export, translated
from scanshift.scores.identities import LIKE_PATIENT, ids
from scanshift.scores.table_files import KNOWN, MISSING, as_numbers, as_text, read_table
from scanshift.scores.tables import read_scores
from scanshift.study.protocol import Protocol, ProtocolSource, settle
from scanshift.study.protocol_text import commented

# The likeliest first.
SPECIMEN_HEADERS = [
    f"{word}{ending}"
    for word in ("specimen", "slide", "barcode", "accession", "sample", "case", "record")
    for ending in ("", *(f"{gap}{end}" for end in ("id", "no", "number", "name") for gap in (" ", "_", "")))
]
LIKE = {
    "patient": LIKE_PATIENT,
    "scanner": re.compile(r"(scanner|device|instrument)[ _.-]?(id|name)?", re.I),
    "date": re.compile(r"(scan(ned)?[ _.-]?(date|on)|date[ _.-]?(of[ _]scan|scanned))", re.I),
    "label": re.compile(r"(ground[ _]?)?truth|diagnosis", re.I),
}
NO_RESULT = re.compile(r"-9{2,}|9{3,}|fail(ed|ure)?|error|invalid|no[ _]?result|n\.?d\.?|qc[ _]?fail(ed)?", re.I)
BOUNDED = re.compile(r"([<>])\s*(\d+(?:\.\d+)?)\s*(%?)")
PLUS = re.compile(r"(\d)\s*\+")
MAX_VALUES = 8  # of a column that is offered as subgroups


@dataclass(frozen=True, repr=False)
class Drafted:
    """Printing it says what was guessed, and what is still missing."""

    protocol: Protocol
    text: str  # as it is written
    guesses: dict[str, str]  # by key
    missing: str | None  # why the table cannot be read by it yet

    def __repr__(self) -> str:
        lines = [f"Check `{key}`: {text}" for key, text in self.guesses.items()]
        if self.missing:
            lines.append(f"The draft is not complete. {self.missing}")
            lines.append("Set the key of that name in the file, or delete the file and draft it again with the flag.")
        else:
            lines.append("The draft reads the table.")
        return "\n".join(wrapped(line, "") for line in lines)


def _with_specimens(source: str | Path | pd.DataFrame, protocol: Protocol) -> Protocol:
    """With the column of specimens among its `columns`, if that has another name."""
    try:
        read_export(source, protocol)
    except InputError as error:
        if "specimen" in (protocol.columns or {}):
            raise
        table = source if isinstance(source, pd.DataFrame) else Path(source)
        for header in SPECIMEN_HEADERS[1:]:
            try:
                found = read_table(table, (header,))
            except InputError:
                continue
            # A header that is asked for comes in lower case, so its own spelling shows when another is asked for.
            others = [column_name(name) for name in found if name != header]
            spelt = (
                next(name for name in read_table(table, others[:1]) if column_name(name) == header)
                if others
                else header
            )
            return protocol.model_copy(update={"columns": {"specimen": spelt} | (protocol.columns or {})})
        raise InputError(f"{error} Name the specimens' column with --column specimen=HEADER.") from None
    return protocol


def _number_of(text: str) -> float | None:
    """`<1%` lies halfway to 0, `>90%` halfway to 100, and `2+` is 2."""
    if plus := PLUS.fullmatch(text):
        return float(plus[1])
    bounded = BOUNDED.fullmatch(text)
    if not bounded:
        return None
    limit = float(bounded[2])
    return limit / 2 if bounded[1] == "<" else (limit + 100) / 2 if bounded[3] else limit


def _looks_scored(column: pd.Series) -> bool:
    texts = as_text(column).drop_duplicates()
    texts = texts[texts != ""]
    readable = np.isfinite(as_numbers(texts.str.rstrip("% "))) | texts.map(_number_of).notna().to_numpy()
    return bool(len(texts)) and readable.mean() >= 0.5


def _score_cells(frame: pd.DataFrame, protocol: Protocol) -> tuple[list[str], pd.Series]:
    """The columns that hold the scores, as far as can be told, and their distinct texts."""
    free = [name for name in frame if name not in (*KNOWN, *protocol.subgroup_columns, "correction")]
    if "scanner" not in frame:
        named = [name for name in (protocol.reference, *(protocol.targets or ())) if name and name in frame]
        columns = (
            named if protocol.targets else list(dict.fromkeys([*named, *(n for n in free if _looks_scored(frame[n]))]))
        )
    elif (score := protocol.score or "score") in frame:
        columns = [score]
    else:
        columns = [name for name in free if _looks_scored(frame[name])] or (free if len(free) == 1 else [])
    cells = pd.concat([as_text(frame[name]) for name in columns]) if columns else pd.Series(dtype=object)
    return columns, cells.drop_duplicates()


def _guessed(source: str | Path | pd.DataFrame, given: Protocol) -> tuple[dict[str, Any], dict[str, str], pd.DataFrame]:
    """Keys from the table, the reason for each, and the table."""
    protocol = _with_specimens(source, given)
    frame, columns = read_export(source, protocol), dict(protocol.columns or {})
    for ours, pattern in LIKE.items():
        if ours not in frame and (headers := [name for name in frame if pattern.fullmatch(name)]):
            columns[ours], frame = headers[0], frame.rename(columns={headers[0]: ours})
    keys: dict[str, Any] = {"columns": columns or None}
    reasons = {}
    if taken := [f"'{header}' for `{ours}`" for ours, header in columns.items() if ours not in (given.columns or {})]:
        reasons["columns"] = f"By their names, the draft takes {', '.join(taken)}."
    as_read = protocol.model_copy(update={"unit": None, "range": None, "thresholds": None})
    scored, cells = _score_cells(translated(frame, as_read)[0], protocol)
    if "scanner" in frame and len(scored) == 1 and scored != [protocol.score or "score"] and not protocol.score:
        keys["score"], reasons["score"] = (
            scored[0],
            f"'{scored[0]}' is the only column that can hold the model's output.",
        )
    scanners = list(ids(frame["scanner"]).unique()) if "scanner" in frame else scored
    if not protocol.targets and protocol.reference in scanners and len(scanners) > 1:
        keys["targets"] = [name for name in scanners if name != protocol.reference]
        if "scanner" not in frame:
            reasons["targets"] = f"Every other column of values is taken for a new scanner: {listing(keys['targets'])}."
    if codes := [text for text in cells if NO_RESULT.fullmatch(text) and text not in MISSING]:
        keys["no_result"] = [*(protocol.no_result or ()), *codes]
        reasons["no_result"] = f"The cells {listing(codes)} are taken for failed scans."
    if values := {text: number for text in cells if (number := _number_of(text)) is not None}:
        keys["values"] = values | (protocol.values or {})
        reasons["values"] = f"The draft reads {', '.join(f'{text} as {own:g}' for text, own in values.items())}."
    in_shares = protocol.cutoff and max(protocol.cutoff) < 1
    if (
        not protocol.unit
        and not in_shares
        and any(PERCENT.fullmatch(text) for text in _score_cells(frame, protocol)[1])
    ):
        keys["unit"], reasons["unit"] = "%", "The table has percentages, and 23% is read as 23."
    return keys, reasons, frame.drop(columns=scored)


def _words(source: str | Path | pd.DataFrame, protocol: Protocol) -> list[str]:
    """The scores' cells that are still no numbers. Only the laboratory knows their order."""
    cells = _score_cells(translated(read_export(source, protocol), protocol)[0], protocol)[1]
    unread = cells[np.isnan(as_numbers(cells.str.rstrip("% "))) & ~cells.str.lower().isin(MISSING)]
    return sorted(unread)


def _examples(others: pd.DataFrame) -> dict[str, Any]:
    """Subgroups from the table's own columns."""
    for name in others.columns.difference([*KNOWN, "correction"], sort=False):
        if 1 < len(values := [text for text in as_text(others[name]).unique() if text]) <= MAX_VALUES:
            return {"subgroups": [name], "must_pass": {name: values[:1]}}
    return {}


def _missing(source: str | Path | pd.DataFrame, protocol: Protocol, has_rescans: bool) -> str | None:
    """Why the table cannot be read by the protocol, if it cannot."""
    try:
        reading = protocol.reading()
        reading["scanners"] = [protocol.reference] if protocol.reference else None
        table = read_scores(source, **reading)
        if protocol.reference is None:
            raise InputError(f"Name the scanner in use with --reference. The table has {listing(table.scanners)}.")
        for model, scans in table.by_model().items():
            require_calls(scans, protocol.rules(model, probabilities=bool(table.classes)))
        if has_rescans:
            open_scores(source, protocol)
    except InputError as error:
        return str(error)
    return None


def draft_protocol(
    table: str | Path | pd.DataFrame, out: str | Path | None = None, *, protocol: ProtocolSource = None, **keys: Any
) -> Drafted:
    """Draft a commented protocol for a table of rescans, or for an archive of the reference's scores.

    Parameters
    ----------
    table : a score table, with the laboratory's own headers and values
    out : the file to write, which must not exist. Without it, nothing is written
    protocol, **keys : what is known already: a protocol, and any of its keys, such as `reference` and `cutoff`

    Examples
    --------
    >>> table = pd.DataFrame({"Accession": ["a", "b"], "old": ["<1%", "23%"], "new": ["2%", "-999"]})
    >>> draft = draft_protocol(table, reference="old", tolerance=5).protocol
    >>> draft.columns, draft.values, draft.no_result
    ({'specimen': 'Accession'}, {'<1%': 0.5}, ['-999'])
    """
    if out is not None and Path(out).exists():
        raise InputError(f"{out} exists, and a protocol is never replaced. Edit it, or choose another file with --out.")
    given = settle(settle(protocol).given() | keys)
    found, reasons, others = _guessed(table, given)
    drafted = written = settle(given.given() | found)
    if (
        drafted.correction
        and out is not None
        and Path(drafted.correction).absolute().drive == Path(out).absolute().drive
    ):
        written = drafted.model_copy(update={"correction": os.path.relpath(drafted.correction, Path(out).parent)})
    text = commented(written, {key: f"CHECK: {reason}" for key, reason in reasons.items()}, _examples(others))
    if out is not None:
        with whole(out) as scratch:
            scratch.write_text(text, encoding="utf-8")
    if words := _words(table, drafted):
        missing: str | None = (
            f"The scores hold the words {listing(words)}. List grades from the lowest with --grades, give a word its "
            "number with --value, or name it as a failed scan with --no-result."
        )
    else:
        missing = _missing(table, drafted, bool(drafted.targets) and not given.targets)
    return Drafted(drafted, text, reasons, missing)

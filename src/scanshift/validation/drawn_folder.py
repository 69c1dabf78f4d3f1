"""The folder of a drawn validation. It holds all that a verdict needs to be replayed, and refuses any change to it."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from scanshift.base.digests import sha256
from scanshift.base.errors import InputError
from scanshift.base.spreadsheets import defuse
from scanshift.base.storage import read_frame, read_json, whole, write_frame, write_json
from scanshift.base.tables import matrix, with_matrix
from scanshift.scores.scans import SUBGROUP, ScoreTable
from scanshift.study.protocol import Protocol, read_protocol

STATE, PROTOCOL, LIST = "draw.json", "protocol.yaml", "to_rescan.csv"
DRAW_FORMAT = 1  # of the folder, and of the rule in `scanshift.stats.drawing` by which it is replayed
ABOUT = ["model", "scanner", "specimen", "unit", "split", "label", "scan", "row"]
SHOWN = "shown "  # begins the name of a column that goes into the list
START_ANEW = "To change it, draw again into another folder, and rescan what is listed there."

Score = float | list[float | None] | None  # None, or all None, for a failed scan


class Rescan(TypedDict, total=False):
    """One slide on one new scanner. It has `score`, or else `not_found` or `fitted_on`."""

    score: Score
    second: Score  # a second scan on the new scanner
    repeat: Score  # one on the reference
    not_found: bool
    fitted_on: bool  # the correction was fitted on its patient


Rescans = dict[str, dict[str, dict[str, Rescan]]]  # by model, scanner and specimen


class StoredRound(TypedDict, total=False):
    listed_on: str
    specimens: list[str]
    rescans: Rescans  # once the round is complete
    known_before: bool  # its rescans were in the table when it was listed


class Export(TypedDict):
    """An archive as it was given, or a later export that extended it."""

    input: str
    path: str | None  # of a table that can be checked again, from the folder
    sha256: str
    copy_sha256: str


@dataclass
class Draw:
    """What `draw.json` holds."""

    seed: int
    batch: int
    fixed_on: str
    protocol_sha256: str
    name: str  # the model's, or where the archive has several, the table's
    classes: list[str] | None
    positive_known: bool
    targets: list[str] | None  # None until the first round is complete, unless the protocol names them
    correction_sha256: str | None
    n_fitted_on: int = 0  # the archive's patients who were left out, since the correction was fitted on them
    model: dict[str, Any] | None = None  # if one scored feature files: its `options`, and its files' `sha256`
    exports: list[Export] = field(default_factory=list)
    rounds: list[StoredRound] = field(default_factory=list)


def _copy_of(folder: Path, number: int) -> Path:
    return folder / f"archive_{number + 1}.parquet"


def save_draw(folder: Path, draw: Draw) -> None:
    write_json(folder / STATE, {"draw_format": DRAW_FORMAT} | asdict(draw))


def read_draw(folder: Path) -> tuple[Draw, Protocol]:
    if not (folder / STATE).is_file():
        raise InputError(f"{folder} has no {STATE}. Give the folder that `scanshift draw` wrote.")
    try:
        stored = read_json(folder / STATE)
        if (found := stored.pop("draw_format")) != DRAW_FORMAT:
            raise InputError(f"{folder} has format {found}, and this scanshift replays {DRAW_FORMAT}. Upgrade it.")
        draw = Draw(**stored)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{folder / STATE} is damaged. Put it back from a backup.") from None
    if not (folder / PROTOCOL).is_file() or sha256(folder / PROTOCOL) != draw.protocol_sha256:
        raise InputError(
            f"The protocol {folder / PROTOCOL} has changed since it was fixed on {draw.fixed_on}. Put it back as it "
            f"was. {START_ANEW}"
        )
    return draw, read_protocol(folder / PROTOCOL)


def require_same_archive(folder: Path, draw: Draw) -> None:
    """One that was moved away is no loss, since the folder has a copy."""
    export = draw.exports[-1]
    if export["path"] and (folder / export["path"]).is_file() and sha256(folder / export["path"]) != export["sha256"]:
        raise InputError(
            f"The archive {export['input']} has changed since slides were drawn from it. Put it back as it was, or if "
            f"it has only grown, add its new patients: scanshift draw {export['input']} --out {folder} --extend"
        )


def add_export(
    folder: Path, draw: Draw, table: ScoreTable, shown: pd.DataFrame, read: dict[str, str], file: Path | None
) -> None:
    """Copy an archive into the folder. `shown` has the list's columns, with the specimens as its index."""
    about = table.about[[*ABOUT, *(SUBGROUP + name for name in table.subgroups)]]
    frame = with_matrix(about, "score", table.scores.reshape(len(about), -1))
    copy = _copy_of(folder, len(draw.exports))
    write_frame(copy, frame.join(shown.add_prefix(SHOWN), on="specimen"))
    path = str(file.resolve()) if file else None
    if file and file.resolve().anchor == folder.resolve().anchor:
        path = Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()
    draw.exports.append(Export(input=read["input"], path=path, sha256=read["sha256"], copy_sha256=sha256(copy)))


def read_archive_copy(folder: Path, draw: Draw) -> tuple[ScoreTable, pd.DataFrame]:
    """The reference's scans, with the number of their `export`, and what the list shows of each specimen."""
    parts = []
    for number, export in enumerate(draw.exports):
        if not (copy := _copy_of(folder, number)).is_file() or sha256(copy) != export["copy_sha256"]:
            raise InputError(f"{copy}, the folder's copy of the archive, is gone or has changed. Put it back.")
        parts.append(read_frame(copy).assign(export=number))
    frame = pd.concat(parts, ignore_index=True)
    scores, about = matrix(frame, "score"), frame.filter(regex=rf"^(?!score_\d+$|{SHOWN})")
    shown = frame.drop_duplicates("specimen").set_index("specimen").filter(regex=f"^{SHOWN}")
    name, scores = draw.exports[-1]["input"], scores if draw.classes else scores[:, 0]
    table = ScoreTable(name, about, scores, [], False, draw.classes, draw.positive_known)
    return table, shown.rename(columns=lambda column: column.removeprefix(SHOWN)).fillna("")


def write_list(folder: Path, rows: pd.DataFrame) -> None:
    """A negative number is no formula, and stays a number."""

    def safe(text: str) -> str:
        return text if np.isfinite(pd.to_numeric(text, errors="coerce")) else defuse(text)

    rows = rows.map(safe).assign(specimen=rows["specimen"].map(defuse)).rename(columns=defuse)
    with whole(folder / LIST) as scratch:
        rows.to_csv(scratch, index=False, lineterminator="\n")

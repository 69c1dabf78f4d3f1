"""`status.json`: the state of each scanner and model, for a laboratory's own alerting."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from scanshift.base.errors import InputError
from scanshift.base.release import signature
from scanshift.base.storage import whole
from scanshift.base.tables import Tables
from scanshift.report.monitoring_words import in_brief, is_open, lines_in

FORMAT = 1
FILE = "status.json"
WORDS = {0: "no alarm", 1: "error", 2: "error", 3: "alarm", 4: "not watched"}  # by exit status


def _heading(exit_status: int) -> dict[str, Any]:
    written = datetime.now(UTC).isoformat(timespec="seconds")
    heading = {"format": FORMAT, "command": "monitor", "scanshift": signature(), "written": written}
    return heading | {"status": WORDS[exit_status], "exit_status": exit_status}


def _text(value: object) -> str | None:
    return None if pd.isna(value) else str(value)


def status_of(tables: Tables, exit_status: int, as_of: str | None) -> dict[str, Any]:
    scanners = []
    for row, alarms in lines_in(tables["monitored"], tables["alarms"]):
        line: dict[str, Any] = {key: _text(row[key]) for key in ("scanner", "model", "finding", "last_date")}
        line["summary"] = in_brief(row, alarms)
        line["open_alarms"] = [
            {key: _text(alarm[key]) for key in ("date", "signal", "finding", "change_date")}
            for alarm in filter(is_open, alarms)
        ]
        scanners.append(line)
    return _heading(exit_status) | {"as_of": as_of, "scanners": scanners}


def write_status(folder: Path, status: dict[str, Any]) -> None:
    with whole(folder / FILE) as scratch:
        scratch.write_text(json.dumps(status, indent=1) + "\n", encoding="utf-8")


def require_own_status(folder: Path) -> None:
    try:
        is_own = not (folder / FILE).exists() or json.loads((folder / FILE).read_bytes())["command"] == "monitor"
    except (OSError, ValueError, LookupError, TypeError):
        is_own = False
    if not is_own:
        raise InputError(f"{folder} holds '{FILE}' of something else. Choose another folder with --out.")


@contextmanager
def stays_current(folder: Path | None) -> Iterator[None]:
    """A run that fails replaces an earlier status, which would otherwise go on saying that all is well."""
    try:
        yield
    except Exception as error:
        if folder is not None and (folder / FILE).exists():
            heading = _heading(2 if isinstance(error, InputError) else 1)
            write_status(folder, heading | {"error": str(error), "as_of": None, "scanners": []})
        raise

"""Versioned files that appear whole or not at all."""

import errno
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from scanshift.base.columns import ALL_COLUMNS, UndeclaredError, check_columns, columns_of
from scanshift.base.errors import InputError
from scanshift.base.rows import Findings

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)


@contextmanager
def whole(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes `path` only if the block completes."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial.{path.name}")
    _remove(scratch)
    try:
        yield scratch
        if scratch.is_dir():
            _remove(path)
        os.replace(scratch, path)
    except Exception as error:
        if number := _system_error_in(error):
            raise OSError(number, os.strerror(number), str(path)) from error
        raise
    finally:
        _remove(scratch)


def _system_error_in(error: Exception) -> int | None:
    """Writers such as those of safetensors and torch report a full disk as an error of their own."""
    if isinstance(error, InputError | OSError):
        return None
    if isinstance(error.__context__, OSError) and error.__context__.errno in NO_ROOM:
        return error.__context__.errno
    found = re.search(r"\(os error (\d+)\)", str(error))
    return int(found[1]) if found else None


def earlier_name(path: Path, *, keep_ending: bool = True) -> Path:
    """The first free one of `name.earlier-1.ext`, `name.earlier-2.ext` and so on, or else of `name.ext.earlier-1`."""
    stem, dot, endings = path.name.partition(".") if keep_ending and not path.is_dir() else (path.name, "", "")
    names = (path.with_name(f"{stem}.earlier-{number}{dot}{endings}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def move_aside(path: str | Path) -> Path | None:
    """Make room for a new file or folder without losing the one that is there. Returns where that went, if any."""
    path = Path(path)
    return path.rename(earlier_name(path)) if os.path.lexists(path) else None


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _check_format(found: int, path: str | Path) -> None:
    if found > FORMAT:
        raise InputError(f"{path} has format {found}, and this scanshift reads up to {FORMAT}. Upgrade it.")


def write_json(path: str | Path, content: Mapping[str, Any]) -> None:
    text = json.dumps({"format": FORMAT, **content}, indent=1, default=lambda value: value.tolist())
    with whole(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def read_json(path: str | Path) -> dict[str, Any]:
    content = json.loads(Path(path).read_bytes())
    _check_format(content.pop("format"), path)
    return content


def by_table(findings: Findings) -> dict[str, list[dict[str, Any]]]:
    """Findings as a plain mapping, for code that treats all tables alike. Undeclared names are refused."""
    plain = cast(dict[str, list[dict[str, Any]]], findings)
    for table, rows in plain.items():
        check_columns(table, set().union(*rows))
    return plain


def merge(parts: Iterable[Findings]) -> Findings:
    merged: dict[str, list[dict[str, Any]]] = {}
    for part in parts:
        for table, rows in by_table(part).items():
            merged.setdefault(table, []).extend(rows)
    return cast(Findings, merged)


def tagged(findings: Findings, **columns: Any) -> Findings:
    """Fill `columns` in the rows of every table that has them. A row's own value stands."""
    for name in columns.keys() - ALL_COLUMNS:
        raise UndeclaredError("a column of any table", name, ALL_COLUMNS)
    filled = {}
    for table, rows in by_table(findings).items():
        tags = {name: value for name, value in columns.items() if name in columns_of(table)}
        filled[table] = [tags | row for row in rows]
    return cast(Findings, filled)


def write_findings(path: str | Path, findings: Findings) -> None:
    write_json(path, by_table(findings))


def read_findings(path: str | Path) -> Findings:
    """Earlier versions stored working values beside a row's columns. Those are left behind."""
    findings = {}
    for table, rows in read_json(path).items():
        known = columns_of(table)
        findings[table] = [{name: value for name, value in row.items() if name in known} for row in rows]
    return cast(Findings, findings)


def note(text: str, *, warning: bool = True) -> Findings:
    """Something that the report must tell its reader."""
    return {"notes": [{"level": "warning" if warning else "note", "text": text}]}


def write_frame(path: str | Path, frame: "pd.DataFrame") -> None:
    frame = frame.reset_index(drop=True)
    frame.attrs["scanshift_format"] = FORMAT
    with whole(path) as scratch:
        frame.to_parquet(scratch, index=False)


def read_frame(path: str | Path, columns: list[str] | None = None) -> "pd.DataFrame":
    import pandas as pd  # Parsing the Snakefile imports this module and must stay cheap.

    frame = pd.read_parquet(path, columns=columns)
    _check_format(frame.attrs.pop("scanshift_format", FORMAT), path)
    return frame

"""A command's output folder: its tables, its provenance and its report."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from scanshift.base.digests import sha256
from scanshift.base.errors import InputError, listing
from scanshift.base.storage import read_json, write_json
from scanshift.base.tables import Tables, read_tables, write_tables

if TYPE_CHECKING:
    from scanshift.report.blocks import Section

OUTPUTS = ("tables", "figures", "report.html", "provenance.json")


def _written_by(out: Path) -> str | None:
    try:
        config = read_json(out / "provenance.json")["config"]
        return "compare" if "kind" in config and "command" not in config else config["command"]
    except (OSError, ValueError, LookupError, TypeError, AttributeError):  # absent, or someone else's file
        return None


def require_own_folder(out: Path, command: str) -> None:
    """A command replaces its own earlier results, and nothing else."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Choose a folder with --out.")
    taken = [name for name in OUTPUTS if (out / name).exists()]
    if taken and _written_by(out) != command:
        raise InputError(f"{out} holds {listing(taken)} of something else. Choose another folder with --out.")


def digests_of(source: str | Path | pd.DataFrame) -> list[dict[str, str]]:
    """Of a file, of each file in a folder, or of a frame as CSV text."""
    if isinstance(source, pd.DataFrame):
        text = source.to_csv(lineterminator="\n")
        return [{"input": "a DataFrame, as CSV text", "sha256": hashlib.sha256(text.encode()).hexdigest()}]
    path = Path(source)
    files = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
    return [{"input": str(file), "sha256": sha256(file)} for file in files]


def publish(
    tables: Tables,
    provenance: Mapping[str, Any],
    out: Path,
    *,
    sections: Mapping[str, "Section"],
    title: str,
    pictures: Sequence[Mapping[str, Any]] = (),
) -> None:
    """The provenance's config names the `command`. The old report goes first, so that it never outlives its tables."""
    from scanshift.report.blocks import Results
    from scanshift.report.rendering import picture_frame, write_page

    (out / "report.html").unlink(missing_ok=True)
    write_json(out / "provenance.json", provenance)
    write_tables(tables, out / "tables")
    stored = read_tables(out / "tables" / f"{name}.csv" for name in tables)
    results = Results(stored, picture_frame(pictures), provenance)
    write_page(results, sections, title, out / "report.html", out / "figures")

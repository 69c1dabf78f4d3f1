"""The files that `scanshift init` writes."""

import csv
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from scanshift.base.errors import InputError, listing
from scanshift.base.spreadsheets import defuse
from scanshift.pipeline.preflight.inventory import Inventory

STUDY, SHEET, LEFT_OUT = "study.yaml", "slides.csv", "left_out.csv"
LEFT_OUT_HEADER = "file,left out since such files,detail"


def refuse_to_overwrite(out: Path) -> None:
    if existing := [str(out / name) for name in (STUDY, SHEET) if os.path.lexists(out / name)]:
        raise InputError(f"{listing(existing)} would be overwritten. Choose another folder with --out.")


def render(template: str, **values: Any) -> str:
    """A study's text, from a template in this package. Its filter `quoted` keeps a user's name text in YAML."""
    templates = Environment(
        loader=PackageLoader("scanshift.pipeline.preflight", "."), trim_blocks=True, keep_trailing_newline=True
    )
    templates.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)
    return templates.get_template(template).render(**values)


def write_study(out: Path, text: str, columns: Sequence[str], rows: Iterable[Mapping[str, str]]) -> str:
    """Writes the study and its sheet, and says so."""
    out.mkdir(parents=True, exist_ok=True)
    with (out / SHEET).open("x", newline="", encoding="utf-8-sig") as stream:
        writer = csv.DictWriter(stream, columns)
        writer.writeheader()
        writer.writerows({key: defuse(value) for key, value in row.items()} for row in rows)
    with (out / STUDY).open("x", encoding="utf-8") as stream:
        stream.write(text)
    return f"Wrote {out / SHEET} and {out / STUDY}."


def write_left_out(out: Path, found: Inventory) -> Iterator[str]:
    """The whole list, of which messages name only the first files. It replaces an earlier one, and nothing else."""
    path = out / LEFT_OUT
    if path.is_file() and path.read_bytes().startswith(LEFT_OUT_HEADER.encode("utf-8-sig")):
        path.unlink()
    if not found.left_out:
        return
    if os.path.lexists(path):
        yield f"{path} is not scanshift's, so the list of what was left out is not written."
        return
    with path.open("x", newline="", encoding="utf-8-sig", errors="backslashreplace") as stream:
        writer = csv.writer(stream)
        writer.writerow(LEFT_OUT_HEADER.split(","))
        writer.writerows(map(defuse, (found.name(file), *why)) for file, why in sorted(found.left_out.items()))
    yield f"{path} lists all that was left out."

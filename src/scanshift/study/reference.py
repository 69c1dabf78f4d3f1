"""The schema, and the reference pages of a study's keys and of all tables. `make reference` writes them."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum
from inspect import cleandoc
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from scanshift.base import columns
from scanshift.base.rows import Findings
from scanshift.study.config import Config
from scanshift.study.config_files import COLLECTIONS
from scanshift.study.protocol import Protocol
from scanshift.study.protocol_text import SECTIONS
from scanshift.study.yaml_files import model_in

SCHEMA, README = Path("workflow/schemas/config.schema.yaml"), Path("config/README.md")
TABLES, PROTOCOL = Path("docs/tables.md"), Path("docs/protocol.md")
MARK = "<!-- `make reference` writes everything below. -->\n"
INTRODUCTION = """\
<!-- `make reference` writes this page from src/scanshift/base/rows. -->
# Tables

Every table is a long-form CSV file under `tables/`. A value that does not apply, or could not be computed, is empty.
A *unit* is a patient where patients are named, and otherwise a specimen; tests and intervals count units. Symmetric
measures have one row for each pair of scanners. Text that a spreadsheet would run as a formula starts with an
apostrophe. [Methods](methods.md) defines the measures.

Tables and columns are added, but never removed. `scanshift.tables.read_tables(paths)` reads the files into frames, and
keeps an id such as `007` as text.
"""
TYPES = {str: "text", float: "number", int: "count", bool: "true or false"}


def _type(column: columns.Column) -> str:
    if issubclass(column.type, Enum):
        return ", ".join(f"`{member.value}`" for member in column.type)
    return TYPES.get(column.type, column.type.__name__)


def _table(row: type, names: list[str]) -> Iterator[str]:
    yield "### " + ", ".join(f"`{name}`" for name in names)
    yield f"\n{cleandoc(row.__doc__ or '')}\n"
    yield "| Column | Holds | Meaning |\n|---|---|---|"
    for column in columns.declared(row).values():
        yield f"| `{column.name}` | {_type(column)} | {column.meaning} |"
    yield ""


def page() -> str:
    """A heading for each module of rows, from the first line of its docstring."""
    areas: dict[str, dict[type, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, row in columns.rows_of(Findings).items():
        if name in columns.TABLES:
            areas[row.__module__][row].append(name)
    lines = [INTRODUCTION]
    for module, rows in areas.items():
        title = (sys.modules[module].__doc__ or module).splitlines()[0].rstrip(".")
        lines.append(f"## {title}\n")
        for row, names in rows.items():
            lines += _table(row, names)
    return "\n".join(lines)


def _default(value: Any) -> str:
    text = yaml.safe_dump([value], default_flow_style=True, width=200).strip()[1:-1]
    return "" if isinstance(value, dict) else f"`{text}`"


def _tables(model: type[BaseModel], prefix: str, listed: dict[type[BaseModel], str]) -> Iterator[str]:
    yield f"\n### `{prefix[:-1]}`\n" if prefix else "\n### Top level\n"
    if model in listed:
        yield f"The keys of `{listed[model]}`."
        return
    listed[model] = prefix[:-1]
    yield "| Key | Default | Meaning |\n|---|---|---|"
    for name, field in model.model_fields.items():
        default = "required" if field.is_required() else "" if model_in(field.annotation) else _default(field.default)
        yield f"| `{name}` | {default} | {' '.join((field.description or '').split())} |"
    for name, field in model.model_fields.items():
        if inner := model_in(field.annotation):
            yield from _tables(inner, f"{prefix}{name}.{'NAME.' * (name in COLLECTIONS)}", listed)


def _protocol_keys() -> Iterator[str]:
    for title, keys in SECTIONS.items():
        yield f"\n### {title}\n\n| Key | Meaning |\n|---|---|"
        yield from (f"| `{key}` | {' '.join(str(Protocol.model_fields[key].description).split())} |" for key in keys)


def generated(root: Path) -> dict[Path, str]:
    introduction = (root / README).read_text(encoding="utf-8").partition(MARK)[0]
    on_protocols = (root / PROTOCOL).read_text(encoding="utf-8").partition(MARK)[0]
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Config.model_json_schema()}
    return {
        root / README: introduction + MARK + "\n".join(_tables(Config, "", {})) + "\n",
        root / SCHEMA: yaml.safe_dump(schema, sort_keys=False, allow_unicode=True, width=120),
        root / TABLES: page(),
        root / PROTOCOL: on_protocols + MARK + "\n".join(_protocol_keys()) + "\n",
    }


if __name__ == "__main__":
    for path, text in generated(Path()).items():
        path.write_text(text, encoding="utf-8")

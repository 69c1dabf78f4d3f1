"""The reference of all tables, docs/tables.md. `make reference` writes it."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum
from inspect import cleandoc

from scanshift.base.columns import TABLES, Column, declared, rows_of
from scanshift.base.rows import Findings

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


def _type(column: Column) -> str:
    if issubclass(column.type, Enum):
        return ", ".join(f"`{member.value}`" for member in column.type)
    return TYPES.get(column.type, column.type.__name__)


def _table(row: type, names: list[str]) -> Iterator[str]:
    yield "### " + ", ".join(f"`{name}`" for name in names)
    yield f"\n{cleandoc(row.__doc__ or '')}\n"
    yield "| Column | Holds | Meaning |\n|---|---|---|"
    for column in declared(row).values():
        yield f"| `{column.name}` | {_type(column)} | {column.meaning} |"
    yield ""


def page() -> str:
    """A heading for each module of rows, from the first line of its docstring."""
    areas: dict[str, dict[type, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, row in rows_of(Findings).items():
        if name in TABLES:
            areas[row.__module__][row].append(name)
    lines = [INTRODUCTION]
    for module, rows in areas.items():
        title = (sys.modules[module].__doc__ or module).splitlines()[0].rstrip(".")
        lines.append(f"## {title}\n")
        for row, names in rows.items():
            lines += _table(row, names)
    return "\n".join(lines)

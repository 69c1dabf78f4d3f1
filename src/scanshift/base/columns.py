"""Every table and its columns, as `scanshift.base.rows` declares them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin

from scanshift.base.rows import Findings, ShiftTables
from scanshift.base.rows.attachments import Attachments
from scanshift.base.rows.calibration import CalibrationTables

RowT = TypeVar("RowT", bound=Mapping[str, object])


class UndeclaredError(LookupError):
    """A table or column that `scanshift.base.rows` does not declare: a fault of the code, and never of the input."""

    def __init__(self, what: str, name: str, known: Iterable[str]) -> None:
        nearest = get_close_matches(str(name), list(known), n=1)
        advice = f"Did you mean '{nearest[0]}'?" if nearest else "Declare it in scanshift.base.rows."
        super().__init__(f"'{name}' is not {what}. {advice}")


@dataclass(frozen=True)
class Column:
    name: str
    type: Any  # without `| None`
    meaning: str

    @property
    def is_text(self) -> bool:
        """Text is read and written as such, so that an id such as 007 or NA survives."""
        return isinstance(self.type, type) and issubclass(self.type, str)


@cache
def declared(row: type) -> dict[str, Column]:
    """The columns of a typed row, in their order."""
    columns = {}
    for name, annotation in row.__annotations__.items():
        if not hasattr(annotation, "__metadata__"):
            raise TypeError(f'{row.__name__}.{name} needs its meaning: Annotated[type, "..."].')
        kind, meaning = get_args(annotation)
        if get_origin(kind) in (Union, UnionType):
            kind = next(option for option in get_args(kind) if option is not NoneType)
        columns[name] = Column(name, kind, meaning)
    return columns


def rows_of(group: type) -> dict[str, type]:
    """The row of each table in a group of tables."""
    return {name: get_args(rows)[0] for name, rows in group.__annotations__.items()}


def tables_of(group: type) -> dict[str, list[str]]:
    """The columns of each table in a group, such as the tables that one command writes.

    >>> from scanshift.base.rows.cohort import CohortTables
    >>> tables_of(CohortTables)["notes"]
    ['level', 'text']
    """
    return {name: list(declared(row)) for name, row in rows_of(group).items()}


_COLUMNS = {name: declared(row) for name, row in rows_of(Findings).items()}

ATTACHMENTS = tables_of(Attachments)
TABLES = {name: columns for name, columns in tables_of(Findings).items() if name not in ATTACHMENTS}
SHIFT_TABLES = tables_of(ShiftTables)
CALIBRATION_TABLES = tables_of(CalibrationTables)
ALL_COLUMNS = frozenset(name for columns in _COLUMNS.values() for name in columns)
TEXT_COLUMNS = frozenset(name for table in TABLES for name, column in _COLUMNS[table].items() if column.is_text)


def columns_of(table: str) -> dict[str, Column]:
    if table not in _COLUMNS:
        raise UndeclaredError("a table", table, _COLUMNS)
    return _COLUMNS[table]


def text_columns(table: str) -> list[str]:
    return [name for name, column in columns_of(table).items() if column.is_text]


def check_columns(table: str, names: Iterable[str]) -> None:
    known = columns_of(table)
    for name in names:
        if name not in known:
            raise UndeclaredError(f"a column of `{table}`", name, known)


def narrowed(row: type[RowT], values: Mapping[str, object]) -> RowT:
    """Those of `values` that `row` has a column for, where one table takes a part of another's row."""
    columns = declared(cast(type, row))
    return cast(RowT, {name: value for name, value in values.items() if name in columns})

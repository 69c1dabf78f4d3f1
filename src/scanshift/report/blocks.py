"""What a section of the report is made of. A plain string is a paragraph."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from scanshift.base.tables import Row, Tables, as_table, select
from scanshift.report.criterion_words import MISSING, judged_rows

MAX_ROWS = 300


@dataclass(frozen=True)
class Results:
    tables: Tables
    pictures: pd.DataFrame
    provenance: Mapping[str, Any]

    def __getitem__(self, name: str) -> pd.DataFrame:
        """A declared table that this study or command did not write is empty."""
        return self.tables[name] if name in self.tables else as_table(name, [])

    @property
    def config(self) -> Mapping[str, Any]:
        return self.provenance["config"]

    @cached_property
    def criteria(self) -> pd.DataFrame:
        """With the further checks. A study's margins are set by keys, which take the place of the flags."""
        rows = judged_rows(self.tables)
        if "command" in self.config or rows["flag"].isna().any():
            return rows
        models = self.config.get("models") or {}
        keys = [
            f"{key} in its protocol" if (models.get(model) or {}).get("protocol") else f"acceptance.{key}"
            for model, key in zip(rows["model"], (flag[2:].replace("-", "_") for flag in rows["flag"]), strict=True)
        ]
        return rows.assign(flag=keys)

    @property
    def by_slide(self) -> bool:
        """Whether every case that was tested is a slide, so that the page must not speak of patches."""
        levels = set(self["acceptance"]["level"]) or {self.config.get("level")}
        return levels == {"slide"}

    @property
    def cases(self) -> str:
        return "slides" if self.by_slide else "patches"

    def pictured(self, kind: str, **about: str) -> pd.DataFrame:
        return select(self.pictures, kind=kind, **about)


@dataclass(frozen=True)
class Plot:
    name: str  # of its file under figures/
    caption: str
    figure: Figure | None  # None where the study has nothing to draw


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[list[str]]
    folded: bool = False
    pictures: list[list[str]] = field(default_factory=list)  # for each row, further cells as JPEG in base64, or ""


@dataclass(frozen=True)
class CallTable:
    """Old calls down, and new ones across."""

    caption: str
    down: str
    across: str
    columns: list[str]
    rows: dict[str, tuple[list[tuple[str, str]], str]]  # each cell's text and its kind of change, and the row's total
    totals: list[str]


@dataclass(frozen=True)
class Code:
    caption: str
    text: str
    folded: bool = False


@dataclass(frozen=True)
class Warnings:
    texts: list[str]


@dataclass(frozen=True)
class Bar:
    """A criterion's interval against its margin. The numbers are places along the chart, from 0 to 100."""

    name: str
    verdict: str
    found: str
    margin_text: str
    zero: float
    low: float
    estimate: float | None
    high: float
    margin: float
    other_margin: float | None = None  # of a bias, the one below zero
    harm: str | None = None  # of a check, what is known of its harm


@dataclass(frozen=True)
class Verdict:
    verdict: str
    title: str
    reason: str
    next_step: str
    bars: list[Bar]
    findings: list[str] = field(default_factory=list)  # what else is known, such as the loss and its cause
    harmful: bool = False  # they point to harm, whatever the verdict
    tone: str | None = None  # whose colour it takes, where `verdict` is not one of acceptance
    anchor: str = ""  # by which a tile links to it


@dataclass(frozen=True)
class Tile:
    verdict: str
    harmful: bool
    lines: list[str]
    anchor: str = ""  # of its verdict in full


@dataclass(frozen=True)
class Overview:
    """Several verdicts in brief."""

    columns: list[str]
    rows: dict[str, list[Tile | None]]


@dataclass(frozen=True)
class Facts:
    rows: list[tuple[str, str]]


@dataclass(frozen=True)
class Signatures:
    blanks: list[str]  # to fill in by hand
    roles: list[str]


Block = str | Plot | Table | CallTable | Code | Warnings | Verdict | Overview | Facts | Signatures
Section = Callable[[Results], Iterable[Block]]


@dataclass(frozen=True)
class Folded:
    """A section that the page shows closed."""

    section: Section

    def __call__(self, results: Results) -> Iterable[Block]:
        return self.section(results)


def shown(value: Any) -> str:
    if pd.isna(value):
        return MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() or abs(value) >= 1000 else f"{value:.3g}"
    return str(value)


def interval(column: str, digits: int = 2) -> Callable[[Row], str]:
    """An estimate with its 95% limits."""

    def cell(row: Row) -> str:
        value, low, high = (f"{row[column + end]:z.{digits}f}" for end in ("", "_low", "_high"))
        return MISSING if value == "nan" else value if low == "nan" else f"{value} ({low} to {high})"

    return cell


def table(
    caption: str, frame: pd.DataFrame, *columns: str | tuple[str, str | Callable[[Row], str]], folded: bool = False
) -> Table:
    """A column is a name, or a heading with a name or a function of the row. Without any, all are shown."""
    columns = columns or tuple(frame.columns)
    named = [(column.replace("_", " "), column) if isinstance(column, str) else column for column in columns]
    rows = [
        [cell(row) if callable(cell) else shown(row[cell]) for _, cell in named]
        for row in frame.head(MAX_ROWS).to_dict("records")
    ]
    cut = f" (the first {MAX_ROWS} of {len(frame)} rows)" if len(frame) > MAX_ROWS else ""
    return Table(caption + cut, [heading for heading, _ in named], rows, folded)

"""Panels on a sheet: their grid, their titles and their axes."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from scanshift.report.panel_sheet import Box, PanelSheet, text_width

WIDTH = 12  # inches
MAX_PANELS = 30
MAX_NAME = 40  # characters of a name on an axis
TICK = 0.04
TILT = 40  # degrees
TITLE, TITLE_LINE = 9, 0.16  # points, and inches

Draw = Callable[[PanelSheet, Box, pd.DataFrame], None]


def names_in(values: pd.Series) -> list[str]:
    return list(values.dropna().unique())


def in_order(frame: pd.DataFrame, column: str) -> list[str]:
    """A scanner has the same place and colour in every figure."""
    names = names_in(frame[column])
    return sorted(names) if column in ("source", "target", "scanner", "label") else names


def spaced(column: str) -> str:
    return column.replace("_", " ")


def shortened(name: object, most: int = MAX_NAME) -> str:
    """Names that are long, such as paths, tend to differ at their end."""
    text = str(name)
    return text if len(text) <= most else f"…{text[1 - most :]}"


def groups_of(frame: pd.DataFrame, by: Sequence[str]) -> list[tuple[str, pd.DataFrame]]:
    """Each panel's title and rows."""
    groups = list(frame.groupby(list(by), sort=False)) if by else [((), frame)]
    orders = [names_in(frame[column]) for column in by]
    groups.sort(key=lambda group: [order.index(name) for order, name in zip(orders, group[0], strict=True)])
    return [(", ".join(map(str, key)), rows) for key, rows in groups if len(rows)]


def panels(
    frame: pd.DataFrame, by: Sequence[str], draw: Draw, size: tuple[float, float], indent: float = 0.0
) -> Figure | None:
    """A panel for each value of `by`. `size` is a panel's without its title, which is centred right of `indent`."""
    groups = groups_of(frame, by)
    if not groups:
        return None
    width, height = size
    count, most = min(len(groups), MAX_PANELS), max(1, int(WIDTH / width))
    inner = frame[by[-1]].nunique() if len(by) > 1 else count
    across = ceil(count / ceil(count / most))
    if count > most and 1 < inner <= most + 2 and inner * width < 1.5 * WIDTH:
        across = inner  # so that a row holds one value of the outer column
    room = max(8, int(13 * (width - indent)))
    titles = [textwrap.wrap(shortened(title, 2 * room - 8), room) for title, _ in groups[:count]]
    heading = TITLE_LINE * max(map(len, titles)) + 0.08
    remark = 0.25 if count < len(groups) else 0.0
    sheet = PanelSheet(across * width, remark + ceil(count / across) * (heading + height))
    if remark:
        sheet.text(0.1, 0.12, f"The first {count} of {len(groups)} panels. The tables hold all.", align=0, size=TITLE)
    for number, (lines, (_, rows)) in enumerate(zip(titles, groups, strict=False)):
        row, column = divmod(number, across)
        left, top = column * width, remark + row * (heading + height) + heading
        for back, line in enumerate(reversed(lines)):
            sheet.text(left + (indent + width) / 2, top - 0.12 - back * TITLE_LINE, line, size=TITLE)
        draw(sheet, Box(left, top, left + width, top + height), rows)
    return sheet.figure()


def padded(values: ArrayLike) -> tuple[float, float]:
    """A range that holds the values with a little room."""
    finite = np.asarray(values, dtype=float)
    finite = finite[np.isfinite(finite)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 1.0)
    room = 0.05 * (high - low) if high - low > 1e-9 * abs(high) else 0.05 * max(abs(high), 1)
    return low - room, high + room


def _ticks(limits: tuple[float, float], whole_numbers: bool = False) -> list[tuple[float, str]]:
    values = np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole_numbers).tick_values(*limits))
    digits = max(0, -int(np.floor(np.log10(values[1] - values[0]) + 1e-9)))
    return [(value, f"{value:z.{digits}f}") for value in values if limits[0] <= value <= limits[1]]


@dataclass(frozen=True)
class Panel:
    """A box on a sheet, with scales from data to inches."""

    sheet: PanelSheet
    box: Box
    x_limits: tuple[float, float]
    y_limits: tuple[float, float]

    def x(self, values: ArrayLike) -> np.ndarray:
        low, high = self.x_limits
        return self.box.left + (np.asarray(values, dtype=float) - low) / (high - low) * self.box.width

    def y(self, values: ArrayLike) -> np.ndarray:
        low, high = self.y_limits
        return self.box.bottom - (np.asarray(values, dtype=float) - low) / (high - low) * self.box.height

    def spines(self) -> None:
        box = self.box
        self.sheet.line([box.left, box.left, box.right], [box.top, box.bottom, box.bottom])

    def x_axis(self, label: str, *, whole_numbers: bool = False) -> None:
        bottom = self.box.bottom
        for value, text in _ticks(self.x_limits, whole_numbers):
            x = float(self.x(value))
            self.sheet.line([x, x], [bottom, bottom + TICK])
            self.sheet.text(x, bottom + 0.13, text)
        self.sheet.text(self.box.left + self.box.width / 2, bottom + 0.3, label)

    def y_axis(self, label: str) -> None:
        left, ticks = self.box.left, _ticks(self.y_limits)
        for value, text in ticks:
            y = float(self.y(value))
            self.sheet.line([left - TICK, left], [y, y])
            self.sheet.text(left - 2 * TICK, y, text, align=1)
        widest = max((text_width(text) for _, text in ticks), default=0)
        self.sheet.text(left - widest - 0.2, self.box.top + self.box.height / 2, label, tilt=90)

    def x_names(self, names: Sequence[str], label: str = "") -> None:
        """Names at 0, 1, 2 and so on, tilted if they would touch."""
        tilted = is_crowded(names, self.box.width)
        for place, name in enumerate(names):
            x, y = float(self.x(place)), self.box.bottom + 0.11
            self.sheet.text(x, y, name, align=1 if tilted else 0.5, tilt=TILT if tilted else 0)
        below = names_height(names, self.box.width) + 0.1
        self.sheet.text(self.box.left + self.box.width / 2, self.box.bottom + below, label)


def is_crowded(names: Sequence[str], width: float) -> bool:
    return max(map(text_width, names), default=0) + 0.04 > width / max(len(names), 1)


def names_height(names: Sequence[str], width: float) -> float:
    """The room that `Panel.x_names` needs below a panel of this width."""
    if not is_crowded(names, width):
        return 0.2
    return 0.2 + max(map(text_width, names)) * float(np.sin(np.radians(TILT)))


def names_overhang(names: Sequence[str], width: float) -> float:
    """How far tilted names reach to the left of the panel."""
    if not is_crowded(names, width):
        return 0.0
    step, cosine = width / len(names), float(np.cos(np.radians(TILT)))
    return max(text_width(name) * cosine - (place + 0.5) * step for place, name in enumerate(names)) + 0.05

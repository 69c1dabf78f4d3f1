"""The one function that draws every matrix."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import Colormap
from matplotlib.figure import Figure

from scanshift.report import panels as layout
from scanshift.report.panel_sheet import INK, Box, PanelSheet, text_width
from scanshift.report.panels import MAX_PANELS, Panel, panels, shortened, spaced

MAX_LABELLED_CELLS = 14  # across
CELL_WIDTH, CELL_HEIGHT = 0.44, 0.27  # inches
NO_VALUE = "#eeeeee"
SCALE_STEPS = 50


def _scale(sheet: PanelSheet, box: Box, palette: Colormap, limits: tuple[float, float]) -> None:
    edges = np.linspace(box.bottom, box.top, SCALE_STEPS + 1)
    for step in range(SCALE_STEPS):
        sheet.rectangle(Box(box.left, edges[step + 1], box.right, edges[step]), palette(step / (SCALE_STEPS - 1)))
    for value, y in zip(limits, (box.bottom - 0.05, box.top + 0.05), strict=True):
        sheet.text(box.right + 0.05, y, f"{value:.2g}", align=0)


def _has_one_value(cells: pd.DataFrame, value: str, rows: str, columns: str) -> bool:
    """One cell, or one pair's cell and its mirror image."""
    pairs = {frozenset(pair) for pair in zip(cells[rows], cells[columns], strict=True)}
    return len(pairs) == 1 and cells[value].nunique() == 1


def _listed(
    names: Sequence[str], values: np.ndarray, texts: Sequence[str], limits: tuple[float, float] | None
) -> Figure:
    """A line with a bar for each value."""
    low, high = limits or (0, max(values.max(), 1e-9))
    left = max(map(text_width, names)) + 0.15
    sheet = PanelSheet(left + 2.7, 0.22 * len(names) + 0.1)
    for number, (name, value, text) in enumerate(zip(names, values, texts, strict=True)):
        track = Box(left, 0.22 * number + 0.09, left + 2, 0.22 * number + 0.23)
        start, end = track.left + track.width * np.clip((np.array([0, value]) - low) / (high - low), 0, 1)
        sheet.rectangle(track, NO_VALUE)
        sheet.rectangle(Box(start, track.top, end, track.bottom), "#6b8fb3")
        sheet.text(left - 0.08, track.top + 0.07, name, align=1)
        sheet.text(track.right + 0.08, track.top + 0.07, text, align=0)
    return sheet.figure()


def heat_maps(
    frame: pd.DataFrame,
    value: str,
    by: Sequence[str] = (),
    *,
    rows: str = "source",
    columns: str = "target",
    limits: tuple[float, float] | None = None,
    colours: str = "Blues",
    digits: str = "z.2f",
    marked: str | None = None,
) -> Figure | None:
    """Without `limits`, each panel has its own scale from 0. Cells whose `marked` column is true get a star.

    Where every panel would hold one value, they are listed with bars instead. Warm colours are kept for harm.
    """
    frame = frame.dropna(subset=[value, rows, columns])
    if frame.empty:
        return None
    stars = np.where(frame[marked].astype(bool), "*", "") if marked else [""] * len(frame)
    frame = frame.assign(
        shown=[format(number, digits) + star for number, star in zip(frame[value], stars, strict=True)]
    )
    groups = layout.groups_of(frame, by)
    if groups and all(_has_one_value(cells, value, rows, columns) for _, cells in groups):
        firsts = [(title, cells.iloc[0]) for title, cells in groups[:MAX_PANELS]]
        names = [f"{shortened(title)}: {shortened(cell[rows])} / {shortened(cell[columns])}" for title, cell in firsts]
        values = np.array([cell[value] for _, cell in firsts], dtype=float)
        return _listed([name.removeprefix(": ") for name in names], values, [c["shown"] for _, c in firsts], limits)

    down, across, palette = layout.in_order(frame, rows), layout.in_order(frame, columns), colormaps[colours]
    labelled = max(len(down), len(across)) <= MAX_LABELLED_CELLS
    cell_width = max(CELL_WIDTH, max(text_width(text, 7) for text in frame["shown"]) + 0.06)
    width = max(1.3, cell_width * min(len(across), MAX_LABELLED_CELLS), 0.15 * len(across))
    height = max(0.45, CELL_HEIGHT * min(len(down), MAX_LABELLED_CELLS), 0.14 * len(down))
    below = [shortened(name) for name in across]
    widest = max(text_width(shortened(name)) for name in down)
    left, right = max(widest + 0.33, layout.names_overhang(below, width)), 0.15 if labelled else 0.75
    bottom = layout.names_height(below, width) + 0.25

    def draw(sheet: PanelSheet, box: Box, cells: pd.DataFrame) -> None:
        in_rows, in_columns = set(cells[rows]), set(cells[columns])
        own_down, own_across = [n for n in down if n in in_rows], [n for n in across if n in in_columns]
        box = box.inset(left=left, right=right, bottom=bottom)
        panel = Panel(sheet, box, (-0.5, len(own_across) - 0.5), (len(own_down) - 0.5, -0.5))
        low, high = limits or (0, max(cells[value].max(), 1e-9))
        sheet.rectangle(box, NO_VALUE)
        fills = palette((cells[value].to_numpy(float) - low) / (high - low))
        for row, column, text, fill in zip(cells[rows], cells[columns], cells["shown"], fills, strict=True):
            x = panel.x(own_across.index(column) + np.array([-0.5, 0.5]))
            y = panel.y(own_down.index(row) + np.array([-0.5, 0.5]))
            sheet.rectangle(Box(x[0], y[0], x[1], y[1]), tuple(fill))
            if labelled:
                sheet.text(x.mean(), y.mean(), text, size=7, colour="white" if fill[:3].sum() < 1.55 else INK)
        for place, name in enumerate(own_down):
            sheet.text(box.left - 0.06, float(panel.y(place)), shortened(name), align=1)
        sheet.text(box.left - widest - 0.2, box.top + box.height / 2, spaced(rows), tilt=90)
        panel.x_names([shortened(name) for name in own_across], spaced(columns))
        if not labelled:
            _scale(sheet, Box(box.right + 0.1, box.top, box.right + 0.25, box.bottom), palette, (low, high))

    return panels(frame, by, draw, (left + width + right, height + bottom), indent=left - right)

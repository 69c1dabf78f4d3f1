"""Figures from long-form tables, with a panel for each value of `by`. An empty table gives None."""

import base64
import io
from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.mlab import GaussianKDE
from matplotlib.patches import Patch
from PIL import Image

from scanshift.base.palette import class_colour
from scanshift.report import panels as layout
from scanshift.report.panel_sheet import FAMILIES, Box, PanelSheet, text_width
from scanshift.report.panels import WIDTH, Panel, padded, panels, shortened, spaced
from scanshift.stats.distances import circular_mean, unwrap

STYLE: Any = {
    "text.parse_math": False,  # a name such as $x$ stays text
    "font.family": FAMILIES,
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
Y_AXIS, X_AXIS, GAP = 0.7, 0.48, 0.12  # inches beside and below a panel
LEGEND_LINE = 0.17
DENSE = 100  # points in a panel, from which they are drawn smaller and fainter
VIOLIN_STEPS = 60


def legend(figure: Figure | None, names: Sequence[str], title: str) -> Figure | None:
    """Name the palette's first colours, right of a figure that a function of this module drew."""
    if figure and names:
        labels = [shortened(name) for name in names]
        width, height = figure.get_size_inches()
        columns = ceil(len(labels) / max(1, int(height / LEGEND_LINE) - 2))
        needed = columns * (max(map(text_width, [*labels, title])) + 0.55) + 0.1
        figure.set_size_inches(width + needed, height)
        handles = [Patch(color=class_colour(code)) for code in range(len(labels))]
        figure.legend(handles, labels, title=spaced(title), loc="upper right", ncols=columns)
    return figure


def curves(
    frame: pd.DataFrame, x: str, y: str, hue: str, by: Sequence[str] = (), *, style: str = "-", diagonal: bool = False
) -> Figure | None:
    """Lines, or with `style="."` points, or with `".-"` both."""
    frame = frame.dropna(subset=[x, y, hue])
    names = layout.in_order(frame, hue)
    has_units = x != "x"  # a projection's axes have none
    left, bottom = (Y_AXIS, X_AXIS) if has_units else (GAP, GAP)

    def draw(sheet: PanelSheet, box: Box, rows: pd.DataFrame) -> None:
        xs, ys, hues = rows[x].to_numpy(float), rows[y].to_numpy(float), rows[hue].to_numpy()
        x_limits, y_limits = (padded([xs, ys]), padded([xs, ys])) if diagonal else (padded(xs), padded(ys))
        panel = Panel(sheet, box.inset(left=left, right=GAP, bottom=bottom), x_limits, y_limits)
        if diagonal:
            sheet.line(panel.x(x_limits), panel.y(y_limits), "#999999", 0.6)
        dense = style == "." and len(rows) > DENSE
        for code, name in enumerate(names):
            own, colour = hues == name, to_rgba(class_colour(code), 0.6 if dense else 0.9)
            if "-" in style and own.any():
                sheet.line(panel.x(xs[own]), panel.y(ys[own]), colour, 1.2)
            if "." in style and own.any():
                sheet.points(panel.x(xs[own]), panel.y(ys[own]), colour, 2.4 if dense else 3.5)
        panel.spines()
        if has_units:
            panel.x_axis(spaced(x), whole_numbers=rows[x].dtype.kind == "i")
            panel.y_axis(spaced(y))

    figure = panels(frame, by, draw, (2.7 if has_units else 2.4, 1.9 + bottom), indent=left - GAP)
    return legend(figure, names, hue)


def bars(frame: pd.DataFrame, x: str, y: str, hue: str, by: Sequence[str] = ()) -> Figure | None:
    """With whiskers where the table has limits for `y`."""
    frame = frame.dropna(subset=y)
    places, names = layout.in_order(frame, x), layout.in_order(frame, hue)
    labels = [shortened(place) for place in places]
    limits = [f"{y}_low", f"{y}_high"] if f"{y}_low" in frame else []
    width = min(WIDTH - 1, max(2.0, 0.6 + 0.13 * len(places) * len(names)))
    left, bottom = max(Y_AXIS, layout.names_overhang(labels, width)), layout.names_height(labels, width) + 0.25

    def draw(sheet: PanelSheet, box: Box, rows: pd.DataFrame) -> None:
        reach = padded([0, *rows[[y, *limits]].to_numpy(float).ravel()])
        panel = Panel(sheet, box.inset(left=left, right=GAP, bottom=bottom), (-0.5, len(places) - 0.5), reach)
        thickness = 0.8 / len(names)
        for row in rows.to_dict("records"):
            code = names.index(row[hue])
            sides = panel.x(places.index(row[x]) - 0.4 + thickness * np.array([code, code + 1]))
            top, base = panel.y([row[y], 0])
            sheet.rectangle(Box(sides[0], top, sides[1], base), class_colour(code))
            if limits and pd.notna(row[limits[0]]):
                sheet.line([sides.mean()] * 2, panel.y([row[limit] for limit in limits]), "#333333")
        panel.spines()
        panel.x_names(labels, spaced(x))
        panel.y_axis(spaced(y))

    return legend(panels(frame, by, draw, (left + width + GAP, 1.9 + bottom), indent=left - GAP), names, hue)


def _violin(panel: Panel, place: int, values: np.ndarray) -> None:
    if np.ptp(values) > 0:
        heights = np.linspace(values.min(), values.max(), VIOLIN_STEPS)
        density = GaussianKDE(values).evaluate(heights)
        half = 0.42 * density / density.max()
        outline = np.concatenate([place - half, place + half[::-1]])
        colour = to_rgba(class_colour(place), 0.6)
        panel.sheet.area(panel.x(outline), panel.y(np.concatenate([heights, heights[::-1]])), colour)
    panel.sheet.line(panel.x([place - 0.21, place + 0.21]), panel.y([np.median(values)] * 2))


def violins(frame: pd.DataFrame, x: str, by: Sequence[str] = ("metric",)) -> Figure | None:
    frame = frame[np.isfinite(frame["value"].astype(float))]
    names = layout.names_in(frame[x])
    labels, width = [shortened(name) for name in names], 2.2
    left, bottom = max(0.55, layout.names_overhang(labels, width)), layout.names_height(labels, width) + 0.1

    def draw(sheet: PanelSheet, box: Box, rows: pd.DataFrame) -> None:
        values, owners = rows["value"].to_numpy(float), rows[x].to_numpy()
        if rows["metric"].iloc[0] == "hue":
            values = unwrap(values, circular_mean(values))
        panel = Panel(sheet, box.inset(left=left, right=GAP, bottom=bottom), (-0.5, len(names) - 0.5), padded(values))
        for place, name in enumerate(names):
            if (owners == name).any():
                _violin(panel, place, values[owners == name])
        panel.spines()
        panel.x_names(labels)
        panel.y_axis("")

    return panels(frame, by, draw, (left + width + GAP, 1.7 + bottom), indent=left - GAP)


def decoded(jpeg: str) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(jpeg)))


def pictures(frame: pd.DataFrame, by: Sequence[str], width: float = 2.2) -> Figure | None:
    """Of a table with an `image` column."""

    def draw(sheet: PanelSheet, box: Box, rows: pd.DataFrame) -> None:
        sheet.image(rows["image"].iloc[0], box.inset(left=GAP / 2, right=GAP / 2, bottom=GAP / 2))

    height = (width - GAP) * min(1.5, max((image.height / image.width for image in frame["image"]), default=1))
    figure = panels(frame, by, draw, (width, height + GAP / 2))
    if figure:
        figure.set_gid("photograph")
    return figure

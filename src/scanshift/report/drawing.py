"""Figures from long-form tables, with a panel for each value of `by`. An empty table gives None."""

import base64
import io
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image

from scanshift.palette import class_colour
from scanshift.stats.distances import circular_mean, unwrap

STYLE: Any = {
    "text.parse_math": False,  # a name such as $x$ stays text
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
WIDTH = 12  # inches
MAX_PANELS = 30
MAX_LABELLED_CELLS = 14  # across

Draw = Callable[[Axes, pd.DataFrame], None]


def _names(values: pd.Series) -> list[str]:
    return list(values.dropna().unique())


def _in_order(frame: pd.DataFrame, column: str) -> list[str]:
    """A scanner has the same place and colour in every figure."""
    names = _names(frame[column])
    return sorted(names) if column in ("source", "target", "scanner", "label") else names


def _label(column: str) -> str:
    return column.replace("_", " ")


def _panels(
    frame: pd.DataFrame, by: Sequence[str], draw: Draw, size: tuple[float, float] = (2.9, 2.6)
) -> Figure | None:
    groups = list(frame.groupby(list(by), sort=False)) if by else [((), frame)]
    if frame.empty or not groups:
        return None
    orders = [_names(frame[column]) for column in by]
    groups.sort(key=lambda group: [order.index(name) for order, name in zip(orders, group[0], strict=True)])
    count, most = min(len(groups), MAX_PANELS), max(1, int(WIDTH / size[0]))
    inner = frame[by[-1]].nunique() if len(by) > 1 else count
    across = inner if count > most and 1 < inner <= most + 2 else -(-count // -(-count // most))
    down = -(-count // across)
    figure = Figure((across * size[0] + 0.8, down * size[1]), layout="constrained")
    for number, (key, rows) in enumerate(groups[:count], 1):
        axes = figure.add_subplot(down, across, number)
        title, room = ", ".join(map(str, key)), int(12 * size[0])
        axes.set_title(textwrap.fill(title if len(title) <= 2 * room else f"…{title[8 - 2 * room :]}", room))
        draw(axes, rows)
    if count < len(groups):
        figure.suptitle(f"The first {count} of {len(groups)} panels. The tables hold all.")
    return figure


def legend(figure: Figure | None, names: Sequence[str], title: str) -> Figure | None:
    if figure and names:
        handles = [Patch(color=class_colour(code)) for code in range(len(names))]
        figure.legend(handles, names, title=_label(title), loc="outside right upper")
    return figure


def _ticks(axes: Axes, names: Sequence[str]) -> None:
    tilt = 40 if sum(map(len, map(str, names))) > 22 else 0
    axes.set_xticks(range(len(names)), names, rotation=tilt, ha="right" if tilt else "center", rotation_mode="anchor")


def heat_maps(
    frame: pd.DataFrame,
    value: str,
    by: Sequence[str] = (),
    *,
    rows: str = "source",
    columns: str = "target",
    limits: tuple[float, float] | None = None,
    colours: str = "Oranges",
    digits: str = "z.2f",
    marked: str | None = None,
) -> Figure | None:
    """Without `limits`, each panel has its own scale from 0. Cells whose `marked` column is true get a star."""
    frame = frame.dropna(subset=value)
    down, across = _in_order(frame, rows), _in_order(frame, columns)

    def draw(axes: Axes, cells: pd.DataFrame) -> None:
        own_down, own_across = (
            [n for n in names if n in set(cells[key])] for names, key in ((down, rows), (across, columns))
        )
        grid = cells.pivot(index=rows, columns=columns, values=value).reindex(index=own_down, columns=own_across)
        low, high = limits or (0, max(cells[value].max(), 1e-9))
        palette = colormaps[colours].with_extremes(bad="#eeeeee")
        image = axes.imshow(grid.to_numpy(float), palette, vmin=low, vmax=high, aspect="auto")
        _ticks(axes, own_across)
        axes.set_yticks(range(len(own_down)), own_down)
        axes.set(xlabel=_label(columns), ylabel=_label(rows))
        axes.spines[:].set_visible(False)
        if max(grid.shape) > MAX_LABELLED_CELLS:
            axes.figure.colorbar(image, ax=axes)
            return
        for cell in cells.to_dict("records"):
            dark = sum(palette((cell[value] - low) / (high - low))[:3]) < 1.55
            text = format(cell[value], digits) + "*" * bool(marked and cell[marked])
            place = own_across.index(cell[columns]), own_down.index(cell[rows])
            axes.text(*place, text, ha="center", va="center", size=7, color="white" if dark else "black")

    longest = [max(map(len, names), default=0) for names in (down, across)]
    width = 0.9 + 0.42 * min(len(across), MAX_LABELLED_CELLS) + 0.06 * longest[0]
    height = 1 + 0.27 * min(len(down), 2 * MAX_LABELLED_CELLS) + 0.04 * longest[1]
    return _panels(frame, by, draw, (max(width, 2.3), height))


def curves(
    frame: pd.DataFrame, x: str, y: str, hue: str, by: Sequence[str] = (), *, style: str = "-", diagonal: bool = False
) -> Figure | None:
    """Lines, or with `style="."` points."""
    frame = frame.dropna(subset=[x, y, hue])
    names = _in_order(frame, hue)

    def draw(axes: Axes, rows: pd.DataFrame) -> None:
        dense = style == "." and len(rows) > 100
        for name, own in rows.groupby(hue):
            colour = class_colour(names.index(name))
            axes.plot(
                own[x], own[y], style, color=colour, lw=1.2, ms=4.5 if dense else 6, mew=0, alpha=0.6 if dense else 0.9
            )
        if diagonal:
            low = rows[[x, y]].min(axis=None)
            axes.axline((low, low), slope=1, color="#999999", lw=0.6, zorder=0)
        if x == "x":  # a projection's axes have no unit
            axes.set(xticks=[], yticks=[])
        else:
            axes.set(xlabel=_label(x), ylabel=_label(y))

    return legend(_panels(frame, by, draw), names, hue)


def bars(frame: pd.DataFrame, x: str, y: str, hue: str, by: Sequence[str] = ()) -> Figure | None:
    """With whiskers where the table has limits for `y`."""
    frame = frame.dropna(subset=y)
    places, names = _in_order(frame, x), _in_order(frame, hue)

    def draw(axes: Axes, rows: pd.DataFrame) -> None:
        codes, width = np.array([names.index(name) for name in rows[hue]]), 0.8 / len(names)
        centres = np.array([places.index(name) for name in rows[x]]) - 0.4 + width * (codes + 0.5)
        axes.bar(centres, rows[y], width, color=[class_colour(code) for code in codes])
        if f"{y}_low" in rows:
            axes.vlines(centres, rows[f"{y}_low"], rows[f"{y}_high"], color="#333333", lw=0.8)
        _ticks(axes, places)
        axes.set(xlabel=_label(x), ylabel=_label(y))

    return legend(
        _panels(frame, by, draw, (min(WIDTH, max(2.9, 1.5 + 0.13 * len(places) * len(names))), 2.7)), names, hue
    )


def violins(frame: pd.DataFrame, x: str, by: Sequence[str] = ("metric",)) -> Figure | None:
    names = _names(frame[x])

    def draw(axes: Axes, rows: pd.DataFrame) -> None:
        if rows["metric"].iloc[0] == "hue":
            rows = rows.assign(value=unwrap(rows["value"].to_numpy(), circular_mean(rows["value"].to_numpy())))
        for name, own in rows.groupby(x):
            parts = axes.violinplot(
                [own["value"]], [names.index(name)], widths=0.85, showmedians=True, showextrema=False
            )
            parts["bodies"][0].set(color=class_colour(names.index(name)), alpha=0.6)  # type: ignore[index]
            parts["cmedians"].set(color="black", lw=0.8)
        _ticks(axes, names)

    return _panels(frame, by, draw, (2.9, 2.1 + 0.04 * max(map(len, names), default=0)))


def decoded(jpeg: str) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(jpeg)))


def pictures(frame: pd.DataFrame, by: Sequence[str], width: float = 2.2) -> Figure | None:
    """Of a table with an `image` column."""

    def draw(axes: Axes, rows: pd.DataFrame) -> None:
        axes.imshow(rows["image"].iloc[0])
        axes.set_axis_off()
        axes.set_anchor("N")

    height = width * min(1.5, max((image.height / image.width for image in frame["image"]), default=1))
    figure = _panels(frame, by, draw, (width, height + 0.55))
    if figure:
        figure.set_gid("photograph")
    return figure

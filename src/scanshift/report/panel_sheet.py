"""A figure of many small panels, drawn as four collections: areas, lines, points and text.

A report has hundreds of panels. A matplotlib Axes for each, with its ticks and automatic layout, costs about a tenth
of a second, so panels are placed by arithmetic instead. Lengths are in inches, with y running down from the top.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.image import BboxImage
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox
from matplotlib.typing import ColorType
from noto_cjk_sans_jp_regular import FONT_PATH
from numpy.typing import ArrayLike
from PIL import Image

DPI = 130
POINT = 1 / 72
TEXT = 8  # points
CAP_HEIGHT = 0.73  # of the font's size
INK = "#1c1c1c"
NUMERALS = frozenset("0123456789.-*")
FAMILIES = ["DejaVu Sans", "Noto Sans CJK JP"]  # each sign comes from the first that has it

fontManager.addfont(str(FONT_PATH))  # matplotlib has no font for Chinese, Japanese or Korean, nor do most clusters


@cache
def _typeset(text: str) -> tuple[Path, float]:
    vertices, codes = text_to_path.get_text_path(FontProperties(family=FAMILIES), " ".join(text.split()), ismath=False)
    points = np.reshape(vertices, (-1, 2)) / text_to_path.FONT_SCALE
    return Path(points, codes if len(points) else None), float(points[:, 0].max(initial=0))


@cache
def _outline(text: str) -> tuple[Path, float]:
    """The text at one point, and its width. Numbers are put together from their signs, which is far quicker."""
    if not text or not NUMERALS.issuperset(text):
        return _typeset(text)
    signs, start = [], 0.0
    for sign in text:
        path = _typeset(sign)[0]
        signs.append(Path(np.add(path.vertices, (start, 0)), path.codes))
        start += _typeset(f"{sign}0")[1] - _typeset("0")[1]
    return Path.make_compound_path(*signs), start


def text_width(text: str, size: float = TEXT) -> float:
    return _outline(text)[1] * size * POINT


@dataclass(frozen=True)
class Box:
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def inset(self, left: float = 0, top: float = 0, right: float = 0, bottom: float = 0) -> "Box":
        return Box(self.left + left, self.top + top, self.right - right, self.bottom - bottom)


class PanelSheet:
    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = width, height
        self._areas: list[tuple[np.ndarray, ColorType]] = []
        self._lines: list[tuple[np.ndarray, ColorType, float]] = []
        self._points: list[tuple[np.ndarray, ColorType, float]] = []
        self._texts: list[tuple[Path, ColorType]] = []
        self._images: list[tuple[Image.Image, Box]] = []

    def area(self, x: ArrayLike, y: ArrayLike, colour: ColorType) -> None:
        self._areas.append((np.column_stack([x, y]), colour))

    def rectangle(self, box: Box, colour: ColorType) -> None:
        self.area([box.left, box.right, box.right, box.left], [box.top, box.top, box.bottom, box.bottom], colour)

    def line(self, x: ArrayLike, y: ArrayLike, colour: ColorType = INK, width: float = 0.8) -> None:
        self._lines.append((np.column_stack([x, y]), colour, width))

    def points(self, x: ArrayLike, y: ArrayLike, colour: ColorType, diameter: float) -> None:
        self._points.append((np.column_stack([x, y]), colour, diameter))

    def text(
        self,
        x: float,
        y: float,
        text: str,
        *,
        align: float = 0.5,
        size: float = TEXT,
        tilt: float = 0,
        colour: str = INK,
    ) -> None:
        """`y` is the text's middle. `align` is 0 if it starts at `x`, and 1 if it ends there. `tilt` is in degrees."""
        path, width = _outline(text)
        placed = Affine2D().translate(-align * width, -CAP_HEIGHT / 2).rotate_deg(tilt)
        self._texts.append((placed.scale(size * POINT, -size * POINT).translate(x, y).transform_path(path), colour))

    def image(self, image: Image.Image, box: Box) -> None:
        """As large as fits, at the top of the box."""
        scale = min(box.width / image.width, box.height / image.height)
        width, height = image.width * scale, image.height * scale
        left = box.left + (box.width - width) / 2
        resized = image.convert("RGB").resize((max(1, round(width * DPI)), max(1, round(height * DPI))))
        self._images.append((resized, Box(left, box.top, left + width, box.top + height)))

    def figure(self) -> Figure:
        """Everything keeps its place if the figure is widened afterwards."""
        figure = Figure((self.width, self.height), dpi=DPI)
        inches = Affine2D().scale(1, -1).translate(0, self.height) + figure.dpi_scale_trans
        for image, box in self._images:
            corners = Bbox.from_extents(box.left, self.height - box.bottom, box.right, self.height - box.top)
            artist = BboxImage(TransformedBbox(corners, figure.dpi_scale_trans), interpolation="nearest")
            artist.set_data(np.asarray(image))
            figure.add_artist(artist)
        if self._areas:
            shapes, fills = zip(*self._areas, strict=True)
            figure.add_artist(PolyCollection(shapes, facecolors=fills, linewidths=0, transform=inches))
        if self._lines:
            shapes, colours, widths = zip(*self._lines, strict=True)
            figure.add_artist(LineCollection(shapes, colors=colours, linewidths=widths, transform=inches))
        for places, colour, diameter in self._points:
            dots = PathCollection(
                [Path.circle(radius=0.5)],
                sizes=[diameter**2],
                offsets=places,
                offset_transform=inches,
                transform=Affine2D(),
                facecolors=[colour],
                linewidths=0,
            )
            figure.add_artist(dots)
        if self._texts:
            paths, colours = zip(*self._texts, strict=True)
            fills = tuple(map(to_rgba, colours))
            figure.add_artist(PathCollection(paths, facecolors=fills, linewidths=0, transform=inches, snap=False))
        return figure

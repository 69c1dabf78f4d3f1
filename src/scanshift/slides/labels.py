"""From polygons to the class of each patch."""

from collections.abc import Sequence

import numpy as np
import shapely

from scanshift.slides.annotations import Shape
from scanshift.study.cohort import class_of
from scanshift.study.settings import Classes

NO_LABEL = -1
SLIVER = 1e-9  # a share this small is rounding along an edge that patch and polygon have in common


def class_regions(shapes: Sequence[Shape], classes: Classes) -> list[shapely.Geometry]:
    """The area of each class. Where shapes overlap the smaller wins, even one that no class lists."""
    names = list(classes)
    codes = [names.index(name) if (name := class_of(classes, *shape.names)) else NO_LABEL for shape in shapes]
    order = sorted(range(len(shapes)), key=lambda i: (shapes[i].geometry.area, -codes[i]))
    geometries, ranked = np.array([shapes[i].geometry for i in order], dtype=object), np.array(codes)[order]
    tree = shapely.STRtree(geometries)
    parts: list[list[shapely.Geometry]] = [[] for _ in names]
    for rank in np.flatnonzero(ranked != NO_LABEL):
        near = tree.query(geometries[rank], predicate="intersects")
        winners = geometries[near[near < rank]]
        kept = shapely.difference(geometries[rank], shapely.union_all(winners)) if len(winners) else geometries[rank]
        parts[ranked[rank]].append(kept)
    return [shapely.union_all(part) for part in parts]


def covered_shares(region: shapely.Geometry, xs: np.ndarray, ys: np.ndarray, extent: int) -> np.ndarray:
    """The share of each grid cell (rows by columns) that lies in `region`."""
    shares = np.zeros((len(ys), len(xs)))
    for row, y in enumerate(ys):
        strip = shapely.intersection(region, shapely.box(xs[0], y, xs[-1] + extent, y + extent))
        if strip.area:
            cells = shapely.box(xs, y, xs + extent, y + extent)
            shapely.prepare(strip)
            shares[row] = inside = shapely.contains(strip, cells)
            edge = shapely.intersects(strip, cells) & ~inside
            shares[row, edge] = shapely.area(shapely.intersection(cells[edge], strip)) / extent**2
    return shares


def label_grid(
    regions: Sequence[shapely.Geometry], xs: np.ndarray, ys: np.ndarray, extent: int, min_share: float
) -> np.ndarray:
    """For each cell, the last class that covers at least `min_share` of it."""
    labels = np.full((len(ys), len(xs)), NO_LABEL)
    for code, region in enumerate(regions):
        labels[covered_shares(region, xs, ys, extent) >= max(min_share - SLIVER, SLIVER)] = code
    return labels

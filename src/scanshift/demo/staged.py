"""The demo's tissue and scanners, staged so that most rates of changed calls lie clear of the margins.

Tumour is easy to tell from dermis here, and each scanner differs from cs2 either hardly or grossly. Real tissue and
scanners are not so kind: the figures are invented, and say nothing about the scanners whose names they bear.
"""

import numpy as np
import shapely
import shapely.affinity

from scanshift.base.digests import derive_seed
from scanshift.demo.scanners import SCANNERS, Scanner
from scanshift.demo.tissue import Section, Texture, painted

TEXTURES = {"Dermis": Texture(0.03, 1.5, 2.4, 0.0, 0.22), "SCC": Texture(0.85, 1.9, 1.3, 0.0, 0.15)}
STAIN_SPREAD = 0.04  # sd of the logarithm of a specimen's strength of stain


def _with_colour(name: str, share: float, *, defocus: float = 0) -> Scanner:
    """The scanner's scale and orientation, with a `share` of its difference in colour."""
    own, same = SCANNERS[name], np.eye(3, 4)
    colour_map = tuple(map(tuple, same + share * (np.array(own.colour_map) - same)))
    return Scanner(own.mpp, colour_map, own.rotated, noise=1, jpeg_quality=95, defocus=defocus)


STAGED = {
    "cs2": SCANNERS["cs2"],
    "nz20": _with_colour("nz20", 0.05),  # all but the same
    "nz210": _with_colour("nz210", 0.05, defocus=3.0),  # out of focus
    "p1000": _with_colour("p1000", 0.05),  # turned by a quarter
    "gt450": _with_colour("gt450", 1.0),  # pale
}


def halved_section(specimen: str, side: int) -> Section:
    """A piece of dermis with rounded corners, of which one half is tumour."""
    rng = np.random.default_rng(derive_seed("section", specimen))
    corners = np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) * 0.64 + rng.uniform(0.15, 0.21, (4, 2))
    piece = shapely.Polygon(side * corners).buffer(0.13 * side, quad_segs=4)
    half = shapely.box(0, 0, side * rng.uniform(0.47, 0.53), side)
    half = shapely.affinity.rotate(half, 90 * rng.integers(4) + rng.normal(0, 4), origin=(side / 2, side / 2))
    outlines = {"Dermis": piece, "SCC": half & piece.buffer(-1)}
    regions = [(kind, shapely.get_coordinates(outline)[:-1]) for kind, outline in outlines.items()]
    return painted(rng, side, regions, TEXTURES, STAIN_SPREAD)

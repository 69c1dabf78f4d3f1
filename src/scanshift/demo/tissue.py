"""H&E-like tissue as cs2 would see it. Kinds of tissue differ in the size, shape and arrangement of nuclei."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from scanshift.base.digests import derive_seed

GLASS = np.array([240, 238, 241], dtype=np.float32)
# Optical density of each stain in R, G and B, chosen so that tissue averages near cs2's (209, 148, 170).
HAEMATOXYLIN = np.array([0.52, 0.74, 0.40], dtype=np.float32)
EOSIN = np.array([0.07, 0.68, 0.50], dtype=np.float32)
STAIN_SPREAD = 0.10  # sd of the logarithm of a specimen's strength of stain


@dataclass(frozen=True)
class Texture:
    cover: float  # share of the area under nuclei
    radius: float  # of a nucleus, in pixels
    elongation: float
    nesting: float  # how strongly nuclei gather in nests
    fibres: float  # contrast of the stroma's strands
    spaces: float = 0.0  # share of empty, round spaces


TEXTURES = {
    "Dermis": Texture(0.07, 1.7, 2.4, 0.0, 0.34),
    "Epidermis": Texture(0.16, 1.8, 1.2, 0.3, 0.15),
    "SCC": Texture(0.17, 2.9, 1.4, 1.0, 0.20),
    "BCC": Texture(0.24, 1.7, 1.6, 2.5, 0.20),
    "SCC in situ": Texture(0.19, 2.4, 1.8, 0.0, 0.12),
    "Lung": Texture(0.17, 2.1, 1.2, 0.8, 0.22, spaces=0.05),
}


@dataclass(frozen=True)
class Section:
    pixels: np.ndarray
    regions: list[tuple[str, np.ndarray]]  # a kind of tissue and its outline; later ones lie inside the first


def _noise(rng: np.random.Generator, side: int, across: float, down: float | None = None) -> np.ndarray:
    """A smooth field of about unit variance, with features of the given size in pixels."""
    coarse = rng.standard_normal((int(side / (down or across)) + 3, int(side / across) + 3), dtype=np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def _outline(rng: np.random.Generator, centre: np.ndarray, radius: float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    wobble = sum(rng.uniform(0, 0.14) / k * np.cos(k * angles + rng.uniform(0, 7)) for k in (2, 3, 4, 5))
    return centre + np.reshape(radius * (1 + wobble), (-1, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])


def _stains(rng: np.random.Generator, texture: Texture, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Haematoxylin and eosin of one region. Each call varies the texture a little, as specimens do."""
    side = len(mask)
    radius, cover = texture.radius * rng.lognormal(0, 0.08), texture.cover * rng.lognormal(0, 0.15)
    nests = np.exp(texture.nesting * np.tanh(2 * _noise(rng, side, 18)))
    chance = nests / nests.mean() * cover / (np.pi * radius**2)
    ys, xs = np.nonzero((rng.random(mask.shape, dtype=np.float32) < chance) & mask)
    flow = 35 * _noise(rng, side, 90)[ys, xs] + rng.normal(0, 15, len(xs))
    sizes, shades = 16 * radius * rng.lognormal(0, 0.18, len(xs)), rng.integers(130, 255, len(xs))
    nuclei, stretch = np.zeros(mask.shape, dtype=np.uint8), np.sqrt(texture.elongation)
    for x, y, angle, size, shade in zip(*(v.tolist() for v in (xs, ys, flow, sizes, shades)), strict=True):
        axes = int(size * stretch), int(size / stretch)
        cv2.ellipse(nuclei, (16 * x, 16 * y), axes, angle, 0, 360, shade, -1, cv2.LINE_AA, 4)

    rows, columns = np.indices(mask.shape, dtype=np.float32)
    strands = cv2.remap(
        _noise(rng, side, 22, 3), columns, rows + 9 * _noise(rng, side, 50), cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
    )
    eosin = (1 + texture.fibres * strands + 0.08 * _noise(rng, side, 2) + 0.12 * _noise(rng, side, 60)).clip(0)
    haematoxylin = nuclei.astype(np.float32) / 255 * (1 + 0.15 * _noise(rng, side, 1.5))
    field = _noise(rng, side, 12)
    solid = field <= np.quantile(field[::4, ::4], 1 - texture.spaces) if texture.spaces else 1
    return (0.05 + 0.75 * haematoxylin) * solid, 0.52 * eosin * (1 - 0.4 * haematoxylin) * solid


def painted(
    rng: np.random.Generator,
    side: int,
    regions: list[tuple[str, np.ndarray]],
    textures: Mapping[str, Texture],
    stain_spread: float,
) -> Section:
    haematoxylin, eosin = np.zeros((2, side, side), dtype=np.float32)
    for kind, outline in regions:
        mask = cv2.fillPoly(np.zeros((side, side), np.uint8), [np.rint(outline).astype(np.int32)], 1) > 0
        for layer, stain in zip((haematoxylin, eosin), _stains(rng, textures[kind], mask), strict=True):
            layer[mask] = stain[mask]
    strength = rng.lognormal(0, stain_spread, 2).astype(np.float32)
    density = strength[0] * haematoxylin[..., None] * HAEMATOXYLIN + strength[1] * eosin[..., None] * EOSIN
    pixels = cv2.GaussianBlur(GLASS * np.exp(-density), (0, 0), 0.6)
    return Section(np.rint(pixels).clip(0, 255).astype(np.uint8), regions)


def section(specimen: str, side: int, kinds: list[str]) -> Section:
    """A piece of `kinds[0]` on glass, with an island of each further kind: first a large one, then small ones."""
    rng = np.random.default_rng(derive_seed("section", specimen))
    centre = np.full(2, side / 2)
    regions = [(kinds[0], _outline(rng, centre, 0.44 * side))]
    start = rng.uniform(0, 2 * np.pi)
    for number, kind in enumerate(kinds[1:]):
        angle = start + (np.pi + 0.9 * (number - len(kinds) / 2 + 0.5) if number else 0)
        distance, radius = (0.28, 0.08) if number else (0.13, rng.uniform(0.20, 0.25))
        island = _outline(rng, centre + distance * side * np.array([np.cos(angle), np.sin(angle)]), radius * side)
        inside = shapely.Polygon(island) & shapely.Polygon(regions[0][1]).buffer(-2)
        regions.append((kind, shapely.get_coordinates(max(shapely.get_parts(inside), key=shapely.area))[:-1]))
    return painted(rng, side, regions, TEXTURES, STAIN_SPREAD)

"""Colour maps. Each becomes one look-up table, so that NumPy, torch and a `.cube` file all give the same colours.

A table is blue x green x red x 3, with RGB from 0 to 1: the order of a `.cube` file's lines.
"""

import io
from itertools import combinations_with_replacement

import numpy as np
from PIL import Image, ImageCms, ImageFilter

NODES = 33
BLOCK = 8  # pixels; colours are compared over blocks, so that blur and misregistration do not pass for low contrast
CENTRE = 0.7  # polynomials are taken about a typical level, which keeps their equations well conditioned
# Both weigh the error over the whole colour cube against that on the patches, which fill only a sliver of it.
TOWARDS_IDENTITY = 1e-6
TOWARDS_AFFINE = 1e-4
NOISE = 0.002  # variation below this is not stretched
TONE_QUANTILES = np.linspace(0.01, 0.99, 9)


def lattice(nodes: int = NODES) -> np.ndarray:
    """Evenly spread colours, a row each, with red running fastest."""
    levels = np.linspace(0, 1, nodes)
    blue, green, red = np.meshgrid(levels, levels, levels, indexing="ij")
    return np.stack([red, green, blue], axis=-1).reshape(-1, 3)


def as_table(colours: np.ndarray) -> np.ndarray:
    """From where a map sends the `lattice`."""
    return colours.clip(0, 1).reshape(NODES, NODES, NODES, 3).astype(np.float32)


def look_up(table: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Interpolate `table` at uint8 pixels of any shape whose last axis is RGB."""
    image = Image.fromarray(np.ascontiguousarray(pixels).reshape(-1, pixels.shape[-2], 3))
    return np.array(image.filter(ImageFilter.Color3DLUT(len(table), table))).reshape(pixels.shape)


def _monomials(colours: np.ndarray, degree: int) -> list[np.ndarray]:
    channels = [colours[..., channel] - CENTRE for channel in range(3)]
    terms: dict[tuple[int, ...], np.ndarray] = {(): np.ones_like(channels[0])}
    for power in range(1, degree + 1):
        for factors in combinations_with_replacement(range(3), power):
            terms[factors] = terms[factors[:-1]] * channels[factors[-1]]
    return list(terms.values())


def _block_means(planes: np.ndarray) -> np.ndarray:
    """From N x H x W to one value for each block."""
    count, down, across = len(planes), planes.shape[1] // BLOCK, planes.shape[2] // BLOCK
    strips = planes[:, : down * BLOCK, : across * BLOCK].reshape(count, down, BLOCK, across * BLOCK).sum(axis=2)
    return strips.reshape(-1, BLOCK).astype(float) @ np.full(BLOCK, 1 / BLOCK**2)


def _block_colours(patches: np.ndarray) -> np.ndarray:
    return np.column_stack([_block_means(patches[..., channel] / np.float32(255)) for channel in range(3)])


def _terms(colours: np.ndarray, degree: int) -> np.ndarray:
    return np.column_stack(_monomials(colours, degree))


def _solve(terms: np.ndarray, wanted: np.ndarray, prior: tuple[np.ndarray, np.ndarray], weight: float) -> np.ndarray:
    """Least squares on the patches, and with a small weight on the `prior`'s terms and colours."""
    prior_terms, prior_wanted = prior
    gram = terms.T @ terms / len(terms) + weight * prior_terms.T @ prior_terms / len(prior_terms)
    moments = terms.T @ wanted / len(terms) + weight * prior_terms.T @ prior_wanted / len(prior_terms)
    return np.linalg.solve(gram, moments)


def fit_polynomial(new: np.ndarray, reference: np.ndarray, degree: int) -> np.ndarray:
    """The table of a polynomial fitted on matched patches. Away from their colours it tends to an affine map."""
    # Terms are averaged over blocks, and not taken of averaged pixels, which would flatten a curve.
    terms = np.column_stack([_block_means(term) for term in _monomials(new / np.float32(255), degree)])
    wanted, cube = _block_colours(reference), lattice(7)
    coefficients = _solve(terms[:, :4], wanted, (_terms(cube, 1), cube), TOWARDS_IDENTITY)
    if degree > 1:
        affine = _terms(cube, 1) @ coefficients
        coefficients = _solve(terms, wanted, (_terms(cube, degree), affine), TOWARDS_AFFINE)
    return as_table(_terms(lattice(), degree) @ coefficients)


def _matrix_power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values**exponent @ vectors.T


def least_change(own: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The symmetric linear map that turns one covariance into another (Monge-Kantorovich)."""
    root, inverse_root = _matrix_power(own, 0.5), _matrix_power(own, -0.5)
    return inverse_root @ _matrix_power(root @ wanted @ root, 0.5) @ inverse_root


def fit_moments(new: np.ndarray, reference: np.ndarray, *, tone_curves: bool = False) -> np.ndarray:
    """The table of the least change that gives unmatched patches a template's mean and covariance of colour.

    With `tone_curves`, each channel is then bent to the template's quantiles.
    """
    own, wanted = _block_colours(new), _block_colours(reference)
    own_spread, wanted_spread = (np.cov(colours.T) + NOISE**2 * np.eye(3) for colours in (own, wanted))
    linear = least_change(own_spread, wanted_spread)
    nodes, moved = ((colours - own.mean(axis=0)) @ linear + wanted.mean(axis=0) for colours in (lattice(), own))
    if tone_curves:
        for channel in range(3):
            before, after = (np.quantile(colours[:, channel], TONE_QUANTILES) for colours in (moved, wanted))
            nodes[:, channel] += np.interp(nodes[:, channel], before, after - before)
    return as_table(nodes)


def between_profiles(new: bytes | None, reference: bytes | None) -> np.ndarray:
    """The table from one ICC profile to another. A scanner without one is taken to write sRGB."""
    own, wanted = (io.BytesIO(profile) if profile else ImageCms.createProfile("sRGB") for profile in (new, reference))
    transform = ImageCms.buildTransform(own, wanted, "RGB", "RGB")  # type: ignore[arg-type]
    levels = np.rint(255 * lattice()).astype(np.uint8)
    converted = np.asarray(ImageCms.applyTransform(Image.fromarray(levels[None]), transform))[0]
    return as_table(lattice() + (converted.astype(float) - levels) / 255)


def cube_text(table: np.ndarray) -> str:
    """The table as a `.cube` file, which image and video tools read."""
    lines = ['TITLE "scanshift colour correction"', f"LUT_3D_SIZE {len(table)}"]
    lines += [f"{red:.6f} {green:.6f} {blue:.6f}" for red, green, blue in table.reshape(-1, 3).tolist()]
    return "\n".join(lines) + "\n"

"""Maximum mean discrepancy with an RBF kernel, in tiles so that memory is never quadratic."""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.special import stdtrit

from scanshift.stats.design import BlockDesign, Rng
from scanshift.stats.permutation import PermutationResult, as_samples, permute

KernelWidth = Literal["median_squared", "median"]

TILE = 1024
MEDIAN_POINTS = 5000  # beyond this, the median distance comes from an even subset
MAX_SUMMED_BLOCKS = 4096


def principal_components(points: np.ndarray, n_components: int, rows: np.ndarray | None = None) -> np.ndarray:
    """Of all `points`, or of those at `rows`, which are never copied whole."""
    rows = np.arange(len(points)) if rows is None else rows
    if len(rows) <= points.shape[1]:
        centred = points[rows] - points[rows].mean(axis=0, dtype=np.float64)
        squares, directions = np.linalg.eigh(centred @ centred.T)
        return (directions * np.sqrt(np.maximum(squares, 0)))[:, ::-1][:, :n_components]
    parts = [rows[start : start + 2 * TILE] for start in range(0, len(rows), 2 * TILE)]
    mean = np.sum([points[part].sum(axis=0, dtype=np.float64) for part in parts], axis=0) / len(rows)
    scatter = np.zeros((len(mean), len(mean)))
    for part in parts:
        centred = points[part] - mean
        scatter += centred.T @ centred
    axes = np.ascontiguousarray(np.linalg.eigh(scatter)[1][:, ::-1][:, :n_components])
    return np.concatenate([(points[part] - mean) @ axes for part in parts])


def _squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    distances = a @ (-2 * b.T)
    distances += np.einsum("ij,ij->i", a, a)[:, None]
    distances += np.einsum("ij,ij->i", b, b)
    return np.maximum(distances, 0, out=distances)


def _width(points: np.ndarray, kernel_width: KernelWidth) -> float:
    if len(points) > MEDIAN_POINTS:
        # The subset must not depend on which side a point is on, or the test would not be exact.
        ranks = np.linspace(0, len(points) - 1, MEDIAN_POINTS).astype(int)
        points = points[np.argsort(points[:, 0], kind="stable")[ranks]]
    values, filled = np.empty(len(points) * (len(points) - 1) // 2), 0
    for start in range(0, len(points), TILE):
        for i, row in enumerate(_squared_distances(points[start : start + TILE], points[start:]), 1):
            values[filled : filled + len(row) - i] = row[i:]
            filled += len(row) - i
    if kernel_width == "median":
        np.sqrt(values, out=values)
    mean = float(values.mean())
    median = float(np.median(values, overwrite_input=True))
    # Where most points coincide, the median is rounding noise.
    return median if median > 1e-6 * mean else mean or 1.0


def _by_group(tile: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> tuple[slice, slice, np.ndarray]:
    """The sums of a tile by the rising groups of its rows and columns, and those groups."""
    for axis, groups in ((1, columns), (0, rows)):
        starts = np.flatnonzero(np.diff(groups, prepend=-1))
        if len(starts) < len(groups):
            tile = np.add.reduceat(tile, starts, axis=axis)
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1), tile


def _signed(stays: np.ndarray, sums: np.ndarray, design: BlockDesign) -> np.ndarray:
    """z'Kz for each arrangement, from the kernel's sums between blocks."""
    signs = np.where(design.observed, 1.0, -1.0)
    by_unit = csr_array((signs, (design.units, np.arange(design.n_blocks))))
    between_units = by_unit @ (by_unit @ sums).T
    parts = (2.0 * stays[start : start + TILE] - 1 for start in range(0, len(stays), TILE))
    return np.concatenate([np.einsum("ij,ij->i", turns @ between_units, turns) for turns in parts])


class Kernel:
    """The RBF kernel of two pooled samples, after PCA on the pool."""

    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        *,
        n_components: int | None = 32,
        kernel_width: KernelWidth = "median_squared",
    ) -> None:
        a, b = as_samples(x, y, least=2)
        self._reduce(np.concatenate([a, b]), np.arange(len(a) + len(b)), len(a), n_components, kernel_width)

    @classmethod
    def of_rows(
        cls, values: np.ndarray, x: np.ndarray, y: np.ndarray, *, n_components: int | None, kernel_width: KernelWidth
    ) -> "Kernel":
        """The kernel of `values[x]` and `values[y]`, without their copies. The values must be finite."""
        kernel = cls.__new__(cls)
        kernel._reduce(values, np.concatenate([x, y]), len(x), n_components, kernel_width)
        return kernel

    def _reduce(
        self, values: np.ndarray, rows: np.ndarray, n_x: int, n_components: int | None, kernel_width: KernelWidth
    ) -> None:
        if kernel_width not in ("median_squared", "median"):
            raise ValueError(f"kernel_width is 'median_squared' or 'median', not {kernel_width!r}.")
        self.n_x, self.n_y = n_x, len(rows) - n_x
        if n_components is not None and n_components < values.shape[1]:
            points = principal_components(values, n_components, rows)
        else:
            points = values[rows] - values[rows].mean(axis=0, dtype=np.float64)
        self.points = points / np.sqrt(_width(points, kernel_width))
        self._summed: tuple[np.ndarray, np.ndarray] | None = None  # the last blocks, and their sums

    def block_sums(self, design: BlockDesign) -> np.ndarray:
        """Sums of the kernel between blocks, without its diagonal. A test and its interval share them."""
        if self._summed is None or not np.array_equal(self._summed[0], design.blocks):
            sums = np.zeros((design.n_blocks, design.n_blocks))
            for rows, columns, summed in self._block_tiles(design):
                sums[rows, columns] += summed
                sums[columns, rows] += summed.T
            self._summed = design.blocks, sums
        return self._summed[1]

    def _tiles(self, groups: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Each tile of the kernel's strict upper triangle, with the points of its rows and columns, by rising group."""
        order = np.argsort(groups, kind="stable")
        spans = [order[start : start + TILE] for start in range(0, len(order), TILE)]
        for rows, columns in combinations_with_replacement(spans, 2):
            tile = _squared_distances(self.points[rows], self.points[columns])
            np.exp(np.negative(tile, out=tile), out=tile)
            yield rows, columns, np.triu(tile, 1) if rows is columns else tile

    def _block_tiles(self, design: BlockDesign) -> Iterator[tuple[slice, slice, np.ndarray]]:
        """Those tiles, summed by block. A block may span several."""
        for rows, columns, tile in self._tiles(design.blocks):
            yield _by_group(tile, design.blocks[rows], design.blocks[columns])

    def test(
        self,
        groups_x: ArrayLike | None = None,
        groups_y: ArrayLike | None = None,
        *,
        n_resamples: int = 9999,
        rng: Rng = None,
    ) -> PermutationResult:
        design = BlockDesign.of(self.n_x, self.n_y, groups_x, groups_y)
        sums = self.block_sums(design) if design.n_blocks <= MAX_SUMMED_BLOCKS else None

        def statistic(in_x: np.ndarray) -> np.ndarray:
            # With z as 1 in x and -1 in y, the sum within x follows from z'Kz. A pair's two blocks turn together, so
            # that product runs over units, which is a quarter of the work.
            stays = in_x[:, design.pairs :] == design.observed[design.pairs :]
            if sums is None:
                signed, to_all = self._signed_by_tile(stays, design)
            else:
                signed, to_all = _signed(stays, sums, design), sums.sum(axis=1)
            x_to_all, m = (np.einsum("ij,j->i", in_x, values) for values in (to_all, design.sizes))
            total = to_all.sum()
            within_x = x_to_all + (signed - total) / 4
            between = x_to_all - within_x
            return _unbiased(within_x, total - x_to_all - between, between, m, len(self.points) - m)

        return permute(statistic, design, n_resamples, rng)

    def _signed_by_tile(self, stays: np.ndarray, design: BlockDesign) -> tuple[np.ndarray, np.ndarray]:
        """z'Kz for each arrangement, and the kernel's sum from each block to all."""
        units, signs = design.units[design.blocks], np.where(design.observed, 1.0, -1.0)[design.blocks]
        turns = np.ascontiguousarray(2 * stays.T.view(np.int8) - 1)
        signed, to_all = np.zeros(len(stays)), np.zeros(len(units))
        for rows, columns, tile in self._tiles(units):
            to_all[rows] += tile.sum(axis=1)
            to_all[columns] += tile.sum(axis=0)
            tile *= signs[rows, None]
            tile *= signs[columns]
            down, across, summed = _by_group(tile, units[rows], units[columns])
            signed += 2 * np.einsum("ij,ij->j", summed @ turns[across].astype(float), turns[down])
        return signed, np.bincount(design.blocks, to_all)

    def _sums_by_side(self, design: BlockDesign) -> tuple[np.ndarray, np.ndarray]:
        """The kernel's sums from each block to x and to y (blocks x 2), and the part of them within its own unit."""
        sides, units = np.column_stack([design.observed, ~design.observed]).astype(float), design.units
        if design.n_blocks <= MAX_SUMMED_BLOCKS:
            sums = self.block_sums(design)
            return sums @ sides, np.where(units[:, None] == units, sums, 0) @ sides
        to_side, to_own = np.zeros((2, design.n_blocks, 2))
        for rows, columns, tile in self._block_tiles(design):
            for total, part in ((to_side, tile), (to_own, np.where(units[rows, None] == units[columns], tile, 0))):
                total[rows] += part @ sides[columns]
                total[columns] += part.T @ sides[rows]
        return to_side, to_own

    def interval(self, groups_x: ArrayLike, groups_y: ArrayLike) -> tuple[float, float]:
        """A 95% jackknife interval over units. A bootstrap would repeat points, which inflates MMD."""
        design = BlockDesign.of(self.n_x, self.n_y, groups_x, groups_y)
        n, in_x = design.n_units, design.observed
        if design.pairs + min(design.only_x, design.only_y) < 3:
            return np.nan, np.nan
        (to_x, to_y), (to_own_x, to_own_y) = (sums.T for sums in self._sums_by_side(design))

        def without_each(total: float, of_blocks: np.ndarray) -> np.ndarray:
            """The total, and then what is left of it without each unit."""
            return total - np.concatenate([[0], np.bincount(design.units, of_blocks)])

        values = _unbiased(
            xx=without_each(to_x[in_x].sum(), in_x * (2 * to_x - to_own_x)),
            yy=without_each(to_y[~in_x].sum(), ~in_x * (2 * to_y - to_own_y)),
            xy=without_each(to_y[in_x].sum(), np.where(in_x, to_y - to_own_y, to_x)),
            m=without_each(self.n_x, in_x * design.sizes),
            n=without_each(self.n_y, ~in_x * design.sizes),
        )
        margin = stdtrit(n - 1, 0.975) * np.sqrt((n - 1) * values[1:].var())
        return float(values[0] - margin), float(values[0] + margin)


def _unbiased(xx: np.ndarray, yy: np.ndarray, xy: np.ndarray, m: np.ndarray, n: np.ndarray) -> np.ndarray:
    # An arrangement can leave one side a single point, which has no pairs.
    return xx / np.maximum(m * (m - 1), 1) + yy / np.maximum(n * (n - 1), 1) - 2 * xy / (m * n)


def mmd_test(
    x: ArrayLike,
    y: ArrayLike,
    *,
    groups_x: ArrayLike | None = None,
    groups_y: ArrayLike | None = None,
    n_resamples: int = 9999,
    rng: Rng = None,
    n_components: int | None = 32,
    kernel_width: KernelWidth = "median_squared",
) -> PermutationResult:
    """Test whether two samples of feature vectors differ, by the unbiased estimate of MMD².

    The pooled sample is reduced to `n_components` by PCA (None keeps all). The kernel is
    exp(-d² / median(d²)), or exp(-d² / median(d)) with `kernel_width="median"`.
    """
    kernel = Kernel(x, y, n_components=n_components, kernel_width=kernel_width)
    return kernel.test(groups_x, groups_y, n_resamples=n_resamples, rng=rng)

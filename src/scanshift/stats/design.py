"""Which observations move together when a comparison is permuted or resampled."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np
from numpy.typing import ArrayLike

Rng = int | np.random.Generator | None

BATCH_ELEMENTS = 100_000_000
DRAWN_TOGETHER = 128  # arrangements, since a random float takes eight times the room of its answer


def count_arrangements(pairs: int, only_x: int, only_y: int) -> int:
    return 2**pairs * comb(only_x + only_y, only_x)


def smallest_p(pairs: int, only_x: int, only_y: int) -> float:
    """The least p that a symmetric statistic can have. A balanced design always ties with its mirror image."""
    return min(1.0, (2 if only_x == only_y else 1) / count_arrangements(pairs, only_x, only_y))


@dataclass(frozen=True)
class BlockDesign:
    """A block is one unit on one side. Blocks are ordered: pairs in x, pairs in y, only in x, only in y."""

    blocks: np.ndarray  # the block of each observation, x's before y's
    pairs: int
    only_x: int
    only_y: int

    @classmethod
    def of(cls, n_x: int, n_y: int, groups_x: ArrayLike | None, groups_y: ArrayLike | None) -> "BlockDesign":
        if groups_x is None and groups_y is None:
            return cls(np.arange(n_x + n_y), 0, n_x, n_y)
        if groups_x is None or groups_y is None:
            raise ValueError("Give both groups_x and groups_y, or neither.")
        ids_x, ids_y = np.asarray(groups_x), np.asarray(groups_y)
        if ids_x.shape != (n_x,) or ids_y.shape != (n_y,):
            raise ValueError(f"Expected {n_x} and {n_y} group ids, not {ids_x.shape} and {ids_y.shape}.")
        ids = np.concatenate([ids for ids in (ids_x, ids_y) if len(ids)])
        if any(value is None or value != value for value in set(ids.tolist())):
            raise ValueError("Some group ids are missing.")
        units, codes = np.unique(ids.astype(str) if ids.dtype == object else ids, return_inverse=True)
        in_x, in_y = (np.bincount(part, minlength=len(units)) > 0 for part in (codes[:n_x], codes[n_x:]))
        kinds = [in_x & in_y, in_x & ~in_y, ~in_x & in_y]
        pairs, only_x, only_y = (int(kind.sum()) for kind in kinds)
        first = np.empty(len(units), dtype=np.intp)
        for kind, start in zip(kinds, (0, 2 * pairs, 2 * pairs + only_x), strict=True):
            first[kind] = start + np.arange(kind.sum())
        blocks = first[codes]
        blocks[n_x:] += pairs * kinds[0][codes[n_x:]]
        return cls(blocks, pairs, only_x, only_y)

    @property
    def n_blocks(self) -> int:
        return 2 * self.pairs + self.only_x + self.only_y

    @property
    def n_units(self) -> int:
        return self.pairs + self.only_x + self.only_y

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.blocks, minlength=self.n_blocks).astype(float)

    @property
    def observed(self) -> np.ndarray:
        """For each block, whether it is in x."""
        return np.repeat([True, False, True, False], [self.pairs, self.pairs, self.only_x, self.only_y])

    @property
    def units(self) -> np.ndarray:
        """The unit of each block."""
        return np.concatenate([np.arange(self.pairs), np.arange(self.n_units)])

    def every_arrangement(self) -> Iterator[np.ndarray]:
        swaps = (np.arange(2**self.pairs)[:, None] >> np.arange(self.pairs) & 1).astype(bool)
        singles = self.only_x + self.only_y
        chosen = np.array(list(combinations(range(singles), self.only_x)), dtype=np.intp)
        shuffles = np.zeros((len(chosen), singles), dtype=bool)
        np.put_along_axis(shuffles, chosen, True, axis=1)
        swaps, shuffles = np.repeat(swaps, len(shuffles), axis=0), np.tile(shuffles, (len(swaps), 1))
        yield np.hstack([swaps, ~swaps, shuffles])

    def random_arrangements(self, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        batch = max(1, BATCH_ELEMENTS // self.n_blocks)
        for start in range(0, count, batch):
            rows = min(batch, count - start)
            some = [min(DRAWN_TOGETHER, rows - done) for done in range(0, rows, DRAWN_TOGETHER)]
            swaps = np.vstack([rng.random((size, self.pairs)) < 0.5 for size in some])
            shuffles = np.tile(self.observed[2 * self.pairs :], (rows, 1))
            yield np.hstack([swaps, ~swaps, rng.permuted(shuffles, axis=1, out=shuffles)])

    def bootstrap_weights(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """How often each block is drawn (count x blocks). A pair's two scans are drawn together."""
        paired, only_x, only_y = (
            rng.multinomial(n, np.full(n, 1 / n), size=count) if n else np.zeros((count, 0))
            for n in (self.pairs, self.only_x, self.only_y)
        )
        return np.hstack([paired, paired, only_x, only_y]).astype(float)

"""MMD's permutation test against two usual ways: python benchmarks/mmd.py

Needs `pip install --no-deps torchdrift`. The slow ways run a few permutations, and are extrapolated to 1,000.
"""

import resource
import subprocess
import sys

import numpy as np
from timing import timed

from scanshift.stats import mmd_test

POINTS, PERMUTATIONS, SAMPLED = 6886, 1000, 20


def samples(points: int) -> list[np.ndarray]:
    return np.split(np.random.default_rng(0).normal(size=(points, 32)).astype(np.float32), 2)


def reindexing(x: np.ndarray, y: np.ndarray, permutations: int) -> None:
    import torch

    points, m = torch.tensor(np.vstack([x, y])), len(x)
    squared = torch.cdist(points, points) ** 2
    kernel = torch.exp(-squared / squared.median())
    for _ in range(permutations):
        order = torch.randperm(len(points))
        shuffled = kernel[order][:, order]
        float(shuffled[:m, :m].mean() + shuffled[m:, m:].mean() - 2 * shuffled[:m, m:].mean())


def torchdrift(x: np.ndarray, y: np.ndarray, permutations: int) -> None:
    import torch
    from torchdrift.detectors.mmd import kernel_mmd

    kernel_mmd(torch.tensor(x), torch.tensor(y), n_perm=permutations)


if __name__ == "__main__":
    large = "--large" in sys.argv
    x, y = samples(POINTS * (10 if large else 1))
    ours = timed(mmd_test, x, y, n_resamples=PERMUTATIONS, rng=0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"scanshift, {2 * len(x):,} points: {ours:.1f} s, peak memory {peak:.2f} GB", flush=True)
    if not large:
        subprocess.run([sys.executable, __file__, "--large"], check=True)
        for other in (reindexing, torchdrift):
            other(x[:9], y[:9], 1)  # imports
            one, more = (timed(other, x, y, count) for count in (1, 1 + SAMPLED))
            whole = one + (more - one) / SAMPLED * (PERMUTATIONS - 1)
            print(f"{other.__name__}: {whole:.0f} s, {whole / ours:.0f} times as long")

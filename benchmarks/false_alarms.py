"""How often MMD finds a shift between random halves of one scanner's cases: python benchmarks/false_alarms.py FILE...

Each file is one of a study's results/features/ENCODER/SCANNER.parquet.
"""

import sys

import numpy as np

from scanshift.base.storage import read_frame
from scanshift.base.tables import matrix
from scanshift.shift.comparison import groups
from scanshift.stats.mmd import Kernel

SPLITS, RESAMPLES, ALPHA = 1000, 199, 0.05

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for path in sys.argv[1:]:
        frame, alarms = read_frame(path), []
        for _ in range(SPLITS):
            first = frame["unit"].isin(rng.permutation(np.array(frame["unit"].unique()))[::2])
            halves = frame[first], frame[~first]
            kernel = Kernel(*(matrix(half, "feature") for half in halves))
            tests = (kernel.test(**ids, n_resamples=RESAMPLES, rng=rng) for ids in ({}, groups(*halves)))
            alarms.append([test.pvalue <= ALPHA for test in tests])
        print("{}: {:.1%} by patch, {:.1%} by specimen".format(path, *np.mean(alarms, axis=0)))

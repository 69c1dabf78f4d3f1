"""How often `accept` passes and fails on real scores: python benchmarks/acceptance.py update.csv

The table holds one model's scores on the scanners `before` and `after`. Studies are drawn from its cases with
replacement, so their true share of changed calls is that of the whole table. Besides the real change, an offset is
added to `before` that changes 1% of calls, and one that changes just over the margin of 5%.
"""

import sys

import numpy as np

from scanshift.scores.tables import read_scores
from scanshift.stats import Decision, acceptance_test
from scanshift.validation.cases import cases_of

CUTOFF, SIZES, STUDIES = 0.192, (30, 124, 500), 2000


def offset_scores(scores: np.ndarray, share: float) -> np.ndarray:
    gaps = np.sort(CUTOFF - scores[scores < CUTOFF])
    return scores + gaps[int(share * len(scores))] + 1e-9


if __name__ == "__main__":
    cases = cases_of(read_scores(sys.argv[1], aggregate="mean"), "before", "after")
    old, rng = cases.reference, np.random.default_rng(0)
    for new in (offset_scores(old, 0.01), offset_scores(old, 0.05), cases.new):
        changed = np.mean((old >= CUTOFF) != (new >= CUTOFF))
        for size in SIZES:
            draws = rng.integers(len(old), size=(STUDIES, size))
            verdicts = [acceptance_test(old[own], new[own], cutoff=CUTOFF).verdict for own in draws]
            shares = ", ".join(f"{verdict} {verdicts.count(verdict) / STUDIES:.1%}" for verdict in Decision)
            print(f"{changed:.1%} changed, {size} cases: {shares}", flush=True)

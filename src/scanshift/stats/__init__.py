"""Two-sample tests and intervals that respect specimens. Plain NumPy and SciPy.

Every test takes `groups_x` and `groups_y`, the specimen (or patient) of each observation. An id on both
sides is a pair. Without groups, observations are taken to be independent, which patches of a slide are not.
"""

from scanshift.stats.delong import DeLongResult, delong_test
from scanshift.stats.mmd import mmd_test
from scanshift.stats.permutation import PermutationResult
from scanshift.stats.univariate import chi2_test, ks_test, rank_sum_test
from scanshift.stats.verdicts import holm

__all__ = [
    "DeLongResult",
    "PermutationResult",
    "chi2_test",
    "delong_test",
    "holm",
    "ks_test",
    "mmd_test",
    "rank_sum_test",
]

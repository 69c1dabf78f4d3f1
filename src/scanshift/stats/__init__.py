"""Two-sample tests and intervals that respect specimens. Plain NumPy and SciPy.

Every two-sample test takes `groups_x` and `groups_y`, the specimen (or patient) of each observation. An id
on both sides is a pair. Without groups, observations are taken to be independent, which patches of a slide are
not. `acceptance_test` asks the opposite question: whether a difference that matters can be ruled out.
"""

from scanshift.stats.acceptance import AcceptanceResult, Decision, acceptance_test
from scanshift.stats.classification import DeLongResult, delong_test
from scanshift.stats.mmd import mmd_test
from scanshift.stats.permutation import PermutationResult, holm
from scanshift.stats.planning import plan_labelled, plan_rescans
from scanshift.stats.sequential import SequentialResult, sequential_acceptance
from scanshift.stats.univariate import chi2_test, ks_test, rank_sum_test

__all__ = [
    "AcceptanceResult",
    "DeLongResult",
    "Decision",
    "PermutationResult",
    "SequentialResult",
    "acceptance_test",
    "chi2_test",
    "delong_test",
    "holm",
    "ks_test",
    "mmd_test",
    "plan_labelled",
    "plan_rescans",
    "rank_sum_test",
    "sequential_acceptance",
]

"""Why a test could reach no verdict. Its row says `too few specimens` whatever the reason."""

import math

import pandas as pd

from scanshift.base.tables import select
from scanshift.base.terms import ShiftVerdict
from scanshift.stats.design import smallest_p

DESIGN = ["n_paired", "n_source_only", "n_target_only"]


def pairs_needed(family_size: int, alpha: float) -> int:
    """The fewest paired specimens with which a verdict of shift is possible."""
    return math.ceil(math.log2(2 * max(family_size, 1) / alpha))


def lacks_resamples(tests: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Of one family of tests, those without a verdict whose specimens would have been enough."""
    thin = select(tests, verdict=ShiftVerdict.TOO_FEW)
    floors = [smallest_p(*map(int, design)) for design in thin[DESIGN].to_numpy()]
    return thin.loc[[floor * len(tests) <= alpha for floor in floors]]


def out_of_reach(tests: pd.DataFrame, alpha: float, n_resamples: int) -> str | None:
    """The reason in words, for one family of tests, or None if each has its verdict."""
    thin, cut_short = select(tests, verdict=ShiftVerdict.TOO_FEW), lacks_resamples(tests, alpha)
    reasons = []
    if len(cut_short):
        enough = math.ceil(10 * len(tests) / alpha)
        reasons.append(
            f"{len(cut_short)} of {len(tests)} tests have no verdict for lack of permutations, not of specimens: "
            f"{n_resamples} cannot reach a level of {alpha:g}. Set --n-resamples to {enough}."
        )
    if len(few := thin.drop(index=cut_short.index)):
        units = few["n_paired"] + few[["n_source_only", "n_target_only"]].min(axis=1)
        reasons.append(
            f"{len(few)} of {len(tests)} tests have no verdict, since they count at most {units.max():.0f} a side. "
            "They count patients where these are named, else specimens, and of probabilities only the test split. "
            f"{pairs_needed(len(tests), alpha)} scanned on both scanners would do."
        )
    return " ".join(reasons) or None

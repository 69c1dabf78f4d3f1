"""Which scanners differ, in a paragraph for each encoder."""

from collections.abc import Iterator

import pandas as pd

from scanshift.base.tables import select
from scanshift.base.terms import Cause, ShiftVerdict
from scanshift.report.blocks import Results
from scanshift.shift.result_warnings import lacks_resamples, pairs_needed

MAX_NAMED = 6


def _pairs(rows: pd.DataFrame) -> str:
    names = [f"{row.source} and {row.target}" for row in rows.itertuples()]
    return "; ".join(names[:MAX_NAMED]) + (f"; and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else "")


def _verdicts(tests: pd.DataFrame, alpha: float) -> Iterator[str]:
    """Sentences that start in lower case."""
    shifted, alike = select(tests, verdict=ShiftVerdict.SHIFT), select(tests, verdict=ShiftVerdict.NO_EVIDENCE)
    cut_short = lacks_resamples(tests, alpha)
    thin = select(tests, verdict=ShiftVerdict.TOO_FEW).drop(index=cut_short.index)
    if len(shifted) == len(tests) > 1:
        every = "both" if len(tests) == 2 else f"all {len(tests)}"
        yield f"{every} pairs of scanners differ, most of all {_pairs(tests.nlargest(1, 'distance'))}."
    elif len(shifted):
        yield f"these scanners differ: {_pairs(shifted)}."
    if len(alike):
        yield f"there is no evidence of a difference between {_pairs(alike)}. That does not show them to be alike."
    if len(cut_short):
        yield f"there were too few permutations for a verdict on {_pairs(cut_short)}."
    if len(thin):
        which = "any pair of scanners" if len(thin) == len(tests) > 1 else _pairs(thin)
        units = thin["n_paired"] + thin[["n_source_only", "n_target_only"]].min(axis=1)
        yield (
            f"there are too few specimens for a verdict on {which}: at most {units.max()} a side, where "
            f"{pairs_needed(len(tests), alpha)} scanned on both would do."
        )


def differences(results: Results) -> Iterator[str]:
    for encoder, tests in results["mmd"].groupby("encoder", sort=False):
        first, *rest = _verdicts(tests, results.config["alpha"])
        parts = [f"As the encoder {encoder} sees them, {first}", *(text[0].upper() + text[1:] for text in rest)]
        causes = select(results["causes"], encoder=encoder)["cause"].value_counts()
        if set(causes.index) - {Cause.UNEXPLAINED}:
            named = ", ".join(f"{cause} ({count} of {causes.sum()})" for cause, count in causes.items())
            parts.append(f"Likely cause: {named if len(causes) > 1 else causes.index[0]}.")
        yield " ".join(parts)

"""Which days move together. The baseline alone decides, so that the answer stays as the table grows."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc, stdtr

from scanshift.base.monitoring_terms import Grouping
from scanshift.monitoring.scans import DatedScans
from scanshift.stats.charts import means_by

PERIODS = {Grouping.WEEK: 7, Grouping.FOUR_WEEKS: 28}  # in days
# How many standard errors of likeness within so many days call for a period. Missing a dependence costs false alarms
# and assuming one only costs time, so slight evidence is enough for weeks. Short batches show best over a short span.
EVIDENCE = {Grouping.WEEK: {2: 1.5, 7: 1.0}, Grouping.FOUR_WEEKS: {28: 2.5}}
MIN_PERIODS = 4
MAX_SPLIT = 0.25  # of the pairs of cases in one batch, that may fall into different blocks
MAX_COMPARED = 1000  # blocks
CERTAIN = 2e-5  # the chance that independent days look so alike within their periods
UNSTEADY = 0.01  # the chance that a steady baseline is called unsteady


def _batch_runs(scans: DatedScans) -> np.ndarray:
    """A day joins the days before it if most of its cases are of their batches."""
    first, counts, _ = means_by(scans.days, scans.days)
    runs, open_batches = [], set[str]()
    for batches in np.split(scans.batches, first[1:]):
        continues = 2 * sum(batch in open_batches for batch in batches) > len(batches)
        open_batches = ((open_batches if continues else set()) | set(batches)) - {""}
        runs.append(not continues)
    return np.repeat(np.cumsum(runs), counts)


def _splits_batches(batches: np.ndarray, blocks: np.ndarray) -> bool:
    if not (named := batches != "").any():
        return False
    sizes = pd.DataFrame({"batch": batches[named], "block": blocks[named]}).value_counts()
    together, pairs = ((n * (n - 1)).sum() for n in (sizes, sizes.groupby("batch").sum()))
    return bool(together < (1 - MAX_SPLIT) * pairs)


def _likeness(values: np.ndarray, days: np.ndarray, blocks: np.ndarray, span: int) -> float:
    """By how many standard errors blocks less than `span` days apart are more alike than others."""
    first, counts, means = means_by(values, blocks)
    means, days, counts = means[-MAX_COMPARED:], days[first][-MAX_COMPARED:], counts[-MAX_COMPARED:]
    scaled = (means - counts @ means / counts.sum()) * np.sqrt(np.minimum(counts, np.median(counts)))[:, None]
    a, b = np.triu_indices(len(days), 1)
    products, nearness = (scaled @ scaled.T)[a, b], np.maximum(0, 1 - (days[b] - days[a]) / span)
    if len(a) < 2 or not nearness.std() or not products.std():
        return 0.0
    return float(np.corrcoef(products, nearness)[0, 1] * np.sqrt(len(a)))


def _periods(days: np.ndarray, baseline: np.ndarray, span: int) -> np.ndarray:
    """Periods begin on the day that parts the baseline best, as when staining batches change on Thursdays."""

    def between(start: int) -> float:
        _, counts, means = means_by(baseline - baseline.mean(axis=0), (days[: len(baseline)] - start) // span)
        return float(counts @ (means**2).sum(axis=1) / max(1, len(counts) - 1))

    return (days - max(range(span), key=between)) // span


def grouped(scans: DatedScans, baseline: np.ndarray) -> tuple[Grouping, np.ndarray]:
    """The shortest period within which cases depend on each other, and each scan's block.

    `baseline` holds what is charted, on comparable scales, for the first of the scans.
    """
    n, grouping, blocks = len(baseline), Grouping.DAY, scans.days
    if (scans.batches[:n] != "").any():
        runs = _batch_runs(scans)
        if len(np.unique(runs[:n])) < len(np.unique(blocks[:n])):
            grouping, blocks = Grouping.BATCH, runs
    for period, span in PERIODS.items():
        n_periods = len(np.unique(scans.days[:n] // span))
        if n_periods >= len(np.unique(blocks[:n])):
            continue
        alike = n_periods >= MIN_PERIODS and any(
            _likeness(baseline, scans.days[:n], blocks[:n], days) > enough for days, enough in EVIDENCE[period].items()
        )
        if alike or _splits_batches(scans.batches[:n], blocks[:n]):
            grouping, blocks = period, _periods(scans.days, baseline, span)
    return grouping, blocks


def is_doubtful(scans: DatedScans, values: np.ndarray, blocks: np.ndarray) -> bool:
    """Whether the blocks rest on slight evidence: no named batch calls for them, and chance may explain them.

    `values` are those of the baseline, which is the first of the scans.
    """
    first, _, of_days = means_by(values, scans.days[: len(values)])
    _, sizes, means = means_by(of_days, blocks[first])
    within, between = len(of_days) - len(means), len(means) - 1
    if not within or _splits_batches(scans.batches[: len(values)], scans.days[: len(values)]):
        return False
    spread = max(((of_days - np.repeat(means, sizes)) ** 2).sum() / within, 1e-12)
    return bool(fdtrc(between, within, sizes @ (means - of_days.mean()) ** 2 / between / spread) > CERTAIN)


def step_within(values: np.ndarray, days: np.ndarray, blocks: np.ndarray) -> int | None:
    """The day on which a baseline itself changed, if it clearly did."""
    first, _, means = means_by(values, blocks)
    n, before = len(means), np.arange(1, len(means))
    if n < MIN_PERIODS or not means.std():
        return None
    explained = np.cumsum(means - means.mean())[:-1] ** 2 * n / (before * (n - before))
    t = np.sqrt((n - 2) * explained.max() / max(n * means.var() - explained.max(), 1e-12))
    return int(days[first[explained.argmax() + 1]]) if 2 * (n - 1) * stdtr(n - 2, -t) < UNSTEADY else None

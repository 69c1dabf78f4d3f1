"""How many patients an acceptance test needs. Power is summed over every outcome where that can be done."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil, floor, log, sqrt

import numpy as np
from scipy.special import bdtr, gammaln, xlog1py, xlogy

from scanshift.base.errors import InputError
from scanshift.stats.betting import SERIES_STAKES, log_mean
from scanshift.stats.calls import MAX_CHANGED, MAX_CHANGED_PER_CALL, MAX_LOSS, Rules
from scanshift.stats.limits import Difference, Share

POWER = 0.8
MAX_PATIENTS = 100_000
TRIALS = 10_000  # of a simulated power, whose standard error is then 0.4 points
LOOK_BACK = 100  # power rises in steps, so sizes this far below the first one found are tried too


@dataclass(frozen=True)
class RescanPlan:
    n: int  # patients, each scanned on both scanners
    power: float  # the chance of a pass with that many
    allowed_changed: int  # the most changed calls that can pass


@dataclass(frozen=True)
class LabelledPlan:
    n: int  # patients on each scanner
    power: float
    positives: int  # on each scanner
    negatives: int


def _binomial(n: int, rate: float, counts: np.ndarray) -> np.ndarray:
    ways = gammaln(n + 1) - gammaln(counts + 1) - gammaln(n - counts + 1)
    return np.exp(ways + xlogy(counts, rate) + xlog1py(n - counts, -rate))


def _likely(n: int, rate: float) -> np.ndarray:
    """The counts that carry all but a negligible part of the probability."""
    reach = 5 * sqrt(n * rate * (1 - rate)) + 5
    return np.arange(max(0, floor(n * rate - reach)), min(n, ceil(n * rate + reach)) + 1)


@cache
def allowed_changes(n: int, margin: float, alpha: float) -> int:
    """The most changes in `n` patients whose upper limit is within the margin, or -1."""
    return bisect_left(range(n + 1), True, key=lambda hits: bdtr(hits, n, margin) > alpha) - 1


def rescan_power(n: int, positive_share: float, in_positives: float, in_negatives: float, rules: Rules) -> float:
    """The chance that `n` consecutive patients pass, given the rate of changed calls within each call."""
    overall, power = allowed_changes(n, rules.max_changed, rules.alpha), 0.0
    sizes = _likely(n, positive_share)
    for positives, chance in zip(sizes.tolist(), _binomial(n, positive_share, sizes), strict=True):
        negatives = n - positives
        hits = _likely(positives, in_positives)
        hits = hits[hits <= min(overall, allowed_changes(positives, rules.max_changed_per_call, rules.alpha))]
        room = np.minimum(overall - hits, allowed_changes(negatives, rules.max_changed_per_call, rules.alpha))
        if (room >= 0).all():
            power += chance * _binomial(positives, in_positives, hits) @ bdtr(room, negatives, in_negatives)
    return float(power)


def loss_power(n: int, rate: float, expected_loss: float, rules: Rules) -> float:
    """The chance that `n` patients a scanner rule out the loss, when the reference gets `rate` of them right."""
    margin, power, most = rules.max_loss or MAX_LOSS, 0.0, -1
    wrong = _likely(n, 1 - rate)
    for before, chance in zip(wrong.tolist(), _binomial(n, 1 - rate, wrong), strict=True):

        def refused(after: int, before: int = before) -> bool:
            return not Difference(Share(after, n), Share(before, n)).within(margin, rules.alpha)

        if most < 0:
            most = bisect_left(range(n + 1), True, key=refused) - 1
        while most < n and not refused(most + 1):
            most += 1
        if most >= 0:
            power += chance * bdtr(most, n, 1 - rate + expected_loss)
    return float(power)


def _enough(power_of: Callable[[int], float], power: float, start: int) -> int:
    n = start
    while power_of(n) < power:
        if n >= MAX_PATIENTS:
            raise InputError(f"That would take more than {MAX_PATIENTS:,} patients. It is too close to the margin.")
        n = min(2 * n, MAX_PATIENTS)
    low = 1 if n == start else n // 2
    return low + bisect_left(range(low, n), True, key=lambda size: power_of(size) >= power)


def _require_shares(**shares: float) -> None:
    problems = [
        f"{name} is {share:g}. It must be a share above 0 and below 1, such as 0.3 for 30%."
        for name, share in shares.items()
        if not 0 < share < 1
    ]
    if problems:
        raise InputError(*problems)


def plan_rescans(
    expected_changed: float,
    positive_share: float | None = None,
    *,
    expected_changed_positive: float | None = None,
    power: float = POWER,
    max_changed: float = MAX_CHANGED,
    max_changed_per_call: float = MAX_CHANGED_PER_CALL,
    looks: int = 1,
) -> RescanPlan:
    """The number of consecutive patients to rescan, so that a good scanner passes with the chance `power`.

    Parameters
    ----------
    expected_changed : the share of calls that you expect to change
    positive_share : the share of cases that the reference calls positive; None for a measurement without calls
    expected_changed_positive : the share of positive calls that you expect to change. By default as many
        slides change in each direction, as noise has it, which is hard on the rarer call
    max_changed, max_changed_per_call, looks : as in `acceptance_test`. The plan is for the last look

    >>> plan_rescans(0.01, 0.3).n
    124
    """
    rules = Rules(max_changed=max_changed, max_changed_per_call=max_changed_per_call, looks=looks)
    _require_shares(power=power)
    if not 0 <= expected_changed < max_changed:
        raise InputError(
            f"The expected share of changed calls is {expected_changed:g}. It must be from 0 to below the margin of "
            f"{max_changed:g}: no number of rescans passes a scanner that is at it."
        )
    if positive_share is None:

        def power_of(n: int) -> float:
            allowed = allowed_changes(n, max_changed, rules.alpha)
            return float(bdtr(allowed, n, expected_changed)) if allowed >= 0 else 0.0

    else:
        _require_shares(positive_share=positive_share)
        balanced = expected_changed / 2 / positive_share
        in_positives = balanced if expected_changed_positive is None else expected_changed_positive
        in_negatives = round((expected_changed - positive_share * in_positives) / (1 - positive_share), 12)
        if min(in_positives, in_negatives) < 0 or not max(in_positives, in_negatives) < max_changed_per_call:
            raise InputError(
                f"That means {in_positives:.1%} of positive calls changed and {in_negatives:.1%} of negative ones. "
                f"Both must be from 0 to below the margin of {max_changed_per_call:.1%}."
            )
        lost, gained = positive_share * in_positives, (1 - positive_share) * in_negatives
        arrived = max(gained / (positive_share - lost + gained), lost / (1 - positive_share - gained + lost))
        if arrived > max_changed_per_call:
            raise InputError(
                f"That means {arrived:.1%} of one of the new scanner's calls are changed ones, beyond the margin of "
                f"{max_changed_per_call:.1%}. Such a scanner fails once that is shown."
            )

        def power_of(n: int) -> float:
            return rescan_power(n, positive_share, in_positives, in_negatives, rules)

    found = _enough(power_of, power, 64)
    n = next(size for size in range(max(1, found - LOOK_BACK), found + 1) if power_of(size) >= power)
    return RescanPlan(n, power_of(n), allowed_changes(n, max_changed, rules.alpha))


def changes_by_call(shares: Sequence[float], expected_changed: float) -> np.ndarray:
    """The rate of change within each call, if as many slides cross each cut-off, and as many in each direction.

    >>> changes_by_call([0.95, 0.05], 0.01).round(3).tolist()
    [0.005, 0.1]
    """
    neighbours = np.array([1, *[2] * (len(shares) - 2), 1])
    return expected_changed * neighbours / neighbours.sum() / np.asarray(shares)


def margins_by_call(n_calls: int, rules: Rules) -> np.ndarray:
    own = (rules.max_to_positive, rules.max_to_negative) if n_calls == 2 else (None,) * n_calls
    return np.array([margin or rules.max_changed_per_call for margin in own])


def is_met(hits: np.ndarray, n: np.ndarray, margin: np.ndarray | float, rules: Rules) -> np.ndarray:
    """Whether the upper limit of each count of whole patients is within its margin."""
    if not rules.sequential:
        return bdtr(hits, n, margin) <= rules.alpha
    kept = np.log1p(np.multiply.outer(margin / (1 - margin), SERIES_STAKES))
    return log_mean((n - hits)[..., None] * kept + hits[..., None] * np.log1p(-SERIES_STAKES)) >= -log(rules.alpha)


def plan_calls(
    shares: Sequence[float], changed: np.ndarray, major: np.ndarray, rules: Rules, power: float = POWER
) -> RescanPlan:
    """As `plan_rescans`, for any number of calls and any of a protocol's margins. The power is simulated.

    Parameters
    ----------
    shares : of the reference's calls
    changed, major : for each call, the share of its cases that change, and that have a major change
    rules : with named grades, the criteria are those of major changes
    """
    _require_shares(power=power)
    kinds = np.asarray(shares) / np.sum(shares) * np.array([major, changed - major, 1 - changed])
    overall = rules.max_any_grade if rules.grades else rules.max_changed

    def power_of(n: int) -> float:
        counts = np.random.default_rng(0).multinomial(n, kinds.ravel(), TRIALS).reshape(TRIALS, *kinds.shape)
        majors, changes, everyone = counts[:, 0], counts[:, :2].sum(axis=1), np.full(TRIALS, n)
        met = is_met(changes.sum(axis=1), everyone, overall, rules)
        if rules.grades:
            met &= is_met(majors.sum(axis=1), everyone, rules.max_major, rules)
        if len(shares) > 1:
            margins = margins_by_call(len(shares), rules)
            met &= is_met(majors if rules.grades else changes, counts.sum(axis=1), margins, rules).all(axis=1)
        return float(met.mean())

    found = _enough(power_of, power, 64)
    sizes = range(found, max(0, found - min(LOOK_BACK, found // 4) - 1), -max(1, found // 100))
    n = next(size for size in reversed(sizes) if power_of(size) >= power)
    return RescanPlan(n, power_of(n), int(is_met(np.arange(n + 1), np.full(n + 1, n), overall, rules).sum()) - 1)


def plan_labelled(
    sensitivity: float,
    specificity: float,
    positive_share: float,
    *,
    expected_loss: float = 0.0,
    power: float = POWER,
    max_loss: float = MAX_LOSS,
    looks: int = 1,
) -> LabelledPlan:
    """The number of labelled patients on each scanner, where slides cannot be rescanned.

    Parameters
    ----------
    sensitivity, specificity : the model's, on the reference scanner
    positive_share : the share of cases whose label is positive
    expected_loss : in each of the two, on the new scanner
    power, max_loss, looks : as in `plan_rescans` and `acceptance_test`

    >>> plan_labelled(0.85, 0.9, 0.3).positives > 630
    True
    """
    rules = Rules(max_loss=max_loss, looks=looks)
    _require_shares(sensitivity=sensitivity, specificity=specificity, positive_share=positive_share, power=power)
    if not 0 <= expected_loss < min(max_loss, sensitivity, specificity):
        raise InputError(f"The expected loss is {expected_loss:g}. It must be from 0 to below the margin.")

    @cache
    def power_in(n: int, rate: float) -> float:
        return loss_power(n, rate, expected_loss, rules)

    def power_of(n: int) -> float:
        positives = round(n * positive_share)
        return power_in(positives, sensitivity) * power_in(n - positives, specificity)

    n = _enough(power_of, power, 1024)
    positives = round(n * positive_share)
    return LabelledPlan(n, power_of(n), positives, n - positives)

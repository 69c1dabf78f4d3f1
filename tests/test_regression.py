"""Deming and Passing-Bablok regression, against independent answers and known error rates."""

from itertools import combinations

import numpy as np
import pytest
from scipy import optimize, stats

from scanshift.stats.regression import Regression, method_line


def measurements(rng, n, intercept=1.0, slope=1.1, per_patient=1):
    """Noise grows with the value, and a patient's slides share most of it."""
    patients = np.arange(n) // per_patient
    truth = rng.gamma(3, 8, n)[patients]
    noise = (1 + 0.05 * truth) * (rng.normal(size=(2, n))[:, patients] + 0.3 * rng.normal(size=(2, n)))
    return truth + noise[0], intercept + slope * truth + noise[1], patients


def nearest_line(x, y):
    """By SciPy's search for the least squared distances at right angles."""
    fit = optimize.least_squares(lambda p: (y - p[0] - p[1] * x) / np.hypot(1, p[1]), [0, 1], xtol=1e-14, ftol=1e-14)
    return fit.x


def test_deming_is_the_nearest_line_and_its_error_is_the_jackknife_over_patients():
    x, y, patients = measurements(np.random.default_rng(0), 40, per_patient=2)
    line = method_line(x, y, groups=patients)
    assert line.coefficients == pytest.approx(nearest_line(x, y), rel=1e-5)
    errors = np.sqrt(19 * np.var([nearest_line(x[patients != k], y[patients != k]) for k in range(20)], axis=0))
    assert np.linalg.norm(line.deviations, axis=0) == pytest.approx(errors, rel=1e-4)
    assert line.slope[2] >= stats.t.ppf(0.975, 18, line.slope[0], errors[1])


def test_passing_bablok_is_theil_sen_where_no_slope_is_below_minus_one():
    x = np.arange(30.0)
    y = 2 + 1.2 * x + np.random.default_rng(0).uniform(-0.5, 0.5, 30)
    expected = stats.theilslopes(y, x, method="joint")
    assert method_line(x, y, method="passing_bablok").coefficients == pytest.approx(
        [expected.intercept, expected.slope]
    )


@pytest.mark.parametrize("seed", range(6))
def test_passing_bablok_follows_its_definition_on_rounded_values(seed):
    x, y, _ = np.round(measurements(np.random.default_rng(seed), 25))
    slopes = []
    for i, j in combinations(range(25), 2):
        if x[i] != x[j]:
            slopes.append((y[j] - y[i]) / (x[j] - x[i]))
        elif y[i] != y[j]:
            slopes.append(np.copysign(np.inf, y[j] - y[i]))
    slopes = sorted(slope for slope in slopes if slope != -1)
    n, below = len(slopes), sum(slope < -1 for slope in slopes)
    slope = (slopes[(n - 1) // 2 + below] + slopes[n // 2 + below]) / 2
    assert method_line(x, y, method="passing_bablok").coefficients == pytest.approx([np.median(y - slope * x), slope])


@pytest.mark.parametrize(("method", "trials"), [(Regression.DEMING, 1000), (Regression.PASSING_BABLOK, 100)])
def test_the_limits_hold_their_level_with_clustered_slides(method, trials):
    rng, missed = np.random.default_rng(0), []
    for _ in range(trials):
        x, y, patients = measurements(rng, 60, 2, 1, per_patient=2)
        line = method_line(x, y, method=method, groups=patients)
        missed += [not low <= truth <= high for (_, low, high), truth in ((line.intercept, 2), (line.slope, 1))]
    assert stats.binomtest(sum(missed), len(missed), 0.05, "greater").pvalue > 0.01 and any(missed)


@pytest.mark.parametrize("method", Regression)
def test_a_weight_counts_as_so_many_slides_and_leaves_no_limits(method):
    x, y, _ = measurements(np.random.default_rng(0), 30)
    weights = 1 + np.arange(30) % 4
    line = method_line(x, y, method=method, weights=weights)
    assert line.coefficients == pytest.approx(
        method_line(x.repeat(weights), y.repeat(weights), method=method).coefficients
    )
    assert np.isnan([*line.slope[1:], *line.intercept[1:]]).all()


@pytest.mark.parametrize("method", Regression)
@pytest.mark.parametrize(("x", "y"), [([1, 2, 3], [1, 2, np.nan]), ([5] * 9, [5] * 9), (range(9), range(0, -9, -1))])
def test_data_without_a_rising_line_give_none(method, x, y):
    assert np.isnan(method_line(x, y, method=method).slope).all()


def test_whole_numbers_that_mostly_agree_still_leave_room_for_an_offset():
    x = np.arange(60.0)
    assert method_line(x, x + (x % 10 == 0), method="passing_bablok").intercept[2] > 0.5

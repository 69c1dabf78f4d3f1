import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from sklearn import metrics
from sklearn.decomposition import PCA

from scanshift.stats import chi2_test, classification, delong_test, holm, ks_test, mmd, mmd_test, rank_sum_test
from scanshift.stats.distances import circular_wasserstein, wasserstein
from scanshift.stats.intervals import mean_estimate, share_estimate
from scanshift.stats.permutation import verdict

seeds = st.integers(0, 10**6)
DESIGNS = {
    "paired": (range(10), range(10)),
    "unpaired": (range(9), range(9, 20)),
    "mixed": (range(10), range(5, 17)),
}


def brute_mmd(x, y, components=None, squared=True):
    points = np.vstack([x, y])
    points = PCA(components, svd_solver="full").fit_transform(points) if components else points
    distances = pdist(points)
    kernel, m, n = squareform(np.exp(-(distances**2) / np.median(distances ** (1 + squared)))), len(x), len(y)
    return kernel[:m, :m].sum() / (m * m - m) + kernel[m:, m:].sum() / (n * n - n) - 2 * kernel[:m, m:].mean()


def cohort(rng, design, shift=0.0):
    """Patches that cluster by specimen, and by scan."""
    specimens, sides = rng.normal(size=(20, 2)), []
    for ids, offset in zip(DESIGNS[design], (0, shift), strict=True):
        groups = np.repeat(ids, rng.integers(5, 15, len(ids)))
        scans = specimens + 0.4 * rng.normal(size=specimens.shape)
        sides.append((scans[groups] + 0.5 * rng.normal(size=(len(groups), 2)) + offset, groups))
    return (sides[0][0], sides[1][0]), {"groups_x": sides[0][1], "groups_y": sides[1][1]}


@given(seeds, st.sampled_from([None, 3]), st.booleans())
def test_mmd_equals_brute_force(seed, components, squared):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(rng.integers(4, 30), 6)), rng.normal(0.5, size=(rng.integers(4, 30), 6))
    width = "median_squared" if squared else "median"
    result = mmd_test(x, y, n_components=components, kernel_width=width, n_resamples=1, rng=0)
    assert result.statistic == pytest.approx(brute_mmd(x, y, components, squared), abs=1e-9)


def test_mmd_is_the_same_in_tiles(monkeypatch):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(70, 4)), rng.normal(size=(55, 4))
    whole = mmd_test(x, y, n_resamples=50, rng=1)
    monkeypatch.setattr(mmd, "TILE", 16)
    for most in (1000, 10):
        monkeypatch.setattr(mmd, "MAX_SUMMED_BLOCKS", most)
        assert mmd_test(x, y, n_resamples=50, rng=1).null_distribution == pytest.approx(whole.null_distribution)


def test_only_the_thesis_kernel_width_depends_on_scale():
    (x, y), _ = cohort(np.random.default_rng(0), "paired", 1)
    same = [
        mmd_test(x, y, kernel_width=w, n_resamples=1).statistic
        == pytest.approx(mmd_test(9 * x, 9 * y, kernel_width=w, n_resamples=1).statistic)
        for w in ("median_squared", "median")
    ]
    assert same == [True, False]


@given(seeds)
def test_univariate_statistics_equal_scipy_with_ties(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(5, size=rng.integers(8, 40)), rng.integers(6, size=rng.integers(8, 40))
    assert ks_test(x, y, n_resamples=1).statistic == pytest.approx(stats.ks_2samp(x, y, method="asymp").statistic)
    counts = stats.contingency.crosstab(np.r_[x, y], np.arange(len(x) + len(y)) < len(x)).count
    expected = stats.chi2_contingency(counts, correction=False).statistic
    assert chi2_test(x, y, n_resamples=1).statistic == pytest.approx(expected)
    share = stats.mannwhitneyu(x, y).statistic / (len(x) * len(y))
    assert rank_sum_test(x, y, n_resamples=1).statistic == pytest.approx(abs(2 * share - 1))


def test_exact_p_by_patch_equals_scipy():
    rng = np.random.default_rng(3)
    x, y = rng.normal(size=6), rng.normal(1, size=8)
    assert ks_test(x, y).pvalue == pytest.approx(stats.ks_2samp(x, y, method="exact").pvalue)
    assert rank_sum_test(x, y).pvalue == pytest.approx(stats.mannwhitneyu(x, y, method="exact").pvalue)


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("test", [ks_test, mmd_test])
def test_exact_p_by_specimen_equals_scipy(test, paired):
    rng = np.random.default_rng(1)
    scans = [rng.normal(rng.normal() + 0.7 * (i >= 5), size=(rng.integers(2, 7), 1)) for i in range(10)]

    def pooled(ids):
        return np.concatenate([scans[int(i)] for i in ids])

    def statistic(a, b):
        x, y = pooled(a), pooled(b)
        return brute_mmd(x, y) if test is mmd_test else stats.ks_2samp(x[:, 0], y[:, 0], method="asymp").statistic

    sides, kind = (np.arange(5), np.arange(5, 10)), "samples" if paired else "independent"
    oracle = stats.permutation_test(sides, statistic, permutation_type=kind, alternative="greater", vectorized=False)
    x, y = (np.repeat(ids % 5 if paired else ids, [len(scans[i]) for i in ids]) for ids in sides)
    result = test(*map(pooled, sides), groups_x=x, groups_y=y)
    assert result.exact and result.pvalue == pytest.approx(oracle.pvalue)
    assert np.sort(result.null_distribution) == pytest.approx(np.sort(oracle.null_distribution))


@pytest.mark.parametrize(("design", "test"), list(product(DESIGNS, [ks_test, mmd_test])))
def test_false_alarms_are_about_five_percent_and_a_shift_is_found(design, test):
    rng = np.random.default_rng(0)

    def alarms(shift, repeats, by_specimen=True):
        cohorts = [cohort(rng, design, shift) for _ in range(repeats)]
        results = [test(*sides, **(ids if by_specimen else {}), n_resamples=99, rng=rng) for sides, ids in cohorts]
        return np.mean([result.pvalue <= 0.05 for result in results])

    assert 0.025 <= alarms(0, 600) <= 0.075
    assert alarms(1.7, 40) >= 0.85
    assert alarms(0, 40, by_specimen=False) > 0.2


def test_floor_and_verdicts():
    ids = np.repeat(np.arange(9), 3)
    x = np.random.default_rng(0).normal(size=27)
    result = ks_test(x, x + 100, groups_x=ids, groups_y=ids)
    assert result.pvalue == result.pvalue_floor == 2 / 512
    assert ks_test(x, x, groups_x=ids, groups_y=ids).pvalue == 1
    assert ks_test(x, x + 100, n_resamples=99, rng=0).pvalue == 1 / 100
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert [verdict(*case, 0.05) for case in ((0.04, 0.004, 10), (0.2, 0.004, 10), (0.2, 0.004, 15))] == [
        "shift",
        "no evidence",
        "too few specimens",
    ]


@pytest.mark.parametrize(
    "arguments",
    [{"x": [np.nan, 1]}, {"x": []}, {"groups_x": [1, 2]}, {"groups_x": [1], "groups_y": [1, 2]}, {"n_resamples": 0}],
)
def test_bad_samples_are_refused(arguments):
    with pytest.raises(ValueError, match=r"finite|at least|group"):
        ks_test(**{"x": [1, 2], "y": [3, 4]} | arguments)


@given(seeds)
def test_delong_equals_the_jackknife_of_sklearns_auc(seed):
    """DeLong's variance is the two-sample jackknife's, which shares no code or formula with it."""
    rng = np.random.default_rng(seed)
    truth = np.arange(12) < 5
    a, b = (np.round(truth + rng.normal(size=12), 1) for _ in range(2))

    def gap(rows):
        return np.subtract(
            *(stats.mannwhitneyu(s[rows & truth], s[rows & ~truth], method="asymptotic").statistic for s in (a, b))
        ) / ((rows & truth).sum() * (rows & ~truth).sum())

    without = np.array([gap(np.arange(12) != i) for i in range(12)])
    variance = sum((kind.sum() - 1) * without[kind].var() for kind in (truth, ~truth))
    result = delong_test(truth, a, b)
    assert [result.auc_a, result.auc_b] == pytest.approx([metrics.roc_auc_score(truth, s) for s in (a, b)])
    if variance > 1e-12:
        assert result.pvalue == pytest.approx(2 * stats.norm.sf(abs(result.auc_a - result.auc_b) / variance**0.5))


@given(seeds)
def test_bootstrap_scores_equal_sklearn_on_weighted_patches(seed):
    rng = np.random.default_rng(seed)
    truth, predicted, blocks = np.arange(60) % 7 % 3, rng.integers(3, size=60), rng.integers(6, size=60)
    scores, weights = rng.integers(9, size=60).astype(float), rng.integers(1, 4, size=(1, 6)).astype(float)
    own = weights[0, blocks]
    even = own / np.bincount(truth, own)[truth]
    accuracy, f1 = classification.balanced_scores(classification.confusions(truth, predicted, 3, blocks, weights))
    assert accuracy[0] == pytest.approx(metrics.accuracy_score(truth, predicted, sample_weight=even))
    assert f1[0] == pytest.approx(metrics.f1_score(truth, predicted, average="weighted", sample_weight=even))
    for balanced, weight in ((True, even), (False, own)):
        auc = classification.aucs(scores, truth, 1, blocks, weights, balanced=balanced)
        assert auc[0] == pytest.approx(metrics.roc_auc_score(truth == 1, scores, sample_weight=weight))


def test_log_odds_keep_apart_what_softmax_saturates():
    assert classification.log_odds(np.array([[0, 50], [0, 60]], np.float32))[:, 1] == pytest.approx([50, 60])


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    logits = np.log([[0.1, 0.9]] * 10)
    assert classification.calibration_error(logits, np.array([1] * 6 + [0] * 4)) == pytest.approx(0.3)


def test_intervals_cover_the_truth_with_few_clustered_units():
    rng, units = np.random.default_rng(0), np.repeat(np.arange(8), 20)
    limits = np.array([mean_estimate(rng.normal(size=8)[units] + rng.normal(size=160), units, rng) for _ in range(400)])
    assert 0.91 <= np.mean((limits[:, 1] < 0) & (limits[:, 2] > 0)) <= 0.99
    assert share_estimate(np.ones(160, bool), units, rng)[1] == pytest.approx(0.025 ** (1 / 8))


@given(seeds)
def test_wasserstein_equals_scipy_and_hue_wraps(seed):
    rng = np.random.default_rng(seed)
    x, y = 0.2 * rng.random(12), 0.2 * rng.random(17) + 0.1
    expected = stats.wasserstein_distance(x, y)
    assert wasserstein(x, y) == pytest.approx(expected)
    assert circular_wasserstein(x - 0.15, y - 0.15) == pytest.approx(expected)


def test_the_library_imports_neither_torch_nor_pandas():
    code = "import sys, scanshift.stats; assert not {'torch', 'pandas', 'snakemake'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

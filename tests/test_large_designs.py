"""The ways of computing that take over with many specimens give the plain answers."""

import numpy as np
import pytest
from scipy.stats import ks_2samp, t
from sklearn.metrics import roc_auc_score

from scanshift.stats import chi2_test, classification, ks_test, mmd
from scanshift.stats.design import BlockDesign


@pytest.mark.parametrize("seed", range(12))
def test_the_ks_null_equals_scipy_on_every_arrangement(seed):
    rng = np.random.default_rng(seed)
    ids_x, ids_y = rng.integers(3, size=9), rng.integers(1, 4, size=7)
    scores = rng.integers(6, size=(16, 2)).astype(float)
    scores = np.column_stack([scores, -scores[:, 0]])
    found = ks_test(scores[:9], scores[9:], groups_x=ids_x, groups_y=ids_y)
    design = BlockDesign.of(9, 7, ids_x, ids_y)
    expected = [
        max(ks_2samp(column[in_x], column[~in_x], method="asymp").statistic for column in scores.T[:2])
        for in_x in next(design.every_arrangement())[:, design.blocks]
    ]
    assert found.null_distribution == pytest.approx(expected)


@pytest.mark.parametrize("few_blocks", [0, 200])
def test_weighted_aucs_equal_scikit_learn(monkeypatch, few_blocks):
    monkeypatch.setattr(classification, "FEW_BLOCKS", few_blocks)
    monkeypatch.setattr(classification, "RANKED_TOGETHER", 20)
    rng = np.random.default_rng(0)
    truth, blocks, weights = rng.random(90) < 0.3, rng.integers(20, size=90), rng.integers(3, size=(5, 20)) * 1.0
    scores = rng.integers(8, size=90) + 2.0 * truth
    for k in (0, 1):
        expected = [roc_auc_score(truth == k, scores, sample_weight=row[blocks]) for row in weights]
        assert classification.aucs(scores, truth * 1, k, blocks, weights, balanced=True) == pytest.approx(expected)


@pytest.mark.parametrize("most", [4096, 5])
def test_the_mmd_interval_is_the_jackknife_over_units(monkeypatch, most):
    monkeypatch.setattr(mmd, "MAX_SUMMED_BLOCKS", most)
    monkeypatch.setattr(mmd, "TILE", 16)
    rng = np.random.default_rng(0)
    ids = np.concatenate([rng.integers(9, size=40), rng.integers(3, 11, size=50)])
    kernel = mmd.Kernel(rng.normal(size=(40, 3)), rng.normal(0.5, size=(50, 3)))
    gram = np.exp(-((kernel.points[:, None] - kernel.points) ** 2).sum(axis=2)) - np.eye(90)

    def without(unit):
        x, y = (ids != unit) & (np.arange(90) < 40), (ids != unit) & (np.arange(90) >= 40)
        within = sum(gram[side][:, side].sum() / side.sum() / (side.sum() - 1) for side in (x, y))
        return within - 2 * gram[x][:, y].mean()

    left = np.array([without(unit) for unit in np.unique(ids)])
    margin = t.ppf(0.975, len(left) - 1) * np.sqrt((len(left) - 1) * left.var())
    assert kernel.interval(ids[:40], ids[40:]) == pytest.approx((without(-1) - margin, without(-1) + margin))
    assert kernel.test(ids[:40], ids[40:], n_resamples=1).statistic == pytest.approx(without(-1))


def test_mmd_has_an_interval_beyond_2048_pairs():
    rng, ids = np.random.default_rng(0), np.arange(2100)
    x = rng.normal(size=(2100, 2))
    low, high = mmd.Kernel(x, x + rng.normal(0.5, 0.1, x.shape)).interval(ids, ids)
    assert 0 < low < high < 1.2 * low


def test_a_kernel_of_rows_equals_that_of_their_copies():
    values = np.random.default_rng(0).normal(size=(60, 8)).astype(np.float32)
    x, y = np.arange(0, 60, 3), np.arange(1, 60, 3)
    in_place = mmd.Kernel.of_rows(values, x, y, n_components=4, kernel_width="median_squared")
    assert np.array_equal(in_place.points, mmd.Kernel(values[x], values[y], n_components=4).points)


@pytest.mark.parametrize("pairs", [2, 4, 12])
@pytest.mark.parametrize("test", [ks_test, chi2_test])
def test_a_sample_against_itself_is_as_if_it_were_permuted(test, pairs):
    ids, scores = np.repeat(np.arange(pairs), 3), np.random.default_rng(0).integers(4, size=3 * pairs)
    quick = test(scores, scores, groups_x=ids, groups_y=ids, n_resamples=99)
    drawn = test(scores, scores[::-1], groups_x=ids, groups_y=ids[::-1], n_resamples=99)
    for name, value in vars(drawn).items():
        assert getattr(quick, name) == pytest.approx(value), name
    assert test(scores, scores, groups_x=ids, groups_y=ids + 1, n_resamples=99).null_distribution.any()


@pytest.mark.parametrize(("m", "n"), [(127, 127), (128, 128), (181, 182), (33000, 33000)])
def test_the_widest_gap_fits_its_integers(m, n):
    for sign in (1, -1):
        assert ks_test(np.zeros(m), np.full(n, sign), n_resamples=1).statistic == 1


@pytest.mark.parametrize("n_blocks", [12, 300])
def test_the_mean_auc_in_one_pass_is_the_mean_over_pairs_of_classes(n_blocks):
    rng = np.random.default_rng(0)
    truth, blocks = rng.choice([0, 1, 3, 4], 400, p=[0.5, 0.3, 0.195, 0.005]), rng.integers(n_blocks, size=400)
    odds = (rng.normal(size=(400, 5)) + np.eye(5)[truth]).round(1)
    weights = rng.multinomial(n_blocks, np.full(n_blocks, 1 / n_blocks), 40).astype(float)
    by_pairs = [classification.aucs(odds[:, k], truth, k, blocks, weights, balanced=True) for k in np.unique(truth)]
    found = classification.mean_balanced_auc(odds, truth, blocks, weights)
    assert 0 < np.isnan(found).sum() < 40
    np.testing.assert_allclose(found, np.mean(by_pairs, axis=0))

import numpy as np
import pandas as pd
import pytest
from lab import DATA, needs_data
from scipy import stats

from scanshift.base.tables import as_table, select, with_matrix
from scanshift.pipeline.conclusions import with_verdicts
from scanshift.shift.aggregates import aggregates, published_cells
from scanshift.shift.bbsd import compare_outputs
from scanshift.shift.comparison import equal_mix
from scanshift.shift.discriminator import pad_scores, scanner_scores
from scanshift.shift.estimates import thresholded_confidence
from scanshift.shift.layers import representation_shift
from scanshift.shift.matched import agreement, drop_curve, retrieval
from scanshift.shift.ranking import balanced_cells, robustness_index


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def outputs(rng, margin, n=4000, split="test"):
    """A binary model whose log-odds are calibrated, and whose accuracy is Phi(margin)."""
    truth = np.arange(n) % 2
    odds = 2 * margin * (margin * (2 * truth - 1) + rng.normal(size=n))
    about = pd.DataFrame({"unit": np.arange(n) // 2 % 10, "split": split, "label": np.array(["a", "b"])[truth]})
    return with_matrix(about, "logit", np.column_stack([0 * odds, odds]))


def test_the_thesis_aggregates_come_out_of_its_tables():
    tables = aggregates(published_cells())
    cv = select(tables["source_centric"], metric="ks").set_index(["model", "scanner"])["cv"]
    wanted = [("dinov2", "cs2"), ("resnet18", "gt450"), ("two_layer", "gt450")]
    assert list(cv[wanted]) == pytest.approx([0.51, 0.14, 0.21], abs=0.006)
    r = select(tables["correlations"], metric="ks", source="nz210").set_index(["model_a", "model_b"])["pearson"]
    assert list(r[[("dinov2", "resnet18"), ("dino", "two_layer")]]) == pytest.approx([-0.21, 0.90], abs=0.006)
    means = select(tables["source_centric"], metric="f1", model="resnet18")["mean"]
    assert [means.min(), means.max()] == pytest.approx([0.53, 0.81], abs=0.006)


@needs_data
def test_the_published_matrices_are_the_thesis_tables():
    both = pd.read_csv(DATA / "multiscanner_scc/hinke2025_tables.csv").merge(published_cells(), how="outer")
    assert len(both) == len(published_cells()) == 200


def test_holm_runs_over_one_sources_targets_without_the_diagonal():
    rows = [("a", "a", 1), ("a", "b", 0.02), ("a", "c", 0.03), ("b", "a", 0.04)]
    tests = as_table(
        "bbsd", [{"model": "m", "source": s, "target": t, "p_specimen": p, "p_floor": 0.01} for s, t, p in rows]
    )
    result = with_verdicts(tests, ("model", "source"), 0.05)
    assert list(result["p_adjusted"]) == pytest.approx([1, 0.04, 0.04, 0.04])
    assert list(result["verdict"]) == ["no evidence", "shift", "shift", "shift"]


def test_bbsd_and_performance_have_known_values(rng):
    home, away = outputs(rng, 2, 2000), outputs(rng, 0.5, 2000)
    found = compare_outputs(home, away, ["a", "b"], draws=5, n_resamples=1024, seed=0)
    oracle, (test,), (scores,) = stats.ks_2samp(home["logit_1"], away["logit_1"]), found["bbsd"], found["performance"]
    assert [test["distance"], test["p_patch"]] == pytest.approx([oracle.statistic, 2 * oracle.pvalue])
    assert test["p_specimen"] == test["p_floor"] == 2 / 1024
    assert scores["auc"] == pytest.approx(stats.norm.cdf(0.5 * 2**0.5), abs=0.02)
    assert scores["accuracy_drop_low"] < stats.norm.cdf(2) - stats.norm.cdf(0.5) < scores["accuracy_drop_high"]
    assert scores["invertible"]


def test_a_model_that_always_says_one_class_is_singular(rng):
    stuck = outputs(rng, 1, 200).assign(logit_0=99.0)
    found = compare_outputs(stuck, stuck, ["a", "b"], draws=1, n_resamples=19, seed=0)
    assert not found["performance"][0]["invertible"] and found["bbsd"][0]["p_patch"] == 1


def test_thresholded_confidence_is_right_at_home_and_falls_with_confidence(rng):
    validation, home = outputs(rng, 1.5), outputs(rng, 1.5)
    at_home, away = (
        thresholded_confidence(validation, home, frame, ["a", "b"])["estimates"][0] for frame in (home, outputs(rng, 1))
    )
    assert at_home["estimate"] == pytest.approx(stats.norm.cdf(1.5), abs=0.015)
    assert away["estimated_drop"] > 0.05


def test_disagreement_bounds_the_change_in_accuracy(rng):
    index = pd.DataFrame({"unit": np.arange(500) % 10, "specimen": "s", "path": "p", "x": 0, "y": 0, "extent": 1})
    home = rng.normal(size=(500, 3))
    away = home + 0.5 * rng.normal(size=home.shape)
    (row,) = agreement(index, home, away, rng)["agreement"]
    worst_change = np.mean(away.argmax(axis=1) != home.argmax(axis=1))  # when every prediction at home is right
    assert 1 - row["agreement"] == pytest.approx(worst_change)
    assert row["accuracy_bound"] == pytest.approx(stats.beta.ppf(0.975, 10 * worst_change + 1, 10 - 10 * worst_change))


def test_the_drop_from_agreement_is_right_for_an_overconfident_model(rng):
    frame = outputs(rng, 1, 20000)
    home = 7 * frame[["logit_0", "logit_1"]].to_numpy()
    away = home + rng.normal([0, 5], 10, home.shape)
    before, after = (np.mean(logits.argmax(axis=1) == (frame["label"] == "b")) for logits in (home, away))
    curve = pd.DataFrame(drop_curve(home, away))
    assert np.interp(before, curve["confidence"], curve["drop"]) == pytest.approx(before - after, abs=0.01)
    assert before - after > 0.05


def test_retrieval_counts_a_scanners_own_patches_as_rivals(rng):
    index, tissue = (
        pd.DataFrame({"specimen": np.arange(60) // 20, "unit": np.arange(60) // 20}),
        rng.normal(size=(60, 50)),
    )
    same, apart = (retrieval(index, tissue + gap, tissue - gap, rng)["retrieval"][0] for gap in (0, 5))
    assert [same["top1"], same["cosine"], same["candidates"], apart["top10"]] == pytest.approx([1, 1, 39, 0])


@pytest.mark.parametrize(("by_class", "by_scanner", "expected"), [(9, 0, 1), (0, 9, 0), (0, 0, 0.5)])
def test_robustness_index(rng, by_class, by_scanner, expected):
    label, scanner, unit = np.arange(800) % 2, np.arange(800) // 2 % 2, np.arange(800) // 4
    features = rng.normal(size=(200, 8))[unit] + 0.01 * rng.normal(size=(800, 8))  # a specimen's patches are nearest
    features[:, :2] += np.column_stack([by_class * (2 * label - 1), by_scanner * (2 * scanner - 1)])
    patches = with_matrix(pd.DataFrame({"label": label, "scanner": scanner, "unit": unit}), "feature", features)
    assert robustness_index(patches, 11, rng)[0] == pytest.approx(expected, abs=0.05)


def test_cells_and_class_mixes_are_evened_out(rng):
    a = pd.DataFrame({"label": list("xxxxyyz"), "unit": "a", "scanner": "a"})
    b = pd.DataFrame({"label": list("xxxyyyy"), "unit": "b", "scanner": "b"})
    assert set(balanced_cells({"a": a, "b": b}, 9, 0).groupby(["scanner", "label"]).size()) == {2}
    assert ["".join(side["label"]) for side in equal_mix(a, b, rng)] == ["xxxyy"] * 2


def test_pad_from_known_errors(rng):
    truth, predicted = np.repeat([0, 1, 2], 4), np.array([0, 0, 0, 0, 1, 1, 0, 0, 2, 2, 2, 1])
    scores = pad_scores(truth, predicted, np.arange(12) % 4, 3, rng)
    assert [scores["pad"], scores["fnr_sd"]] == pytest.approx([1 - 0.25 / (2 / 3), 0.25])
    assert scanner_scores(truth, predicted, "abc")[0] == pytest.approx(
        {"scanner": "a", "fnr": 0, "fdr": 1 / 3, "f1": 0.8}
    )


def test_representation_shift_is_the_mean_offset_of_channels(rng):
    values = rng.normal(size=(50, 2))
    shifted = values + np.array([1, -3])
    (row,) = representation_shift({"n": {"l": values}}, {"n": {"l": shifted}}, "model")["layers"]
    assert row["distance"] == pytest.approx(2)

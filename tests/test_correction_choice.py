"""Choosing among corrections: no patient helps to fit or to choose the correction that they are scored behind."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import ks_2samp

from scanshift.correction.candidates import Candidate, Sample, candidates_for
from scanshift.correction.features import MeanShift, Ridge
from scanshift.correction.scores import squared_errors
from scanshift.correction.selection import (
    choose_on_other_cases,
    choose_on_rescans,
    distribution_distance,
    simplest_of_the_alike,
    simplest_of_the_best,
)
from scanshift.correction.trial import try_corrections
from scanshift.report.correction import sentence
from scanshift.stats.calls import Rules
from scanshift.transforms.base import Level
from scanshift.validation.cases import Cases


def chosen_for_scores(reference, new, units=None):
    units = np.arange(len(new)) if units is None else units
    candidates = candidates_for({Level.SCORES: Sample(new, reference, units)})
    return choose_on_rescans(candidates, new, units, squared_errors(reference, new))


def test_the_simplest_within_one_paired_standard_error_wins():
    best = np.zeros(20)
    one_more, two_more = np.arange(20) < 1, np.arange(20) < 2  # their means are 1.0 and 1.45 standard errors
    assert simplest_of_the_best(np.array([two_more, one_more, best])) == 1
    shared = np.arange(20) >= 10  # what both get wrong does not widen a paired error
    assert simplest_of_the_best(np.array([shared | two_more, shared], dtype=float)) == 1


def test_a_copy_gets_none_and_a_shift_the_line():
    logits = np.random.default_rng(0).normal(0, 2, 60)
    assert chosen_for_scores(expit(logits), expit(logits)).winner.name == "none"
    shifted = chosen_for_scores(expit(logits), expit(logits + 2))
    assert shifted.winner.name == "line"
    assert shifted.nested == pytest.approx(expit(logits))


def test_a_bend_that_no_line_follows_gets_the_quantile_map():
    reference = np.random.default_rng(0).normal(size=300)
    assert chosen_for_scores(reference + 1, np.exp(2 * reference)).winner.name == "quantile"


def test_a_patients_own_reference_scores_never_reach_their_corrected_ones():
    rng = np.random.default_rng(0)
    units = np.arange(24) // 2
    logits = rng.normal(size=24)
    reference, new = expit(logits), expit(logits + 0.7 + rng.normal(0, 0.6, 24))
    before = chosen_for_scores(reference, new, units)
    for patient in range(12):
        own = units == patient
        after = chosen_for_scores(np.where(own, 1 - reference, reference), new, units)
        assert after.nested[own].tolist() == before.nested[own].tolist()
        assert after.held_out["line"][~own].tolist() != before.held_out["line"][~own].tolist()


@pytest.mark.parametrize(("never_on", "passes"), [(frozenset(), 3), (frozenset(range(9)), 1)])
def test_the_model_runs_once_a_fold_or_once_if_other_patients_fit(never_on, passes):
    reference = np.random.default_rng(0).normal(size=(15, 2))
    new, scored = reference + 5, Counter()

    def rescore(attempts):
        for fit, rows in attempts:
            scored[fit.name] += len(rows)
        return [fit.transform(new[rows])[:, 0] for fit, rows in attempts]

    candidates = candidates_for({Level.FEATURES: Sample(new, reference, np.arange(15))}, never_on=never_on)
    calls = reference[:9, 0] > 0
    choice = choose_on_rescans(
        candidates, new[:9, 0], np.arange(9), lambda s: (s > 0) != calls, rescore=rescore, folds=3
    )
    assert choice.winner.name == "mean_shift"
    assert scored == {"mean_shift": 9 * passes, "ridge": 9 * passes}


def test_two_patients_are_too_few_and_failed_scans_stay_failed():
    assert chosen_for_scores(np.array([0.1, 0.2]), np.array([0.8, 0.9])).too_few
    reference = np.linspace(0.05, 0.95, 30)
    new = np.where(np.arange(30) == 4, np.nan, reference**0.2)
    assert np.isnan(chosen_for_scores(reference, new).nested).tolist() == np.isnan(new).tolist()


def chosen_without_rescans(reference, new):
    units, others = np.arange(len(new)), len(new) + np.arange(len(reference))
    candidates = candidates_for({Level.SCORES: Sample(new, reference, units, others)})
    return choose_on_other_cases(candidates, new, units, reference, others).winner.name


def test_without_rescans_a_shift_is_mapped_and_like_cases_are_left_alone():
    rng = np.random.default_rng(0)
    assert chosen_without_rescans(rng.normal(size=500), rng.normal(1, 1.5, 500)) == "line"
    alike = [chosen_without_rescans(rng.normal(size=200), rng.normal(size=200)) for _ in range(40)]
    assert alike.count("none") >= 36


def test_the_distance_equals_scipys():
    a, b = np.random.default_rng(0).integers(9, size=(2, 50)).astype(float)
    assert distribution_distance(a, b[:31]) == pytest.approx(ks_2samp(a, b[:31]).statistic)


def test_the_simpler_wins_only_where_the_errors_are_alike():
    assert simplest_of_the_alike(np.array([2.0, 1.04, 1.0])) == 1
    assert simplest_of_the_alike(np.array([2.0, 1.06, 1.0])) == 2


def tried_with(reference, new, **behind):
    ids, ready = np.arange(len(new)), [Candidate(MeanShift()), Candidate(Ridge())]

    def rescore(attempts):
        return [behind[fit.name][rows] for fit, rows in attempts]

    return try_corrections(Cases(reference, new, ids, ids), Rules(0), ready, rescore=rescore, methods=list(behind))


def test_scores_tell_apart_two_candidates_whose_calls_are_the_same():
    reference = np.linspace(-4.5, 4.5, 10)
    trial = tried_with(reference, reference + 2, mean_shift=reference + 0.4, ridge=reference + 0.1)
    assert trial.loss("mean_shift") == trial.loss("ridge") == 0
    assert trial.winner.name == "ridge"
    rows = pd.DataFrame(trial.findings(model="m", source="a", target="b", stored={})["corrections"]).set_index("method")
    assert rows["error"].to_dict() == pytest.approx({"none": 2, "mean_shift": 0.4, "ridge": 0.1, "choice": 0.1})


def test_nearer_scores_that_keep_no_more_calls_are_not_stored():
    reference = np.tile([-3.0, -0.1, 0.1, 3.0], 50)
    trial = tried_with(reference, np.where(reference == 0.1, -1, 3 * reference), ridge=reference + 0.2)
    assert trial.error(trial.choice.nested) < trial.error(trial.cases.new) / 10
    assert (trial.winner.name, trial.fit().method, trial.outcome) == ("none", "none", "nothing helps")


def test_nearer_scores_are_stored_where_the_calls_are_too_few_to_tell():
    reference = np.array([-3.0, -2, -1, -0.1, 0.1, 1, 2, 3])
    trial = tried_with(reference, np.where(reference == 0.1, -1, 3 * reference), ridge=reference + 0.2)
    assert (trial.winner.name, trial.loss("ridge"), trial.before.changed) == ("ridge", 1 / 8, 1 / 8)
    (row,) = trial.findings(model="m", source="a", target="b", stored={})["correction_choices"]
    assert "8 patients are too few to show that it keeps more calls" in sentence(row)


def test_choices_within_folds_run_the_network_on_a_few_patches_of_each_patient():
    reference = np.random.default_rng(0).normal(size=(600, 2))
    new, units, scored = reference + 5, np.arange(600) // 100, Counter()

    def rescore(attempts):
        for fit, rows in attempts:
            scored[fit.name] += len(rows)
        return [fit.transform(new[rows])[:, 0] for fit, rows in attempts]

    candidates = candidates_for({Level.FEATURES: Sample(new, reference, units)})
    errors = squared_errors(reference[:, 0], new[:, 0])
    choice = choose_on_rescans(candidates, new[:, 0], units, errors, rescore=rescore, folds=3)
    assert choice.nested == pytest.approx(reference[:, 0], abs=1e-5)
    assert scored["mean_shift"] == 600 + 2 * 6 * 12

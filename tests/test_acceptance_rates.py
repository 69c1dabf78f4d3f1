"""The acceptance test's error rates: exact where every outcome can be listed, and otherwise seeded simulations."""

from math import sqrt

import numpy as np
import pytest
from scipy.stats import binom, binomtest, multinomial, norm
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from scanshift.base.errors import InputError
from scanshift.stats import acceptance, acceptance_test, plan_labelled, plan_rescans
from scanshift.stats.calls import Rules
from scanshift.stats.limits import Difference, PairedDifference, Share
from scanshift.stats.planning import loss_power

TRIALS = 400


@pytest.fixture(autouse=True)
def without_advice(monkeypatch):
    """`more_needed` has no part in a verdict, and takes most of the time."""
    monkeypatch.setattr(acceptance, "_more_needed", lambda *arguments: None)


def rate(verdict, trial, trials=TRIALS):
    rng = np.random.default_rng(0)
    return np.mean([trial(rng).verdict == verdict for _ in range(trials)])


def at_most_five_percent(share, trials=TRIALS):
    return share <= 0.05 + 3 * sqrt(0.05 * 0.95 / trials)


def flipped(calls, flips):
    return np.where(flips, 1 - calls, calls).astype(float)


def with_changes(n, changes, **options):
    """Half positive, with the changes dealt to both calls in turn."""
    calls = np.arange(n) % 2
    return acceptance_test(calls, flipped(calls, np.arange(n) < changes), cutoff=0.5, **options)


@pytest.mark.parametrize(("changes", "n"), [(0, 6), (0, 59), (1, 93), (7, 40), (30, 300), (10, 10)])
def test_limits_equal_scipys_and_statsmodels(changes, n):
    result = with_changes(n, changes)
    assert result.changed_high == pytest.approx(binomtest(changes, n, alternative="less").proportion_ci().high)
    lower = binomtest(changes, n, alternative="greater").proportion_ci(1 - 0.05 / 5).low  # 3 criteria, 2 checks
    assert result.changed_low == pytest.approx(lower)
    share = Share(changes, n)
    assert (share.lower(0.05), share.upper(0.05)) == pytest.approx(proportion_confint(changes, n, 0.1, "beta"))
    assert PairedDifference(changes, 0, n).upper(0.05) == pytest.approx(share.upper(0.05), abs=1e-6)


@pytest.mark.parametrize(("first", "second", "n"), [(90, 90, 600), (400, 300, 3000), (5, 9, 40)])
def test_a_difference_is_a_little_wider_than_statsmodels_score_limits(first, second, n):
    low, high = confint_proportions_2indep(first, n, second, n, method="score", compare="diff", alpha=0.1)
    difference = Difference(Share(first, n), Share(second, n))
    assert 0 < difference.upper(0.05) - high < 1.2 / n
    assert 0 < low - difference.lower(0.05) < 1.2 / n


@pytest.mark.parametrize(("up", "down", "n"), [(6, 0, 30), (9, 2, 40), (30, 18, 500)])
def test_a_paired_difference_excludes_zero_just_where_the_exact_sign_test_rejects(up, down, n):
    p = binomtest(up, up + down, alternative="greater").pvalue
    assert PairedDifference(up, down, n).lower(p) == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("n", [59, 93, 124, 300])
def test_rescans_at_the_margin_pass_and_fail_at_most_five_percent_exactly(n):
    counts = np.arange(45)
    verdicts = np.array([with_changes(n, changes).verdict for changes in counts])
    chances = binom.pmf(counts, n, 0.05)
    assert 0.03 < chances[verdicts == "pass"].sum() <= 0.05
    assert 0 < chances[verdicts == "fail"].sum() <= 0.05


def test_two_looks_keep_five_percent_only_if_they_were_planned():
    def false_passes(looks):
        first, second = (
            np.array([with_changes(n, changes, looks=looks).verdict == "pass" for changes in range(40)])
            for n in (93, 153)
        )
        early, late = np.meshgrid(np.arange(20), np.arange(20))
        chances = binom.pmf(early, 93, 0.05) * binom.pmf(late, 60, 0.05)
        return chances[first[early] | second[early + late]].sum()

    assert false_passes(looks=2) <= 0.05
    assert 0.065 < false_passes(looks=1) < 0.08


@pytest.mark.parametrize("n", [40, 90])
def test_the_limit_of_a_paired_difference_covers_exactly(n):
    """Excess over repeats, net changes and paired losses all use it."""
    outcomes = [(up, down) for up in range(n // 2 + 1) for down in range(n // 2 + 1)]
    counts = np.array([(up, down, n - up - down) for up, down in outcomes])
    for margin in (0.05, 0.15):
        passed = [PairedDifference(up, down, n).within(margin, 0.05) for up, down in outcomes]
        for noise in np.linspace(0.0001, 0.2, 21):
            chances = multinomial.pmf(counts[passed], n, [noise + margin, noise, 1 - 2 * noise - margin])
            assert chances.sum() <= 0.05


@pytest.mark.parametrize(("n_reference", "n_new"), [(60, 60), (150, 25), (25, 150)])
def test_the_limit_of_an_unpaired_loss_covers_exactly(n_reference, n_new):
    before, after = np.arange(n_reference + 1), np.arange(n_new + 1)
    passed = [[Difference(Share(a, n_new), Share(b, n_reference)).within(0.05, 0.05) for a in after] for b in before]
    for wrong in np.linspace(0, 0.94, 48):
        assert binom.pmf(before, n_reference, wrong) @ passed @ binom.pmf(after, n_new, wrong + 0.05) <= 0.05


def test_slides_that_change_together_count_as_one_patient():
    def trial(rng, grouped=True):
        patients = np.repeat(np.arange(95), rng.integers(1, 9, 95))
        calls = rng.integers(0, 2, len(patients))
        new = flipped(calls, (rng.random(95) < 0.05)[patients])
        return acceptance_test(calls, new, cutoff=0.5, groups=patients if grouped else None)

    assert at_most_five_percent(rate("pass", trial))
    assert at_most_five_percent(rate("fail", trial))
    assert rate("pass", lambda rng: trial(rng, grouped=False)) > 0.15


@pytest.mark.parametrize("part", [0.25, 0.5, 0.95])
def test_patients_with_some_of_their_slides_changed(part):
    def trial(rng):
        patients, calls = np.repeat(np.arange(93), 20), np.tile([0, 1], 930)
        flips = (rng.random(93) < 0.05 / part)[patients] & np.tile(np.arange(20) < 20 * part, 93)
        return acceptance_test(calls, flipped(calls, flips), cutoff=0.5, groups=patients)

    assert at_most_five_percent(rate("pass", trial))
    assert at_most_five_percent(rate("fail", trial))


def test_rare_positives_cannot_hide():
    def trial(rng, lost):
        calls = (rng.random(1000) < 0.03).astype(int)
        return acceptance_test(calls, flipped(calls, (calls == 1) & (rng.random(1000) < lost)), cutoff=0.5)

    assert at_most_five_percent(rate("pass", lambda rng: trial(rng, 0.15)))
    assert at_most_five_percent(rate("fail", lambda rng: trial(rng, 0.15)))
    assert rate("fail", lambda rng: trial(rng, 0.6), 50) > 0.9  # under 2% of all calls


def test_no_more_false_fails_with_every_grade_at_its_margin():
    def trial(rng):
        grades = rng.integers(0, 5, 400)
        new = np.where(rng.random(400) < 0.15, (grades + 1) % 5, grades)
        return acceptance_test(grades, new, cutoff=[0.5, 1.5, 2.5, 3.5], max_changed=0.15, max_major=0.15)

    assert at_most_five_percent(rate("fail", trial))


def test_patches_of_a_call_that_is_lost_in_whole_patients():
    def trial(rng):
        patients = np.repeat(np.arange(150), 20)
        calls = (rng.random(3000) < rng.beta(0.3, 0.9, 150)[patients]).astype(int)
        flips = (calls == 1) & (rng.random(150) < 0.15)[patients]
        return acceptance_test(calls, flipped(calls, flips), cutoff=0.5, groups=patients, patches=True, max_changed=0.5)

    assert at_most_five_percent(rate("pass", trial))
    assert at_most_five_percent(rate("fail", trial))


def test_failed_scans_may_have_been_changed_or_unchanged():
    def trial(rng, failing):
        calls, flips = rng.integers(0, 2, 200), rng.random(200) < 0.05
        new = np.where(failing(flips) & (rng.random(200) < 0.5), np.nan, flipped(calls, flips))
        return acceptance_test(calls, new, cutoff=0.5)

    assert at_most_five_percent(rate("pass", lambda rng: trial(rng, lambda flips: flips)))
    assert at_most_five_percent(rate("fail", lambda rng: trial(rng, lambda flips: ~flips)))


def verdict_shares(trial, trials):
    rng = np.random.default_rng(0)
    verdicts = np.array([trial(rng).verdict for _ in range(trials)])
    return np.mean(verdicts == "pass"), np.mean(verdicts == "fail")


def test_an_excess_over_repeats_at_the_margin():
    def trial(rng):
        patients = np.repeat(np.arange(600), 2)
        calls = rng.integers(0, 2, 600)[patients]
        new, repeat = (flipped(calls, (rng.random(600) < share)[patients]) for share in (0.08, 0.03))
        return acceptance_test(calls, new, repeat=repeat, groups=patients, cutoff=0.5, beyond_repeats=True)

    assert all(at_most_five_percent(share, 150) for share in verdict_shares(trial, 150))


def test_noise_does_not_hide_a_bias_at_the_margin():
    def trial(rng):
        truth = rng.normal(size=1500)
        first, repeat, new = truth + rng.normal(0, 0.4, (3, 1500))
        bias = norm.ppf(0.55) * sqrt(1 + 0.4**2)
        return acceptance_test(first, new + bias, repeat=repeat, cutoff=0, beyond_repeats=True)

    assert all(at_most_five_percent(share, 150) for share in verdict_shares(trial, 150))


def labelled(rng, positives, negatives, sensitivity, specificity, slides=1):
    labels = np.repeat([1, 0], [positives, negatives])
    calls = flipped(labels, rng.random(len(labels)) > np.where(labels, sensitivity, specificity))
    return (np.repeat(values, slides) for values in (calls, labels, np.arange(len(labels))))


def on_other_cases(before, after):
    (reference, labels, groups), (new, new_labels, new_groups) = before, after
    options = {"labels": labels, "new_labels": new_labels, "groups": groups, "new_groups": new_groups}
    return acceptance_test(reference, new, cutoff=0.5, paired=False, **options)


def test_other_cases_with_a_loss_at_the_margin():
    def trial(rng):
        return on_other_cases(
            labelled(rng, 150, 1500, 0.85, 0.9, slides=3), labelled(rng, 100, 1500, 0.8, 0.9, slides=3)
        )

    assert all(at_most_five_percent(share, 150) for share in verdict_shares(trial, 150))


def test_rescans_with_a_loss_at_the_margin():
    def trial(rng):
        calls, labels, _ = labelled(rng, 200, 300, 0.8, 0.9)
        new = flipped(calls, (labels == 1) & (rng.random(500) < np.where(calls, 0.075, 0.05)))
        margins = {"max_changed": 0.5, "max_changed_per_call": 0.5, "max_loss": 0.05}
        return acceptance_test(calls, new, cutoff=0.5, labels=labels, **margins)

    assert all(at_most_five_percent(share, 150) for share in verdict_shares(trial, 150))


@pytest.mark.parametrize(
    ("changed", "positive", "in_positives", "looks"),
    [(0.01, 0.3, 0.01, 1), (0.01, 0.3, 0.01, 2), (0.007, 0.05, 0.02, 1), (0.015, 0.1, 0.07, 1)],
)
def test_the_planned_rescans_reach_their_power(changed, positive, in_positives, looks):
    plan = plan_rescans(changed, positive, expected_changed_positive=in_positives, looks=looks)
    in_negatives = (changed - positive * in_positives) / (1 - positive)

    def trial(rng):
        calls = (rng.random(plan.n) < positive).astype(int)
        flips = rng.random(plan.n) < np.where(calls, in_positives, in_negatives)
        return acceptance_test(calls, flipped(calls, flips), cutoff=0.5, looks=looks)

    assert 0.8 <= plan.power < 0.87
    assert rate("pass", trial) == pytest.approx(plan.power, abs=3 * sqrt(0.8 * 0.2 / TRIALS))


def test_no_plan_is_made_for_a_scanner_that_a_check_would_fail():
    with pytest.raises(InputError, match=r"27\.9% of one of the new scanner's calls"):
        plan_rescans(0.02, 0.05, expected_changed_positive=0.02)


def test_the_planned_labelled_cases_reach_their_power():
    plan = plan_labelled(0.9, 0.95, 0.4, max_loss=0.05)

    def trial(rng):
        return on_other_cases(*(labelled(rng, plan.positives, plan.negatives, 0.9, 0.95) for _ in range(2)))

    assert plan.power >= 0.8
    assert rate("pass", trial, 150) == pytest.approx(plan.power, abs=3 * sqrt(0.8 * 0.2 / 150))


def test_a_sensitivity_of_085_takes_somewhat_more_positives_than_the_normal_approximations_630():
    assert loss_power(630, 0.85, 0, Rules()) < 0.8 < loss_power(675, 0.85, 0, Rules())

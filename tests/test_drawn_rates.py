"""Drawn rescans and topped-up series hold false passes and false fails to 5%, on synthetic scores."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom

from scanshift.base.acceptance_terms import Decision, Design, Kind, Step
from scanshift.base.errors import InputError
from scanshift.stats import acceptance_test, sequential_acceptance
from scanshift.stats.acceptance import cohort_of
from scanshift.stats.betting import BetSeries
from scanshift.stats.calls import Rules
from scanshift.stats.drawing import Game, next_round, play_round
from scanshift.stats.planning import is_met
from scanshift.stats.simulation import consecutive_trials, drawn_trials, rescanned_as
from scanshift.stats.stakes import Archive

N = 4000  # slides of each population
WIDE = {"max_changed": 0.2, "max_changed_per_call": 0.5}  # a wide margin is as hard to hold, and is settled sooner
GRADES = {"cutoff": [-1, 0, 1], "grades": ("a", "b", "c", "d"), "max_any_grade": 0.5, "max_changed_per_call": 0.8}
OLD = np.random.default_rng(0).normal(size=N)
NEAR, FAR, ANYWHERE = np.argsort(abs(OLD)), np.argsort(-abs(OLD)), np.arange(N)


def population(old, new, *, slides=1, labels=None, not_found=None, **rules):
    units, rules = np.arange(len(old)) // slides, Rules(**rules)
    archive = Archive.of(cohort_of(old, units, labels, rules), rules, units, units[-1] + 1)
    return rescanned_as(archive, new, not_found)


def mirrored(order, share, old=OLD):
    """The first slides of `order` change their call, and all others move a little."""
    return np.where(np.isin(ANYWHERE, order[: round(share * N)]), -old, old * 1.01)


def with_failures():
    return population(OLD, np.where(np.isin(ANYWHERE, FAR[:400]), np.nan, mirrored(NEAR, 0.1)), cutoff=0, **WIDE)


def with_lost_slides():
    """Half are not found, and a fifth of the others change."""
    lost = ANYWHERE % 2 == 0
    return population(OLD, mirrored(NEAR[~lost[NEAR]], 0.1), not_found=lost, cutoff=0, **WIDE)


def with_major_changes():
    far = np.isin(ANYWHERE, FAR[:800])
    return population(OLD, np.where(far, -OLD, OLD + 0.02), max_major=0.2, **GRADES)


def of_patients():
    """A fifth of the patients gain or lose their only positive slide."""
    old = np.where(ANYWHERE % 2, -abs(OLD), OLD)
    return population(old, mirrored(ANYWHERE[::2], 0.1, old), slides=2, cutoff=0, by_patient=True, **WIDE)


def of_classes():
    old = np.random.default_rng(1).dirichlet(np.ones(3), N)
    return population(old, np.where(ANYWHERE[:, None] < 800, np.roll(old, 1, axis=1), old), **WIDE)


def with_a_loss():
    """Of the cancers, 30% are newly missed and 10% newly found."""
    cancer, missed, found = ANYWHERE < 2000, ANYWHERE < 600, (ANYWHERE >= 1800) & (ANYWHERE < 2000)
    old = np.where(cancer & ~found, abs(OLD), -abs(OLD))
    margins = {"max_changed": 0.6, "max_changed_per_call": 0.8, "max_loss": 0.2}
    return population(old, np.where(missed | found, -old, old), labels=cancer, cutoff=0, **margins)


def with_a_bias():
    old = 5 + OLD.clip(-2, 2)
    new = old + np.where(ANYWHERE % 2, 3, 1)
    return population(old, new, tolerance=4, max_bias=(2,), value_range=(0, 10), require=("bias",), max_changed=0.2)


AT_THE_MARGIN = {
    "near": lambda: population(OLD, mirrored(NEAR, 0.2), cutoff=0, **WIDE),
    "far": lambda: population(OLD, mirrored(FAR, 0.2), cutoff=0, **WIDE),
    "default margins": lambda: population(OLD, mirrored(NEAR, 0.05), cutoff=0),
    "clustered": lambda: population(OLD, mirrored(ANYWHERE, 0.2), slides=4, cutoff=0, **WIDE),
    "failed scans": with_failures,
    "not found": with_lost_slides,
    "grades": with_major_changes,
    "patients": of_patients,
    "classes": of_classes,
    "loss": with_a_loss,
    "bias": with_a_bias,
    "tolerance": lambda: population(OLD, OLD + (ANYWHERE < 800) * (-1) ** ANYWHERE, tolerance=0.5, max_changed=0.2),
    "thresholds": lambda: population(OLD, mirrored(NEAR, 0.2), cutoff=0, tolerance=3, **WIDE),
}


@pytest.mark.parametrize("name", AT_THE_MARGIN)
def test_a_drawn_scanner_at_its_margin_seldom_passes_and_seldom_fails(name):
    test, trials = AT_THE_MARGIN[name](), 150
    changes = test.changes()
    excess = (changes.worst.sum(axis=0) / np.maximum(changes.covered.sum(axis=0), 1) - test.bets.margin).max()
    assert excess == pytest.approx(0, abs=1e-9)
    found = drawn_trials(test, 300, 75, trials, np.random.default_rng(0))
    most = binom.ppf(0.995, trials, 0.05) / trials
    assert found.share(Decision.PASS) <= most and found.share(Decision.FAIL) <= most


@pytest.mark.parametrize("order", [NEAR, FAR])
def test_a_scanner_at_its_margin_seldom_passes_where_the_chances_are_very_unequal(order):
    """A short archive has every slide rescanned. This one is long, and is given up after five rounds."""
    test, rng, passes, least = population(OLD, mirrored(order, 0.2), cutoff=0, **WIDE), np.random.default_rng(0), 0, 1
    changes, slides = test.changes(), np.ones(N, int)
    for rows in rng.integers(N, size=(200, N)):
        game, coins, own = Game(test.bets, test.game.outlook.take(rows)), rng.random(N), changes.take(rows)
        while len(game.rounds) < 5 and (drawn := next_round([game], coins, slides, 20, N)):
            play_round([game], drawn, [own])
            least = min(least, drawn.chances.min())
        passes += game.verdict == Decision.PASS
    assert least <= 0.25 and passes <= binom.ppf(0.995, 200, 0.05)


def test_few_changes_near_the_cutoff_pass_sooner_than_consecutive_rescans():
    test, rng = population(OLD, mirrored(NEAR, 0.02), cutoff=0), np.random.default_rng(0)
    drawn = drawn_trials(test, 3000, 30, 40, rng)
    assert drawn.share(Decision.PASS) >= 0.95 and drawn.slides.mean() < 230
    assert consecutive_trials(test, 230, 60, rng).share(Decision.PASS) < 0.85


def test_a_small_archive_passes_about_as_often_as_by_rescanning_all():
    test = population(OLD, mirrored(NEAR, 0.01), cutoff=0)
    assert (
        drawn_trials(test, 150, 30, 200, np.random.default_rng(0)).share(Decision.PASS) > binom.cdf(2, 150, 0.01) - 0.1
    )


def run(old, new, **options):
    return sequential_acceptance(old, lambda rows: new[rows], **({"cutoff": 0, "rng": 0} | options))


def test_changes_far_from_the_cutoff_fail_and_limits_agree_with_the_verdict():
    result = run(OLD, mirrored(FAR, 0.2))
    overall = result.criteria[0]
    assert result.verdict == overall.verdict == Decision.FAIL and 0.05 < overall.low < 0.2 < overall.high
    assert len(set(result.rows)) == result.n_rescanned < 200


def test_estimates_are_weighted_back_to_the_archive():
    new = np.where((OLD < 0) & (OLD > -0.08), OLD + 0.08, OLD + 0.001 * (OLD > 0)) + 0.08 * (OLD > 0)
    results = [run(OLD, new, rng=seed, batch=60) for seed in range(12)]
    truth, seen = np.mean((OLD >= 0) != (new >= 0)), np.concatenate([own.rows for own in results])
    assert np.mean((OLD[seen] >= 0) != (new[seen] >= 0)) > 1.4 * truth
    assert np.mean([own.acceptance.changed for own in results]) == pytest.approx(truth, abs=0.008)
    assert all(own.criteria[0].high <= 0.05 for own in results if own.verdict == Decision.PASS)


def test_failed_scans_never_pass_and_never_fail():
    result = run(OLD[:300], np.where(ANYWHERE % 4, OLD, np.nan))
    assert result.verdict == Decision.UNDECIDED and result.acceptance.next_step == Step.ARCHIVE_USED_UP


def test_slides_that_are_not_found_are_no_evidence():
    assert run(OLD[:300], np.ma.masked_all(N)).verdict == Decision.UNDECIDED
    some = run(OLD, np.ma.masked_where(ANYWHERE % 2, OLD + 1e-9))
    assert some.verdict == Decision.PASS and some.n_rescanned > run(OLD, OLD + 1e-9).n_rescanned


def test_a_patients_slides_are_rescanned_together():
    result = run(OLD, OLD + 1e-9, groups=ANYWHERE // 4)
    assert result.verdict == Decision.PASS and set(np.unique(result.rows // 4, return_counts=True)[1]) == {4}


def test_a_tolerance_alone_rescans_everyone_in_turn():
    result = run(OLD, OLD + 0.01, cutoff=None, tolerance=0.5, batch=10)
    assert result.verdict == Decision.PASS and result.n_rescanned == result.n_walked == 70


def test_the_patients_that_a_used_up_archive_asks_for_are_enough():
    short = run(OLD[:40], OLD + 1e-9)
    assert short.verdict == Decision.UNDECIDED and 20 < short.more_needed < 80


@pytest.mark.parametrize("drawn", [True, False])
def test_a_bias_within_the_tolerance_holds_back_the_pass_until_it_fails(drawn):
    old, rules = 50 + 10 * OLD, {"tolerance": 5, "value_range": (0, 100), "max_bias": (1,)}
    if drawn:
        result = run(old, old - 4, cutoff=None, **rules).acceptance
    else:
        assert acceptance_test(old[:100], old[:100] - 4, sequential=True, **rules).next_step == Step.LOOKS_HARMFUL
        result = acceptance_test(old[:400], old[:400] - 4, sequential=True, **rules)
    bias = next(check for check in result.checks if check.kind == Kind.BIAS)
    assert result.verdict == bias.verdict == Decision.FAIL and bias.estimate == pytest.approx(-4) and bias.high < -1


def test_cancers_that_are_newly_missed_mostly_fail_a_draw_whose_criteria_are_met():
    cancer = OLD > 1
    new = np.where(cancer & (ANYWHERE % 3 == 0), -OLD, OLD)
    margins, rng = {"cutoff": 0, "max_changed": 0.1, "max_changed_per_call": 0.2}, np.random.default_rng(0)
    assert drawn_trials(population(OLD, new, labels=cancer, **margins), 3000, 30, 60, rng).share(Decision.FAIL) > 0.7
    assert drawn_trials(population(OLD, new, **margins), 3000, 30, 10, rng).share(Decision.PASS) > 0.7


def test_probabilities_near_the_cutoff_are_drawn_more_often():
    result = run(expit(3 * OLD), expit(3 * OLD + 0.1 * (-1) ** ANYWHERE), cutoff=0.5, max_changed=0.02)
    assert np.mean(abs(3 * OLD[result.rows]) < 0.1) > 2 * np.mean(abs(3 * OLD) < 0.1)


@pytest.mark.parametrize("options", [{"batch": 0}, {"looks": 2}, {"beyond_repeats": True}, {"cutoff": None}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        run(OLD, OLD, **options)


def test_a_series_judged_after_every_patient_passes_at_most_five_percent_at_the_margin():
    """Exactly: the chance of each count of changes is carried forward, less the counts that have passed."""
    rules, chances = Rules(sequential=True), np.ones(1)
    for n in range(1, 1500):
        chances = np.convolve(chances, [0.95, 0.05])[:150]
        hits = np.arange(len(chances))
        chances[is_met(hits, np.full(len(hits), n), 0.05, rules)] = 0
    assert 0.02 < 1 - chances.sum() <= 0.05


def test_a_series_limits_agree_with_the_planned_counts_whatever_its_order():
    for n, hits in [(70, 0), (90, 0), (200, 2), (200, 4), (500, 12)]:
        series = BetSeries.of(np.arange(n) < hits, np.ones(n), 0, 1)
        met = is_met(np.array(hits), np.array(n), 0.05, Rules(sequential=True))
        assert met == series.within(0.05, 0.05) == (series.upper(0.05) <= 0.05)
    new = mirrored(ANYWHERE, 2 / N)[:300]
    first, second = (
        acceptance_test(OLD[:300][own], new[own], cutoff=0, sequential=True)
        for own in (ANYWHERE[:300], ANYWHERE[299::-1])
    )
    assert first.design == Design.SEQUENTIAL and first.verdict == Decision.PASS
    assert first.changed_high == second.changed_high


def test_a_series_passes_with_the_patients_that_it_asks_for():
    def judged(n):
        return acceptance_test(OLD[:n], OLD[:n] + 1e-9, cutoff=0, sequential=True)

    assert judged(40 + judged(40).more_needed).verdict == Decision.PASS

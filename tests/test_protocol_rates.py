"""False passes and false fails stay within 5% for each kind of output. Every scanner here is exactly at its margin."""

import numpy as np
import pytest
from scipy import stats

from scanshift.stats import acceptance
from scanshift.stats.acceptance import acceptance_test
from scanshift.stats.calls import Rules
from scanshift.validation.borderline import borderline_of
from scanshift.validation.cases import Cases

TRIALS = 400
N = 240  # patients
MARGIN = 0.05


@pytest.fixture(autouse=True)
def no_advice(monkeypatch):
    """Searching for the number of further patients takes most of the time, and changes no verdict."""
    monkeypatch.setattr(acceptance, "_more_needed", lambda *_: None)


def call(place, hit):
    old = 0.5 + np.where(np.arange(N) % 2, place, -place) / 2
    return old, np.where(hit, 1 - old, old), {"cutoff": 0.5}


def grades(place, hit):
    """The nearest quarter cross the named boundary by one step, and the others jump further."""
    old = 1.5 + np.where(np.arange(N) % 2, place, -place) * 2
    rules = {"cutoff": [0.5, 1.5, 2.5], "grades": tuple("abcd"), "major_boundaries": (2,), "max_major": MARGIN}
    return old, np.where(hit, 3 - old, old), rules


def measurement(place, hit):
    """Values near the threshold cross it within the tolerance, and the others exceed the tolerance."""
    away = np.where(np.arange(N) % 2, 1, -1)
    old = 50 + 20 * away * place
    return old, np.where(hit, np.where(place < 0.1, 100 - old, old + 6 * away), old), {"cutoff": 50, "tolerance": 5}


def verdict_at_the_margin(rng, output, where, slides, failed):
    """`failed` scans are half of the changes, or come on top of them: each is the worse for one kind of error."""
    place = rng.random(N)
    hit = rng.random(N) < (np.where(place < 0.1, 10 * MARGIN, 0) if where == "near" else MARGIN)
    old, new, rules = output(place, hit)
    lost = {"none": False, "among": hit & (rng.random(N) < 0.5), "on top": ~hit & (rng.random(N) < 0.03)}[failed]
    patients = np.repeat(np.arange(N), rng.integers(1, slides + 1, N))
    halves = {"a": patients < N / 2, "b": patients >= N / 2}
    new = np.where(lost, np.nan, new)
    return acceptance_test(old[patients], new[patients], groups=patients, subgroups=halves, **rules).verdict


def assert_rare(verdicts, share=0.05):
    """A true rate of `share` would exceed this count once in a thousand seeds."""
    for wrong in ("pass", "fail"):
        assert verdicts.count(wrong) <= stats.binom.ppf(0.999, len(verdicts), share), wrong


@pytest.mark.parametrize("output", [call, grades, measurement])
@pytest.mark.parametrize(
    ("where", "slides", "failed"), [("near", 1, "none"), ("far", 6, "among"), ("near", 6, "on top")]
)
def test_changed_calls(output, where, slides, failed):
    rng = np.random.default_rng(0)
    assert_rare([verdict_at_the_margin(rng, output, where, slides, failed) for _ in range(TRIALS)])


def verdict_on_patients(rng):
    """A negative patient in ten gains one positive core, and half of the patients are negative."""
    patients = np.repeat(np.arange(N), 6)
    old = np.where(patients % 2, rng.random(6 * N) + (np.arange(6 * N) % 6 == 0), 0.1)
    new = old + ((patients % 2 == 0) & (np.arange(6 * N) % 6 == 0) & (rng.random(N) < 2 * MARGIN)[patients])
    return acceptance_test(old, new, groups=patients, cutoff=0.5, by_patient=True).verdict


def verdict_on_bias(rng):
    """The differences are skewed, and a patient's slides share theirs."""
    patients = np.repeat(np.arange(N), 3)
    old = rng.uniform(0, 100, 3 * N)
    new = old + rng.exponential(2, N)[patients]
    return acceptance_test(
        old, new, groups=patients, cutoff=50, tolerance=15, max_bias=(2,), require=("bias",), max_changed=0.2
    ).verdict


def verdict_on_losses(rng):
    """Sensitivity, specificity, changed calls and the new scanner's repeats are all at their margins at once."""
    old, new, rules = call(rng.random(N), rng.random(N) < MARGIN)
    second = np.where(rng.random(N) < MARGIN, np.nan, new)
    return acceptance_test(old, new, labels=old > 0.5, new_repeats=[new, second], **rules).verdict


@pytest.mark.parametrize("verdict", [verdict_on_patients, verdict_on_bias, verdict_on_losses])
def test_patients_bias_and_losses(verdict):
    rng = np.random.default_rng(0)
    assert_rare([verdict(rng) for _ in range(TRIALS)])


def test_an_identical_scanner_does_not_fail_beyond_repeats_however_noisy():
    rng, patients = np.random.default_rng(0), np.arange(2000) // 4
    for _ in range(10):
        truth = rng.normal(-1, 1, 2000)
        old, repeat, new, second = truth + rng.normal(0, 0.7, (4, 2000))
        options = {"groups": patients, "labels": truth > 0, "cutoff": 0, "tolerance": 2, "new_repeats": [new, second]}
        options |= {"subgroups": {"half": patients < 250}, "repeat": repeat}
        assert acceptance_test(old, new, beyond_repeats=True, **options).verdict != "fail"
    assert acceptance_test(old, new, **options).verdict == "fail"


def test_a_floor_excuses_a_fail_and_never_gives_a_pass():
    old = np.tile([0.2, 0.8], 500)
    new = np.where(np.arange(1000) < 120, 1 - old, old)
    plain, floored = (acceptance_test(old, new, cutoff=0.5, floor=floor) for floor in (None, np.roll(new, 500)))
    assert (plain.verdict, floored.verdict, floored.next_step) == ("fail", "undecided", "registration")
    assert (floored.changed_high, floored.floor) == (plain.changed_high, 0.12)


def test_consecutive_cases_are_rarely_taken_for_clear_cut_ones():
    """Even with positives rescanned far more often, and most of them at exactly 1."""
    rng, ids, alarms = np.random.default_rng(0), np.arange(1500) // 3, 0
    for _ in range(100):
        scores = np.minimum(rng.exponential(0.1, 500) + 1.0 * (rng.random(500) < 0.2), 1)[ids]
        rescanned = (rng.random(500) < np.where(scores[::3] > 0.5, 0.7, 0.1))[ids]
        own, units = scores[rescanned], ids[rescanned]
        cases = Cases(own, own, units, units, others=scores[~rescanned], other_units=ids[~rescanned])
        alarms += borderline_of(cases, Rules(0.5)).too_few
    assert alarms <= 2

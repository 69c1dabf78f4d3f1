"""Verdicts of known cases, the words for them, and whether following the advice works."""

import numpy as np
import pandas as pd
import pytest
from lab import DATA, needs_data
from sklearn.metrics import cohen_kappa_score, recall_score

from scanshift.base.acceptance_terms import Step
from scanshift.base.errors import InputError
from scanshift.base.tables import select
from scanshift.commands.accept import accept
from scanshift.report.advice import STEPS
from scanshift.report.wording import NEXT_STEPS as STUDY_STEPS
from scanshift.stats import acceptance_test


def scores_of(calls):
    return np.where(calls, 0.8, 0.2)


def rescans(n, changes=0, positives=None):
    """Half are positive unless `positives` says otherwise. The first cases change."""
    calls = np.arange(n) % 2 == 1 if positives is None else np.arange(n) < positives
    new = scores_of(calls ^ (np.arange(n) < changes)) + 0.01
    return pd.DataFrame({"specimen": [f"s{i}" for i in range(n)], "old": scores_of(calls), "new": new})


def with_repeats(frame, changes, repeated=None):
    """In long form, with a second scan on `old` in which the first cases change."""
    first = frame.melt("specimen", var_name="scanner", value_name="score").assign(scan=1)
    second = select(first, scanner="old").assign(scan=2, score=rescans(len(frame), changes)["new"])
    return pd.concat([first, second.head(repeated)])


def other_cases(n, wrong_on_new, labelled=True):
    """A twentieth of the calls on `old` are wrong."""
    labels = np.arange(n) % 2
    frame = pd.concat(
        pd.DataFrame({"scanner": name, "specimen": [f"{name}{i}" for i in range(n)], "label": labels}).assign(
            score=scores_of(labels ^ (np.arange(n) < wrong))
        )
        for name, wrong in (("old", n // 20), ("new", wrong_on_new))
    )
    return frame if labelled else frame.drop(columns="label")


def with_failed_scans(frame, count):
    return frame.assign(new=frame["new"].mask(frame.index < count))


def judged(frame, **options):
    return accept(frame, **{"reference": "old", "cutoff": 0.5} | options)


def row_of(outcome):
    return outcome.tables["acceptance"].iloc[0]


def words(outcome):
    return " ".join(str(outcome).split())


def criterion(outcome, kind, call=None):
    rows = select(pd.concat([outcome.tables[f"acceptance_{own}"] for own in ("criteria", "checks")]), criterion=kind)
    [row] = (select(rows, call=call) if call else rows).to_dict("records")
    return row


@pytest.mark.parametrize(("changes", "n"), [(0, 59), (1, 93), (2, 124)])
def test_the_fewest_patients_that_pass(changes, n):
    assert judged(rescans(n, changes)).verdict == "pass"
    assert judged(rescans(n - 1, changes)).verdict == "undecided"


def test_each_call_needs_nineteen():
    assert judged(rescans(100, positives=19)).verdict == "pass"
    assert judged(rescans(100, positives=18)).verdict == "undecided"
    assert criterion(judged(rescans(100, positives=0)), "changed_in_call", "positive")["high"] == 1


def test_six_perfect_pairs_are_undecided_with_the_number_still_needed():
    row = row_of(judged(rescans(6)))
    assert (row["verdict"], row["changed"], row["more_needed"]) == ("undecided", 0, 53)
    assert row["changed_high"] == pytest.approx(1 - 0.05 ** (1 / 6))


def test_changed_is_the_mean_of_patients_own_shares():
    row = row_of(judged(rescans(6, 1).assign(patient=list("aaaabc"))))
    assert (row["n_units"], row["n_changed"], row["changed"]) == (3, 1, pytest.approx(0.25 / 3))


def test_a_failed_scan_is_changed_in_the_upper_limit_and_unchanged_in_the_lower():
    outcome = judged(with_failed_scans(rescans(100), 30), missing="failed")
    assert row_of(outcome)["changed_high"] == row_of(judged(rescans(100, 30)))["changed_high"]
    assert row_of(outcome)["changed_low"] == 0
    assert outcome.tables["changed_calls"]["new_call"].tolist() == ["failed"] * 30


def test_a_specimen_that_was_never_rescanned_is_listed_and_left_out():
    outcome = judged(with_failed_scans(rescans(61), 2), missing="not-scanned")
    assert (outcome.verdict, row_of(outcome)["n_units"]) == ("pass", 59)
    assert outcome.tables["left_out"]["specimen"].tolist() == ["s0", "s1"]
    assert "as not rescanned, 2 in all: 's0', 's1'" in words(outcome)


NEXT_STEPS = {
    Step.SIGN_OFF: (rescans(59), {}, "pass", "Print and sign this record."),
    Step.CORRECT: (rescans(60, 20), {}, "fail", "try `scanshift correct`, and then test the corrected model on fresh"),
    Step.NOISY_REFERENCE: (with_repeats(rescans(60, 20), 18), {}, "fail", "plan a new test with --beyond-repeats"),
    Step.RESCAN_TO_CORRECT: (other_cases(200, 80), {}, "fail", "the scanner or a different mix of cases"),
    Step.MORE_RESCANS: (rescans(6), {}, "undecided", "Rescan about 53 more patients"),
    Step.MORE_LABELLED: (other_cases(80, 4), {}, "undecided", "more patients on each scanner"),
    Step.MISSING_CALL: (rescans(80, positives=0), {}, "undecided", "Some criterion has no cases"),
    Step.MEND_FAILED_SCANS: (
        with_failed_scans(rescans(200), 20),
        {"missing": "failed"},
        "undecided",
        "why they failed",
    ),
    Step.MORE_REPEATS: (with_repeats(rescans(200, 30), 30, 10), {"beyond_repeats": True}, "undecided", "second time"),
    Step.AT_THE_MARGIN: (rescans(200, 10), {}, "undecided", "no feasible number of cases"),
    Step.RESCANS_OR_LABELS: (other_cases(2000, 100, labelled=False), {}, "undecided", "Scan the same slides on both"),
}


@pytest.mark.parametrize("step", NEXT_STEPS)
def test_every_next_step(step):
    frame, options, verdict, advice = NEXT_STEPS[step]
    outcome = judged(frame, **options)
    assert (outcome.verdict, row_of(outcome)["next_step"]) == (verdict, step)
    assert advice in words(outcome).partition("Next: ")[2]
    assert ("Do not go live" in words(outcome)) == (verdict == "fail")


def test_every_step_has_words():
    assert {*STEPS, *STUDY_STEPS} == set(Step)


def test_topping_up_is_called_a_second_look_unless_it_was_planned():
    one, two = judged(rescans(6)), judged(rescans(6), looks=2)
    assert "second look" in words(one) and "second look" not in words(two)
    assert "consecutive cases" in words(one) and "consecutive cases" in words(two)
    assert row_of(two)["changed_high"] == pytest.approx(1 - 0.025 ** (1 / 6))


def test_a_very_large_number_of_patients_comes_with_its_reason():
    assert "close to its margin" in words(judged(rescans(107, 5)))
    assert "close to its margin" not in words(judged(rescans(107, 2)))


@pytest.mark.parametrize(("n", "changes", "settled"), [(50, 1, "pass"), (100, 2, "pass"), (50, 5, "fail")])
def test_the_patients_that_are_asked_for_usually_settle_it(n, changes, settled):
    first, rng = rescans(n, changes), np.random.default_rng(0)
    outcome = judged(first)
    more = row_of(outcome)["more_needed"]
    assert ("more likely to end in a fail" in words(outcome)) == (settled == "fail")

    def topped_up():
        calls = rng.random(more) < 0.5
        old, new = scores_of(calls), scores_of(calls ^ (rng.random(more) < changes / n))
        return acceptance_test([*first["old"], *old], [*first["new"], *new], cutoff=0.5).verdict

    assert 0.7 < np.mean([topped_up() == settled for _ in range(100)]) < 0.97


def test_noise_that_repeats_share_passes_only_beyond_repeats():
    frame = with_repeats(rescans(400, 40), 40)
    plain, beyond = judged(frame), judged(frame, beyond_repeats=True)
    assert (plain.verdict, beyond.verdict) == ("fail", "pass")
    assert row_of(plain)["repeats_changed"] == row_of(beyond)["changed"] == 0.1
    assert "Between repeated scans on old, 10.0% changed." in words(plain)


def test_changes_that_all_go_one_way_fail_beyond_repeats():
    frame = with_repeats(rescans(400), 80)
    raised = (frame["scanner"] == "new") & frame["specimen"].isin([f"s{i}" for i in range(0, 80, 2)])
    outcome = judged(frame.assign(score=frame["score"].mask(raised, 0.9)), beyond_repeats=True)
    assert criterion(outcome, "excess")["verdict"] == "pass"
    assert (outcome.verdict, criterion(outcome, "net_change")["estimate"]) == ("fail", 0.1)


def test_other_cases_pass_with_labels_and_never_without():
    outcome = judged(other_cases(2000, 100))
    assert outcome.verdict == "pass" and "like mix of cases" in words(outcome)
    assert "cannot pass" in words(judged(other_cases(2000, 100, labelled=False)))


def test_a_loss_on_rescans_that_is_shown_fails_and_is_a_criterion_only_if_asked_for():
    frame = rescans(1000, 20, positives=400).assign(label=(np.arange(1000) < 100).astype(int))
    outcome = judged(frame)
    assert (outcome.verdict, criterion(outcome, "sensitivity_loss")["role"]) == ("fail", "check")
    strict = judged(frame, max_loss=0.05)
    assert (strict.verdict, criterion(strict, "sensitivity_loss")["role"]) == ("fail", "criterion")


def test_a_limit_just_beyond_its_margin_does_not_read_as_on_it():
    low = row_of(judged(rescans(100, 20)))["changed_low"]
    margin = np.floor(1000 * low) / 1000
    assert f"at least {np.floor(10_000 * low) / 100:.2f}%" in words(judged(rescans(100, 20), max_changed=margin))


def changed_specimens(old, new, **rules):
    frame = pd.DataFrame({"specimen": list("abcd")[: len(old)], "old": old, "new": new})
    return judged(frame, **rules).tables["changed_calls"].set_index("specimen").sort_index()


def test_a_score_at_the_cutoff_is_positive():
    changed = changed_specimens([0.31, 0.31, 0.3], [0.4, 0.3099, 0.31], cutoff=0.31)
    assert changed["new_call"].to_dict() == {"b": "negative", "c": "positive"}


def test_grades_on_any_scale():
    changed = changed_specimens([-5, 0, 30, 49], [0, 1, 49, 50], cutoff=[50, 1])
    assert changed["new_call"].to_dict() == {"b": "1 to 50", "d": "from 50"}


def test_a_measurement_changes_only_above_its_tolerance():
    changed = changed_specimens([0.3, 0.3, 0.3], [0.4, 0.41, 0.19], cutoff=None, tolerance=0.1)
    assert changed.index.tolist() == ["b", "c"]


def probabilities(rows, classes):
    frame = pd.DataFrame(rows, columns=[f"p_{name}" for name in classes])
    return frame.assign(scanner=["old", "old", "new", "new"], specimen=list("abab"))


def test_probabilities_give_the_likeliest_class_or_grades_of_the_named_one():
    three = probabilities([[0.5, 0.3, 0.2], [0.1, 0.5, 0.4], [0.4, 0.3, 0.3], [0.1, 0.4, 0.5]], "xyz")
    [row] = judged(three, cutoff=None).tables["changed_calls"].to_dict("records")
    assert (row["specimen"], row["reference_call"], row["new_call"]) == ("b", "y", "z")
    two = probabilities([[0.9, 0.1], [0.5, 0.5], [0.9, 0.1], [0.2, 0.8]], "xy")
    assert judged(two, cutoff=[0.3, 0.6], positive="y").tables["changed_calls"]["new_call"].tolist() == ["from 0.6"]
    with pytest.raises(InputError, match="--positive"):
        judged(two)


def test_agreement_equals_scikit_learns():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 300)
    old, new = labels + rng.normal(0, 0.4, (2, 300))
    frame = pd.DataFrame({"specimen": range(300), "label": labels, "old": old, "new": new})
    measures = judged(frame).tables["acceptance_measures"]

    def measure(name, **scanner):
        return select(measures, measure=name, **scanner).iloc[0]

    assert measure("kappa")["estimate"] == pytest.approx(cohen_kappa_score(old >= 0.5, new >= 0.5))
    assert measure("sensitivity", scanner="new")["estimate"] == pytest.approx(recall_score(labels, new >= 0.5))
    assert measure("specificity", scanner="old")["estimate"] == pytest.approx(recall_score(1 - labels, old < 0.5))
    assert measure("bland_altman")["high"] == pytest.approx(np.mean(new - old) + 1.96 * np.std(new - old, ddof=1))


def test_likely_slips_are_warned_of():
    with pytest.raises(InputError, match="no change could show"):
        judged(rescans(80), cutoff=50)
    copied = pd.DataFrame({"specimen": range(80), "old": np.linspace(0, 1, 80), "new": np.linspace(0, 1, 80)})
    assert "Is one a copy of the other?" in words(judged(copied))


@needs_data
class TestRealScores:
    """One mammography model's outputs, of Roschewitz et al. 2023. Its cut-off is 0.192."""

    @staticmethod
    def judged(source, reference="before", **options):
        return accept(source, reference=reference, cutoff=0.192, aggregate="mean", **options)

    @pytest.fixture
    def before(self):
        update = pd.read_csv(DATA / "scores/update.csv")
        return select(update, scanner="before").groupby("specimen", as_index=False).agg(before=("score", "mean"))

    def test_the_update_fails_for_changed_calls_and_for_specificity(self):
        outcome = self.judged(DATA / "scores/update.csv")
        assert criterion(outcome, "changed")["verdict"] == outcome.verdict == "fail"
        assert row_of(outcome)["changed"] == pytest.approx(0.37, abs=0.005)
        strict = self.judged(DATA / "scores/update.csv", max_loss=0.05)
        loss = criterion(strict, "specificity_loss")
        assert (loss["verdict"], loss["estimate"]) == ("fail", pytest.approx(0.39, abs=0.005))
        assert criterion(strict, "sensitivity_loss")["verdict"] == "pass"

    def test_vendor_b_fails(self):
        outcome = self.judged(DATA / "scores/vendors.csv", "A")
        assert (outcome.verdict, row_of(outcome)["design"]) == ("fail", "other cases, labelled")

    def test_a_copy_with_a_small_offset_passes(self, before):
        assert self.judged(before.assign(after=before["before"] + 0.0005)).verdict == "pass"

    def test_shuffled_scores_fail_without_labels(self, before):
        shuffled = np.random.default_rng(0).permutation(before["before"])
        assert self.judged(before.assign(after=shuffled)).verdict == "fail"

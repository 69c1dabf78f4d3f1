"""No evidence of harm is not evidence of safety: what is said of a loss, and what to do next."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logit
from sklearn.metrics import recall_score

from scanshift.base.acceptance_terms import Decision, Design, LeftOut, Step
from scanshift.base.storage import merge, tagged
from scanshift.base.tables import with_matrix
from scanshift.base.terms import Cause, Harm, ShiftVerdict
from scanshift.pipeline.conclusions import conclude
from scanshift.pipeline.patch_acceptance import PatchOutputs, judge_patch_models
from scanshift.report.wording import NEXT_STEPS, next_step_text
from scanshift.shift.bbsd import compare_outputs
from scanshift.shift.harm import Evidence, harm_of, next_step_of
from scanshift.shift.matched import agreement
from scanshift.stats.calls import Rules
from scanshift.stats.intervals import mean_estimate
from scanshift.study.acceptance import Acceptance, HeldOutSpecimen, Judged
from scanshift.validation.acceptance import acceptance_findings
from scanshift.validation.rescans import slide_cases, unmatched_paths

CLASSES = ["normal", "tumor"]


def judged(verdict, step=Step.MORE_RESCANS, design=Design.RESCANS, changed=0.0, n_failed=0):
    return {"verdict": verdict, "next_step": step, "design": design, "changed": changed, "n_failed": n_failed}


def class_loss(loss, low, high, n_units=50):
    return {"loss": loss, "loss_low": low, "loss_high": high, "n_units": n_units}


FAILED, PASSED, OPEN = (judged(verdict) for verdict in (Decision.FAIL, Decision.PASS, Decision.UNDECIDED))
UNLABELLED = judged(Decision.UNDECIDED, Step.RESCANS_OR_LABELS, Design.UNLABELLED, np.nan)
MENDED = {"outcome": "corrected", "paired": True, "verdict": Decision.UNDECIDED}
LOST, LEVEL = class_loss(0.08, 0.03, 0.13), class_loss(0.0, -0.1, 0.1)

STEPS = [
    (Step.NOTHING, Harm.RULED_OUT, {"acceptance": PASSED}),
    (Step.NOTHING, Harm.RULED_OUT, {"class_losses": [class_loss(0, -0.03, 0.03)] * 2}),
    (Step.IMPROVE_MODEL, Harm.RULED_OUT, {"acceptance": PASSED, "unfit": True}),
    (Step.CALIBRATE, Harm.SHOWN, {"acceptance": FAILED, "causes": [Cause.COLOUR, Cause.SHARPNESS]}),
    (Step.CHECK_FOCUS, Harm.SHOWN, {"f1_loss": 0.03, "f1_loss_low": 0.01, "causes": [Cause.SHARPNESS]}),
    (Step.CHECK_SCALE, Harm.SHOWN, {"acceptance": FAILED, "causes": [Cause.SCALE]}),
    (Step.TRAIN_WITH_TURNS, Harm.SHOWN, {"acceptance": FAILED, "causes": [Cause.ORIENTATION]}),
    (Step.READ_EQUAL_MIX, Harm.ESTIMATED, {"estimated_loss": 0.07, "causes": [Cause.CLASS_MIX]}),
    (Step.CORRECT, Harm.SHOWN, {"acceptance": FAILED, "causes": [Cause.CLASS_MIX]}),
    (Step.RETRAIN, Harm.SHOWN, {"f1_loss": -0.01, "class_losses": [LOST, LEVEL], "causes": [Cause.CLASS_MIX]}),
    (Step.CORRECT, Harm.SHOWN, {"acceptance": FAILED, "causes": [Cause.COLOUR], "trainable": False}),
    (Step.APPLY_CORRECTION, Harm.SHOWN, {"acceptance": FAILED, "causes": [Cause.COLOUR], "correction": MENDED}),
    (Step.RETRAIN, Harm.SHOWN, {"acceptance": FAILED, "correction": MENDED | {"verdict": Decision.FAIL}}),
    (Step.RESCAN_AND_CORRECT, Harm.SHOWN, {"class_losses": [LOST], "causes": [Cause.COLOUR], "trainable": False}),
    (Step.WEIGH_LOSS, Harm.OPEN, {"acceptance": PASSED, "class_losses": [LOST, LEVEL]}),
    (Step.CONFIRM_LOSS, Harm.LARGE_UNSURE, {"n_units": 4, "f1_loss": 0.67, "f1_loss_low": 0.3}),
    (Step.CONFIRM_LOSS, Harm.LARGE_UNSURE, {"acceptance": judged(Decision.UNDECIDED, changed=0.25)}),
    (Step.GIVE_CUTOFF, Harm.OPEN, {"acceptance": judged(Decision.UNDECIDED, Step.GIVE_CUTOFF)}),
    (Step.MATCH_ROWS, Harm.OPEN, {"acceptance": judged(Decision.UNDECIDED, Step.MATCH_ROWS)}),
    (
        Step.MEND_FAILED_SCANS,
        Harm.OPEN,
        {"acceptance": judged(Decision.UNDECIDED, Step.MEND_FAILED_SCANS, changed=0.2, n_failed=9)},
    ),
    (Step.ADD_RESCANS, Harm.OPEN, {"acceptance": OPEN}),
    (Step.ADD_LABELLED, Harm.OPEN, {"class_losses": [LEVEL, LEVEL]}),
    (Step.ADD_LABELLED, Harm.OPEN, {"class_losses": [class_loss(0, -0.03, 0.03)]}),  # the other class is unseen
    (Step.ADD_SPECIMENS, Harm.OPEN, {"shift": ShiftVerdict.TOO_FEW}),
    (Step.LABEL, Harm.OPEN, {"shift": ShiftVerdict.SHIFT, "acceptance": UNLABELLED}),
    (Step.RESCAN_OR_LABEL, Harm.OPEN, {"acceptance": UNLABELLED, "estimated_loss": 0.0, "n_units": 10**6}),
]


@pytest.mark.parametrize(("step", "harm", "given"), STEPS)
def test_each_next_step(step, harm, given):
    evidence = Evidence(**{"shift": ShiftVerdict.NO_EVIDENCE, "n_units": 50, **given})
    assert (next_step_of(evidence), harm_of(evidence)) == (step, harm)


def test_every_next_step_is_tested_and_worded_and_the_released_sentences_stand():
    assert {step for step, _, _ in STEPS} == set(NEXT_STEPS)
    assert len({next_step_text(step) for step in NEXT_STEPS}) == len(NEXT_STEPS)
    assert next_step_text(Step.NOTHING) == "None."
    assert next_step_text(Step.CALIBRATE) == "Calibrate for this scanner."
    assert next_step_text(Step.TRAIN_WITH_TURNS) == "Train with `patches: {orientation: random}`."


def outputs(scanner, scores, truth=None, per_specimen=1, first=0):
    specimens = [f"s{first + row // per_specimen}" for row in range(len(scores))]
    about = pd.DataFrame({"scanner": scanner, "specimen": specimens, "unit": specimens, "split": "test", "model": "m"})
    about["label"] = pd.Series(pd.NA if truth is None else np.array(CLASSES)[truth], about.index, "string")
    about = about.assign(path=about["specimen"] + scanner, x=range(len(scores)), y=0, extent=1)
    return with_matrix(about, "logit", np.column_stack([np.zeros(len(scores)), logit(scores)]))


def summary_of(old, new, cutoff=None, accepted=None):
    parts = [accepted or {}]
    for frame in (old, new):
        found = compare_outputs(old, frame, CLASSES, draws=1, n_resamples=99, seed=0, cutoff=cutoff)
        parts.append(tagged(found, model="m", source="old", target=frame["scanner"][0]))
    tables = conclude(merge(parts), 0.05)
    (row,) = tables["summary"].to_dict("records")
    return row, tables


def by_slide(old, new, cutoff, scanned=None):
    cases = slide_cases(old, new, CLASSES, cutoff, scanned or {})
    return acceptance_findings(cases, Rules(cutoff), model="m", source="old", target="new")


def test_a_loss_at_the_cutoff_is_found_in_its_class_although_f1_rises_at_one_half():
    rng, truth = np.random.default_rng(0), np.arange(400) % 2
    before = 1 / (1 + np.exp(2.5 - 2 * truth - rng.normal(size=400)))
    after = 1 / (1 + np.exp(-logit(before) - 1))
    old, new = outputs("old", before, truth), outputs("new", after, truth)
    assert summary_of(old, new)[0]["loss"] < 0
    row, tables = summary_of(old, new, cutoff=0.2)
    expected = recall_score(truth, before >= 0.2, pos_label=0) - recall_score(truth, after >= 0.2, pos_label=0)
    assert (row["harm"], row["harmed"], row["worst_class"]) == (Harm.SHOWN, True, "normal")
    assert row["class_loss"] == pytest.approx(expected) and expected > 0.25
    assert list(tables["class_losses"]["loss"] > 0) == [True, False]


def test_six_perfect_pairs_rule_nothing_out():
    truth = np.arange(6) % 2
    old, new = (outputs(name, 0.1 + 0.8 * truth + bias, truth) for name, bias in (("old", 0), ("new", 0.01)))
    row, tables = summary_of(old, new, 0.5, by_slide(old, new, 0.5))
    assert (row["decision"], row["harm"], row["step"]) == (Decision.UNDECIDED, Harm.OPEN, Step.ADD_RESCANS)
    assert "about 53 more" in row["next_step"]
    assert row["loss"] == 0 and row["loss_high"] == pytest.approx(1 - 0.025 ** (1 / 6))
    for table in (tables["performance"], tables["class_losses"]):
        for low in table.filter(like="_low"):
            assert not (table[low] == table[low.replace("_low", "_high")]).any()


def test_a_large_loss_on_four_specimens_is_large_and_unsure():
    truth = np.arange(80) % 2
    old, new = outputs("old", 0.1 + 0.8 * truth, truth, 20), outputs("new", np.full(80, 0.1), truth, 20)
    row, _ = summary_of(old, new)
    assert row["loss"] == pytest.approx(2 / 3) and row["harm"] == Harm.LARGE_UNSURE
    assert "large but unsure" in row["next_step"]


def test_confidence_alone_never_says_that_nothing_is_to_do():
    truth = np.arange(600) % 2
    old = outputs("old", 0.125 + 0.75 * truth, truth).assign(split=np.repeat(["val", "test"], 300))
    new = outputs("new", 0.875 - 0.75 * truth, first=600)  # confident, and always wrong
    row, _ = summary_of(old, new, accepted=by_slide(old, new, None))
    assert (row["loss_kind"], row["harm"]) == ("accuracy, estimated by confidence", Harm.OPEN)
    assert row["loss"] <= 0 and row["step"] == Step.RESCAN_OR_LABEL


@pytest.mark.parametrize("patches", [1, 500])
def test_the_accuracy_bound_counts_specimens(patches):
    index = outputs("old", np.full(6 * patches, 0.9), per_specimen=patches)
    logits = index[["logit_0", "logit_1"]].to_numpy()
    (row,) = agreement(index, logits, logits, np.random.default_rng(0))["agreement"]
    assert row["accuracy_bound"] == pytest.approx(stats.binomtest(0, 6).proportion_ci().high)


def test_intervals_cover_a_kind_of_specimen_that_few_samples_hold():
    """One specimen in ten loses everything. Of samples of eight, 43% have none, and a bare bootstrap has no width."""
    rng = np.random.default_rng(0)
    limits = np.array([mean_estimate(rng.random(8) < 0.1, np.arange(8), rng)[1:] for _ in range(200)])
    assert np.mean((limits[:, 0] <= 0.1) & (limits[:, 1] >= 0.1)) >= 0.95


def test_slides_without_a_score_count_against_the_new_scanner_and_are_never_dropped_in_silence():
    scores = np.where(np.arange(72) % 2, 0.9, 0.1)
    old, new = outputs("old", scores), outputs("new", scores + 0.01)
    assert by_slide(old, new, 0.5)["acceptance"][0]["verdict"] == Decision.PASS
    scanned = {specimen: HeldOutSpecimen(specimen) for specimen in new["specimen"][:-1]}
    new.loc[0, ["logit_0", "logit_1"]] = old.loc[1, ["logit_0", "logit_1"]] = np.nan
    found = by_slide(old, new[:-4], 0.5, scanned)
    (row,) = found["acceptance"]
    assert (row["verdict"], row["next_step"]) == (Decision.UNDECIDED, Step.MEND_FAILED_SCANS)
    assert (row["n_failed"], row["n_units"]) == (4, 70)
    left_out = {entry["specimen"]: entry["reason"] for entry in found["left_out"]}
    assert left_out == {"s1": LeftOut.NO_REFERENCE_SCORE, "s71": LeftOut.NOT_RESCANNED}


def patch_verdict(old, new, matched, scanned, failed_paths=(), max_loss=None):
    if matched is not None:
        before, after = (frame[["logit_0", "logit_1"]].to_numpy()[matched] for frame in (old, new))
        about = old.drop(columns=["logit_0", "logit_1"])[matched].assign(source="old")
        matched = with_matrix(with_matrix(about, "source", before), "target", after)
    scans = {specimen: HeldOutSpecimen(specimen) for specimen in scanned}
    given = PatchOutputs("old", "new", old, new, matched, scans, failed_paths)
    return judge_patch_models(given, {"m": Judged(CLASSES, 0.3)}, Acceptance(max_loss=max_loss), 10, 0)


def test_patch_models_are_judged_at_their_cutoff_with_limits_by_patient():
    scores = np.tile([0.1, 0.2, 0.6, 0.7, 0.9], 2 * 60)
    old, everything = outputs("old", scores, per_specimen=10), np.ones(600, bool)
    same = patch_verdict(old, outputs("new", scores + 0.01, per_specimen=10), everything, old["specimen"])
    (row,) = same["acceptance"]
    assert (row["verdict"], row["level"], row["n_units"]) == (Decision.PASS, "patch", 60)
    assert row["changed_high"] == pytest.approx(1 - 0.05 ** (1 / 60))
    brighter = outputs("new", np.where(scores == 0.2, 0.4, scores), per_specimen=10)  # the likeliest class stays
    found = patch_verdict(old, brighter, everything, old["specimen"])
    assert found["acceptance"][0]["verdict"] == Decision.FAIL
    assert found["acceptance"][0]["changed"] == pytest.approx(0.2) == 1 - found["agreement"][0]["agreement"]


@pytest.mark.parametrize("max_loss", [None, 0.05])
def test_one_quantity_has_one_estimate_and_one_interval_in_every_table(max_loss):
    """Patients have unequal numbers of patches, and only some are matched, so that other estimators would differ."""
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 400)
    old = outputs("old", 0.1 + 0.8 * truth, truth, 20)
    new = outputs("new", np.where(rng.random(400) < np.linspace(0, 0.9, 400), 0.1, 0.1 + 0.8 * truth), truth, 20)
    matched = rng.random(400) < np.linspace(1, 0.3, 400)
    found = patch_verdict(old, new, matched, old["specimen"], max_loss=max_loss)
    summary, tables = summary_of(old, new, 0.3, found)
    figures = tables["acceptance_measures"].set_index("measure")[["estimate", "low", "high"]]
    losses = tables["class_losses"].set_index("class")
    assert list(losses.loc["tumor", ["loss", "loss_low", "loss_high"]]) == list(figures.loc["sensitivity_loss"])
    assert list(losses.loc["normal", ["loss", "loss_low", "loss_high"]]) == list(figures.loc["specificity_loss"])
    assert list(losses.loc["tumor", ["source_recall", "target_recall"]]) == list(figures.loc["sensitivity", "estimate"])
    assert [summary[f"class_loss{end}"] for end in ("", "_low", "_high")] == list(figures.loc["sensitivity_loss"])
    criteria = tables["acceptance_criteria"].set_index("criterion")[["estimate", "low", "high"]]
    if max_loss:
        assert list(criteria.loc["sensitivity_loss"]) == list(figures.loc["sensitivity_loss"])
    changed, low, high = criteria.loc["changed"]
    stays = list(tables["agreement"].loc[0, ["agreement", "agreement_low", "agreement_high"]])
    assert stays == pytest.approx([1 - changed, 1 - high, 1 - low]) == list(figures.loc["concordance"])
    assert summary["class_loss"] > 0.2


def test_a_damaged_or_unregistered_rescan_is_a_failed_scan():
    scores = np.tile([0.1, 0.9], 5 * 70)
    old, new = outputs("old", scores, per_specimen=10), outputs("new", scores + 0.01, per_specimen=10)
    old.loc[old.index[-5:], "path"] = "second image"
    matched = ~old["specimen"].isin(["s0", "s1", "s2"]) & (old["path"] != "second image")
    registrations = [
        {"source_path": "second image", "target_path": "its rescan", "patches": 0},
        {"source_path": "s5old", "target_path": "s5new", "patches": 10},
        {"source_path": "s6old", "status": "no slide of the same name"},
    ]
    found = patch_verdict(old, new, matched.to_numpy(), old["specimen"][10:], unmatched_paths(registrations))
    (row,) = found["acceptance"]
    assert (row["verdict"], row["n_units"], row["n_failed"]) == (Decision.UNDECIDED, 69, 25)
    assert row["changed"] == pytest.approx(2.5 / 69) and row["changed_low"] == 0
    assert [entry["specimen"] for entry in found["left_out"]] == ["s0"]
    assert any("'s1', 's2', 's69'" in entry["text"] for entry in found["notes"])


def test_without_matched_patches_a_failed_scan_counts_against_every_class():
    truth = np.arange(200) % 2
    old, new = (outputs(name, 0.1 + 0.8 * truth, truth, 10) for name in ("old", "new"))
    found = patch_verdict(old, new[:-10], None, old["specimen"])
    assert (found["acceptance"][0]["design"], found["acceptance"][0]["n_units"]) == (Design.LABELLED, 20)
    assert [row["estimate"] for row in found["acceptance_criteria"]] == pytest.approx([0.05, 0.05])
    assert any("`matching.enabled` is false" in entry["text"] for entry in found["notes"])

"""From the evidence on one model and scanner to what is known of its loss, and what to do next.

No evidence of harm is not evidence of safety: only an upper limit within a margin rules a loss out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

from scanshift.base.acceptance_terms import Decision, Design, Step
from scanshift.base.rows.acceptance import AcceptanceRow
from scanshift.base.rows.correction import CorrectionChoice, CorrectionOutcome
from scanshift.base.rows.outputs import ClassLoss
from scanshift.base.terms import Cause, Harm, ShiftVerdict
from scanshift.stats.calls import MAX_LOSS

MIN_MEASURED_LOSS = 0.02  # of F1
MIN_CLASS_LOSS = 0.05  # of one class's right calls
MIN_ESTIMATED_LOSS = 0.05  # estimates are rougher, and have no interval
LARGE_LOSS = 0.1  # of any of these, or as a share of changed calls
MIN_UNITS = 5  # below this, a bootstrap over units says little

REMEDIES = {
    Cause.COLOUR: Step.CALIBRATE,
    Cause.SHARPNESS: Step.CHECK_FOCUS,
    Cause.SCALE: Step.CHECK_SCALE,
    Cause.ORIENTATION: Step.TRAIN_WITH_TURNS,
}
NEED_TRAINING = (Step.CALIBRATE, Step.TRAIN_WITH_TURNS)
HOLD_UPS = (Step.GIVE_CUTOFF, Step.MATCH_ROWS, Step.MEND_FAILED_SCANS)  # more cases would not lift these


def is_shown(loss: ClassLoss) -> bool:
    return loss["loss"] >= MIN_CLASS_LOSS and loss["loss_low"] > 0 and loss["n_units"] >= MIN_UNITS


@dataclass(frozen=True)
class Evidence:
    """What is missing is NaN, with which every comparison is false."""

    shift: ShiftVerdict
    n_units: int
    n_classes: int = 2
    unfit: bool = False
    causes: Sequence[Cause] = ()
    f1_loss: float = nan
    f1_loss_low: float = nan
    class_losses: Sequence[ClassLoss] = ()
    estimated_loss: float = nan  # of accuracy, where no loss could be measured
    acceptance: AcceptanceRow | None = None
    correction: CorrectionChoice | None = None
    trainable: bool = True  # the source has labelled training slides, which a calibration needs

    def decided(self, decision: Decision) -> bool:
        return self.acceptance is not None and self.acceptance["verdict"] == decision

    def is_held_up_by(self, step: Step) -> bool:
        return self.acceptance is not None and self.acceptance["next_step"] == step

    @property
    def rescanned(self) -> bool:
        return self.acceptance is not None and self.acceptance["design"] in (Design.RESCANS, Design.REPEATS)

    @property
    def correctable(self) -> bool:
        tried = self.correction
        if tried is None or not tried["paired"]:
            return False
        return tried["outcome"] == CorrectionOutcome.CORRECTED and tried["verdict"] != Decision.FAIL

    @property
    def labels_show_a_loss(self) -> bool:
        in_f1 = self.f1_loss >= MIN_MEASURED_LOSS and self.f1_loss_low > 0 and self.n_units >= MIN_UNITS
        return in_f1 or any(map(is_shown, self.class_losses))

    def labels_point_to(self, size: float) -> bool:
        return self.f1_loss >= size or any(row["loss"] >= size for row in self.class_losses)

    @property
    def many_calls_changed(self) -> bool:
        return (
            self.acceptance is not None and not self.acceptance["n_failed"] and self.acceptance["changed"] >= LARGE_LOSS
        )

    @property
    def rules_out_a_loss(self) -> bool:
        if self.acceptance is not None:
            return self.decided(Decision.PASS)
        every_class = len(self.class_losses) == self.n_classes
        return every_class and all(row["loss_high"] <= MAX_LOSS for row in self.class_losses)


def harm_of(evidence: Evidence) -> Harm:
    """A loss that is shown to exceed its margin fails the model. So beside a pass, a loss is open at worst."""
    if evidence.decided(Decision.FAIL) or (evidence.labels_show_a_loss and not evidence.decided(Decision.PASS)):
        return Harm.SHOWN
    if evidence.labels_point_to(LARGE_LOSS):
        return Harm.LARGE_UNSURE
    if evidence.rules_out_a_loss:
        return Harm.OPEN if evidence.labels_point_to(MIN_CLASS_LOSS) else Harm.RULED_OUT
    if evidence.many_calls_changed:
        return Harm.LARGE_UNSURE
    if evidence.estimated_loss >= LARGE_LOSS and evidence.n_units < MIN_UNITS:
        return Harm.LARGE_UNSURE
    return Harm.ESTIMATED if evidence.estimated_loss >= MIN_ESTIMATED_LOSS else Harm.OPEN


def _remedy(evidence: Evidence, harm: Harm) -> Step:
    """Class mix can mislead an estimate, but explains neither a loss within a class nor a changed call."""
    if harm == Harm.ESTIMATED and not evidence.rescanned and list(evidence.causes[:1]) == [Cause.CLASS_MIX]:
        return Step.READ_EQUAL_MIX
    if evidence.correctable:
        return Step.APPLY_CORRECTION
    for cause in evidence.causes:
        if cause in REMEDIES and (evidence.trainable or REMEDIES[cause] not in NEED_TRAINING):
            return REMEDIES[cause]
    if evidence.rescanned:
        return Step.CORRECT if evidence.correction is None else Step.RETRAIN
    return Step.RETRAIN if evidence.trainable else Step.RESCAN_AND_CORRECT


def _what_to_collect(evidence: Evidence) -> Step:
    for step in HOLD_UPS:
        if evidence.is_held_up_by(step):
            return step
    if evidence.rescanned:
        return Step.ADD_RESCANS
    if evidence.shift == ShiftVerdict.TOO_FEW:
        return Step.ADD_SPECIMENS
    if evidence.class_losses:
        return Step.ADD_LABELLED
    return Step.LABEL if evidence.shift == ShiftVerdict.SHIFT else Step.RESCAN_OR_LABEL


def next_step_of(evidence: Evidence) -> Step:
    harm = harm_of(evidence)
    if evidence.unfit:
        return Step.IMPROVE_MODEL
    if harm == Harm.RULED_OUT:
        return Step.NOTHING
    if harm == Harm.LARGE_UNSURE:
        return Step.CONFIRM_LOSS
    if evidence.rules_out_a_loss:
        return Step.WEIGH_LOSS
    if harm == Harm.OPEN:
        return _what_to_collect(evidence)
    return _remedy(evidence, harm)

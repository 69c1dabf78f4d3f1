"""The verdicts and designs of an acceptance test, and all next steps. Their wording is in `scanshift.report`."""

from enum import StrEnum
from typing import Any

# By the protocol's key. Flags are declared without NumPy, so these stand here and not with the rules.
DEFAULT_MARGINS: dict[str, Any] = {
    "max_changed": 0.05,
    "max_changed_per_call": 0.15,
    "max_loss": 0.05,
    "max_any_grade": 0.15,  # `max_changed`, for any change of a named grade
    "max_major": 0.01,
    "major_steps": 2,
    "looks": 1,
}


class Decision(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    UNDECIDED = "undecided"


class Design(StrEnum):
    RESCANS = "rescans"
    REPEATS = "rescans with repeats"
    LABELLED = "other cases, labelled"
    UNLABELLED = "other cases, unlabelled"
    DRAWN = "drawn rescans"
    SEQUENTIAL = "consecutive rescans, judged sequentially"

    @property
    def is_sequential(self) -> bool:
        """Whether cases are added until the test decides."""
        return self in (Design.DRAWN, Design.SEQUENTIAL)


class OutputKind(StrEnum):
    """What a model gives."""

    CALL = "call"  # one of two
    GRADES = "grades"
    CLASSES = "classes"  # more than two, in no order
    MEASUREMENT = "measurement"


class Step(StrEnum):
    """What to do next. An acceptance test gives one of the first group. A study knows more, such as the cause."""

    SIGN_OFF = "sign_off"
    CORRECT = "correct"
    NOISY_REFERENCE = "noisy_reference"  # failed, but repeats on the reference would fail too
    RESCAN_TO_CORRECT = "rescan_to_correct"  # failed on other cases, whose mix may be the cause
    MORE_RESCANS = "more_rescans"
    MORE_LABELLED = "more_labelled"
    MISSING_CALL = "missing_call"
    MEND_FAILED_SCANS = "mend_failed_scans"
    MORE_REPEATS = "more_repeats"
    AT_THE_MARGIN = "at_the_margin"
    RESCANS_OR_LABELS = "rescans_or_labels"
    GIVE_CUTOFF = "give_cutoff"  # `compare` had to assume one
    MATCH_ROWS = "match_rows"  # `compare` had to take each specimen's mean
    TOO_FEW_BORDERLINE = "too_few_borderline"  # the rescans are more clear-cut than the reference's other cases
    FRESH_RESCANS = "fresh_rescans"  # the correction was fitted on every rescanned patient
    UNSTEADY_SCANNER = "unsteady_scanner"  # failed only because two scans on the new scanner disagree
    REGISTRATION = "registration"  # would fail, but imperfect registration alone changes that many calls
    LOOKS_HARMFUL = "looks_harmful"  # the criteria are met, and a sequential check is beyond its margin unproven
    NEXT_ROUND = "next_round"  # of drawn rescans
    ROUND_OPEN = "round_open"  # listed slides are still absent
    ARCHIVE_USED_UP = "archive_used_up"

    NOTHING = "nothing"
    IMPROVE_MODEL = "improve_model"
    CALIBRATE = "calibrate"
    CHECK_FOCUS = "check_focus"
    CHECK_SCALE = "check_scale"
    TRAIN_WITH_TURNS = "train_with_turns"
    READ_EQUAL_MIX = "read_equal_mix"
    APPLY_CORRECTION = "apply_correction"
    RESCAN_AND_CORRECT = "rescan_and_correct"
    RETRAIN = "retrain"
    WEIGH_LOSS = "weigh_loss"
    CONFIRM_LOSS = "confirm_loss"
    ADD_RESCANS = "add_rescans"
    ADD_LABELLED = "add_labelled"
    ADD_SPECIMENS = "add_specimens"
    LABEL = "label"
    RESCAN_OR_LABEL = "rescan_or_label"


class Kind(StrEnum):
    """What a criterion limits."""

    CHANGED = "changed"
    CHANGED_IN_CALL = "changed_in_call"
    EXCESS = "excess"
    EXCESS_IN_CALL = "excess_in_call"
    NET_CHANGE = "net_change"
    NET_MOVE = "net_move"
    SENSITIVITY_LOSS = "sensitivity_loss"
    SPECIFICITY_LOSS = "specificity_loss"
    MAJOR = "major"  # changes of grade
    PATIENTS_CHANGED = "patients_changed"  # in their highest call
    CHANGED_IN_NEW_CALL = "changed_in_new_call"
    NEW_REPEATS = "new_repeats"  # changed between two scans on the new scanner
    BIAS = "bias"  # the size of the mean difference, in the measurement's unit


class Check(StrEnum):
    """Harm that fails a scanner if it is shown. A protocol's `require` makes it a criterion."""

    LOSS = "loss"
    PATIENTS = "patients"
    NEW_CALLS = "new_calls"
    SUBGROUPS = "subgroups"
    NEW_REPEATS = "new_repeats"
    MAJOR = "major"
    BIAS = "bias"


class Role(StrEnum):
    CRITERION = "criterion"
    CHECK = "check"


class Measure(StrEnum):
    """A figure that describes, and decides nothing."""

    CONCORDANCE = "concordance"
    KAPPA = "kappa"
    REPEATS_CHANGED = "repeats_changed"
    CALL_SHARE = "call_share"
    SENSITIVITY = "sensitivity"
    SPECIFICITY = "specificity"
    SENSITIVITY_LOSS = "sensitivity_loss"
    SPECIFICITY_LOSS = "specificity_loss"
    BLAND_ALTMAN = "bland_altman"  # the mean difference, between its limits of agreement
    POSITIVE_AGREEMENT = "positive_agreement"  # of the reference's positive calls, the share that stays
    NEGATIVE_AGREEMENT = "negative_agreement"
    WEIGHTED_KAPPA = "weighted_kappa"
    SLOPE = "slope"  # of a measurement's regression line
    INTERCEPT = "intercept"


class LeftOut(StrEnum):
    NOT_RESCANNED = "not rescanned"
    NOT_ON_REFERENCE = "not on the reference"
    NO_REFERENCE_SCORE = "no score on the reference"
    NOT_FOUND = "not found"  # a drawn slide
    FITTED_ON = "used to fit the correction"

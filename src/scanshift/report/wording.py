"""A study's decisions in words, for its tables, its report and the terminal. It draws nothing."""

import textwrap

import pandas as pd

from scanshift.base.acceptance_terms import Step
from scanshift.base.tables import Row
from scanshift.base.terms import Harm
from scanshift.report.criterion_words import percent_limits

MEASURED = "F1, measured"  # in the column `loss_kind`
TERMINAL_WIDTH = 100
LARGE_UNSURE = "The harm is large as measured, but on {n:,.0f} test specimens it is unsure."
NO_MODEL = (
    "No model was tested. A shift does not show that a model is harmed, and no evidence of one does not show that it "
    "is safe. To decide that, give a study your model, or run `scanshift accept` on its scores."
)

NEXT_STEPS = {
    Step.NOTHING: "None.",
    Step.IMPROVE_MODEL: "Improve the model first: it cannot tell the classes apart on its own scanner.",
    Step.CALIBRATE: "Calibrate for this scanner.",
    Step.CHECK_FOCUS: "Check focus and µm/px, or train with slides from this scanner.",
    Step.CHECK_SCALE: "Check this scanner's µm/px, and set `patches.mpp` so that both show the same field of view.",
    Step.TRAIN_WITH_TURNS: "Train with `patches: {{orientation: random}}`.",
    Step.READ_EQUAL_MIX: "The cases differ, not the scanner: read the tests at equal class mix.",
    Step.CORRECT: "Try `scanshift correct` on the rescans, or train with slides from this scanner.",
    Step.APPLY_CORRECTION: "Apply the correction, and test the corrected model on fresh rescans.",
    Step.RESCAN_AND_CORRECT: "Scan some slides on both scanners, so that a correction can be fitted.",
    Step.RETRAIN: "Train with slides from this scanner, or try calibration.",
    Step.WEIGH_LOSS: "The margins are met, but the labels point to a loss. Judge that too, with `max_loss`.",
    Step.CONFIRM_LOSS: "Do not go live yet. The loss is large but unsure: add {more} test specimens to settle it.",
    Step.GIVE_CUTOFF: "Give the model's cut-off with --cutoff: a loss can hide at any other.",
    Step.MATCH_ROWS: "Say which rows show the same image with --match: a mean score can hide changed calls.",
    Step.MEND_FAILED_SCANS: "Find out why some rescans failed or could not be registered.",
    Step.ADD_RESCANS: "Rescan {more} test specimens: a loss is neither shown nor ruled out.",
    Step.ADD_LABELLED: "Add labelled test specimens: a loss is neither shown nor ruled out.",
    Step.ADD_SPECIMENS: "Add test specimens: a verdict needs {count} on both scanners, or more if they are not paired.",
    Step.LABEL: "Label some test specimens to measure the loss.",
    Step.RESCAN_OR_LABEL: "Scan the same slides on both scanners, or label some: nothing here can rule out a loss.",
}


def next_step_text(step: Step, count: float | None = None) -> str:
    """`count` is the number of specimens that the step asks for, where that is known.

    >>> next_step_text(Step.ADD_RESCANS, 53)
    'Rescan about 53 more test specimens: a loss is neither shown nor ruled out.'
    """
    if count is None or pd.isna(count):
        return NEXT_STEPS[step].format(more="more", count="more")
    return NEXT_STEPS[step].format(more=f"about {count:,.0f} more", count=f"{count:.0f}")


def points(row: Row, column: str, *, gain: bool = False) -> str:
    """A loss with its limits, as every page shows one; or the same with its sign turned, as a `gain`."""
    value, low, high = (row[column + end] for end in ("", "_low", "_high"))
    if gain:
        value, low, high = -value, -high, -low
    return f"{100 * value:z.1f} points{percent_limits(low, high)}"


def losses_text(row: Row, class_measure: str, cases: str) -> str:
    """What a row of `summary` says is lost, as a sentence. `class_measure` names the score of its `worst_class`."""
    if pd.isna(row["loss"]):
        return ""
    if row["loss_kind"] != MEASURED:
        change = f"Without labels, its accuracy is estimated to change by {-100 * row['loss']:+z.0f} points."
        return f"{change} An estimate cannot rule out a loss."
    gain = row["loss"] < 0
    text = f"On all labelled test {cases}, it {'gains' if gain else 'loses'} {points(row, 'loss', gain=gain)} of F1."
    return f"{text} It loses {points(row, 'class_loss')} of {class_measure}." if row["class_loss"] > 0 else text


def brief_loss(row: Row) -> str:
    """The same in a few words."""
    if row["harm"] == Harm.RULED_OUT:
        return "a loss is ruled out"
    if row["harm"] == Harm.OPEN:
        return "a loss is not ruled out"
    if row["harm"] == Harm.LARGE_UNSURE:
        return "the loss is large but unsure"
    if row["harm"] == Harm.ESTIMATED:
        return f"loses an estimated {100 * row['loss']:.0f} points of accuracy"
    if row["class_loss"] > 0:
        return f"loses {100 * row['class_loss']:.1f} points in the class “{row['worst_class']}”"
    return ""


def note_lines(notes: pd.DataFrame) -> list[str]:
    """The table `notes`, for the terminal."""
    texts = [f"Warning: {row.text}" if row.level == "warning" else str(row.text) for row in notes.itertuples()]
    return [wrapped(text, "") for text in texts]


def wrapped(text: str, indent: str) -> str:
    """A paragraph for the terminal. Flags and paths stay whole."""
    return textwrap.fill(
        text,
        TERMINAL_WIDTH,
        initial_indent=indent,
        subsequent_indent="  ",
        break_on_hyphens=False,
        break_long_words=False,
    )

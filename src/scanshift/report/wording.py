"""A study's decisions in words, for its tables, its report and the terminal. It draws nothing."""

import textwrap
from collections.abc import Mapping
from typing import Any

import pandas as pd

from scanshift.base.terms import Harm, NextStep

MEASURED = "F1, measured"  # in the column `loss_kind`
TERMINAL_WIDTH = 100
LARGE_UNSURE = "The harm is large as measured, but on {n:,.0f} test specimens it is unsure."
NO_MODEL = (
    "No model was tested. A shift does not show that a model is harmed, and no evidence of one does not show that it "
    "is safe. To decide that, give a study your model, or run `scanshift accept` on its scores."
)

NEXT_STEPS = {
    NextStep.NOTHING: "None.",
    NextStep.IMPROVE_MODEL: "Improve the model first: it cannot tell the classes apart on its own scanner.",
    NextStep.CALIBRATE: "Calibrate for this scanner.",
    NextStep.CHECK_FOCUS: "Check focus and µm/px, or train with slides from this scanner.",
    NextStep.CHECK_SCALE: "Check this scanner's µm/px, and set `patches.mpp` so that both show the same field of view.",
    NextStep.TRAIN_WITH_TURNS: "Train with `patches: {{orientation: random}}`.",
    NextStep.READ_EQUAL_MIX: "The cases differ, not the scanner: read the tests at equal class mix.",
    NextStep.CORRECT: "Try `scanshift correct` on the rescans, or train with slides from this scanner.",
    NextStep.APPLY_CORRECTION: "Apply the correction, and test the corrected model on fresh rescans.",
    NextStep.RESCAN_AND_CORRECT: "Scan some slides on both scanners, so that a correction can be fitted.",
    NextStep.RETRAIN: "Train with slides from this scanner, or try calibration.",
    NextStep.WEIGH_LOSS: "The margins are met, but the labels point to a loss. Judge that too, with `max_loss`.",
    NextStep.CONFIRM_LOSS: "Do not go live yet. The loss is large but unsure: add {more} test specimens to settle it.",
    NextStep.GIVE_CUTOFF: "Give the model's cut-off with --cutoff: a loss can hide at any other.",
    NextStep.MATCH_ROWS: "Say which rows show the same image with --match: a mean score can hide changed calls.",
    NextStep.MEND_FAILED_SCANS: "Find out why some rescans failed or could not be registered.",
    NextStep.ADD_RESCANS: "Rescan {more} test specimens: a loss is neither shown nor ruled out.",
    NextStep.ADD_LABELLED: "Add labelled test specimens: a loss is neither shown nor ruled out.",
    NextStep.ADD_SPECIMENS: "Add test specimens: a verdict needs {count} on both scanners, or more if they are not "
    "paired.",
    NextStep.LABEL: "Label some test specimens to measure the loss.",
    NextStep.RESCAN_OR_LABEL: "Scan the same slides on both scanners, or label some: nothing here can rule out a loss.",
}


def next_step_text(step: NextStep, count: float | None = None) -> str:
    """`count` is the number of specimens that the step asks for, where that is known.

    >>> next_step_text(NextStep.ADD_RESCANS, 53)
    'Rescan about 53 more test specimens: a loss is neither shown nor ruled out.'
    """
    if count is None or pd.isna(count):
        return NEXT_STEPS[step].format(more="more", count="more")
    return NEXT_STEPS[step].format(more=f"about {count:,.0f} more", count=f"{count:.0f}")


def _points(row: Mapping[str, Any], column: str) -> str:
    value, low, high = (100 * row[column + end] for end in ("", "_low", "_high"))
    amount = "1 point" if round(value) == 1 else f"{value:z.0f} points"
    return amount if pd.isna(low) else f"{amount} ({low:z.0f} to {high:z.0f})"


def losses_text(row: Mapping[str, Any], class_measure: str, cases: str) -> str:
    """What a row of `summary` says is lost, as a sentence. `class_measure` names the score of its `worst_class`."""
    if pd.isna(row["loss"]):
        return ""
    if row["loss_kind"] != MEASURED:
        change = f"Without labels, its accuracy is estimated to change by {-100 * row['loss']:+z.0f} points."
        return f"{change} An estimate cannot rule out a loss."
    if row["loss"] >= 0:
        text = f"On all labelled test {cases}, it loses {_points(row, 'loss')} of F1"
    else:
        gain = {"gain": -row["loss"], "gain_low": -row["loss_high"], "gain_high": -row["loss_low"]}
        text = f"On all labelled test {cases}, it gains {_points(gain, 'gain')} of F1"
    if row["class_loss"] > 0:
        joint = "and" if row["loss"] >= 0 else "but loses"
        text += f", {joint} {_points(row, 'class_loss')} of {class_measure}"
    return f"{text}."


def brief_loss(row: Mapping[str, Any]) -> str:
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
        return f"loses {100 * row['class_loss']:.0f} points in the class “{row['worst_class']}”"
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

"""What to do after an acceptance test, in words for a laboratory."""

import shlex
from pathlib import PurePath

import pandas as pd

from scanshift.base.acceptance_terms import Decision, Design, Step
from scanshift.base.tables import Row
from scanshift.report.criterion_words import counted, given

STEPS = {
    Step.SIGN_OFF: "Print and sign this record. Once the model is live, watch the scanner with `scanshift monitor`.",
    Step.CORRECT: "Do not go live. Look at the changed slides, try `scanshift correct`, and then test the corrected "
    "model on fresh rescans.",
    Step.NOISY_REFERENCE: "Do not go live on this result. Repeated scans on {source} also change more calls than the "
    "margin allows, so the model is unsteady on one scanner too. If that is acceptable, plan a new test with "
    "--beyond-repeats.",
    Step.UNSTEADY_SCANNER: "Do not go live. Two scans of one slide on {target} disagree or fail too often, which no "
    "correction mends. Have the scanner checked, and then test it again.",
    Step.RESCAN_TO_CORRECT: "Do not go live. The cause is the scanner or a different mix of cases. Rescan slides on "
    "both scanners to tell which, and try `scanshift correct` on them.",
    Step.MORE_RESCANS: "Rescan about {more} more {patients}, which would probably settle it.",
    Step.MORE_LABELLED: "Label about {more} more {patients} on each scanner, which would probably settle it. Rescans "
    "usually need far fewer.",
    Step.MISSING_CALL: "Some criterion has no cases, so nothing is known about it. Keep collecting until it "
    "has some{about}.",
    Step.MEND_FAILED_SCANS: "The failed scans alone stand in the way of a pass, and more cases would not help. Find "
    "out why they failed, and then test again.",
    Step.MORE_REPEATS: "Scan the remaining slides a second time on {source}. A change without a repeat is not excused.",
    Step.AT_THE_MARGIN: "The result lies so near the margin that no feasible number of cases would settle it. Treat "
    "it as not passed, and try `scanshift correct`.",
    Step.RESCANS_OR_LABELS: "Scan the same slides on both scanners (`scanshift plan` says how many; no labels are "
    "needed), or add the labels of both scanners' cases.",
    Step.GIVE_CUTOFF: "The margins are met at a cut-off of 0.5, which was assumed. Give the model's own with --cutoff: "
    "a loss can hide at any other.",
    Step.MATCH_ROWS: "The margins are met by each specimen's mean score, which can hide changed calls. Name the "
    "columns that mark the same image on both scanners with --match, or use `scanshift accept --aggregate`.",
    Step.TOO_FEW_BORDERLINE: "Do not go live on these rescans. Rescan consecutive cases, the borderline ones "
    "included, or let `scanshift draw` choose the slides from your archive.",
    Step.FRESH_RESCANS: "Rescan other patients on {target}, and judge those with the correction. `scanshift draw` "
    "chooses them from your archive.",
    Step.REGISTRATION: "Do not go live on this result. Laying two scans over one another is never exact, and that "
    "alone changes about as many patch calls. Judge the model by its calls on whole slides.",
    Step.LOOKS_HARMFUL: "The criteria are met, but a check for harm lies beyond its margin. Do not go live until that "
    "is settled. Keep rescanning{about}.",
    Step.NEXT_ROUND: "Rescan the {listed}. Add their scores to your table of rescans, and run this command again.",
    Step.ROUND_OPEN: "This round is not complete. Rescan the {listed}, add their scores, and run this command again. "
    "If a slide cannot be found, write `not found` as its score.",
    Step.ARCHIVE_USED_UP: "The archive has no more cases to draw from{about}. Export it again once it has grown, and "
    "carry on with `scanshift draw` NEW_EXPORT --out {folder} --extend. The rescans so far still count.",
}
MANY_PATIENTS = 2000
SO_MANY = "It takes so many because an estimate lies close to its margin. A correction may move it away."
TOPPING_UP = (Step.MORE_RESCANS, Step.MORE_LABELLED, Step.MISSING_CALL, Step.LOOKS_HARMFUL)
CONSECUTIVE = "Take consecutive cases, since choosing them by their call biases the result."
SECOND_LOOK = (
    "Judging the series again with more cases is a second look, and every look adds to the 5% risk of passing a "
    "harmful scanner."
)
GO_SEQUENTIAL = (
    "So go on with the sequential test, which may be repeated as often as cases are added: give --sequential, or "
    "`sequential: true` in a protocol. The risk then stays below 7%, and would have stayed at 5% from the start."
)
PLAN_LOOKS = "Next time, say at the start how often you will judge it, such as twice with --looks 2."
LATER_LOOK = "The limits allow for judging this series {looks} times in all, this one included."
ANY_LOOK = "This test may be repeated as often as cases are added."


def _on_judging_again(move: Row) -> str:
    if move["design"] == Design.SEQUENTIAL:
        return ANY_LOOK
    if move["looks"] > 1:
        return LATER_LOOK.format(looks=int(move["looks"]))
    can_go_on = move["design"] == Design.RESCANS and move["level"] == "slide"
    return f"{SECOND_LOOK} {GO_SEQUENTIAL if can_go_on else PLAN_LOOKS}"


def _step(move: Row, drawn: Row) -> str:
    more, step = given(move, "more_needed"), move["next_step"]
    patients, count, about = "patient" if more == 1 else "patients", "", ""
    if more is not None:
        count = f"{more:,.0f}"
        about = f": perhaps {count} more {patients}, if such cases are as rare as they seem"
        if step in (Step.ARCHIVE_USED_UP, Step.LOOKS_HARMFUL):
            about = f", and about {count} more {patients} would probably settle it"
    listed = "slides in to_rescan.csv"
    if drawn.get("n_next"):
        listed = f"{counted(drawn['n_next'], 'slide', 'slides')} in {drawn['list']}"
    folder = shlex.quote(PurePath(drawn.get("folder", "DIR")).as_posix())
    scanners = {"source": move["source"], "target": move["target"]}
    return STEPS[step].format(**scanners, more=count, patients=patients, about=about, listed=listed, folder=folder)


def advice(move: Row, drawn: Row | None = None) -> str:
    """For a row of `acceptance`. `drawn` is what the provenance says of drawn rescans."""
    step, parts = move["next_step"], [_step(move, drawn or {})]
    if step == Step.MORE_RESCANS and pd.notna(move["more_needed"]) and move["more_needed"] > MANY_PATIENTS:
        parts.append(SO_MANY)
    if step in TOPPING_UP and move["design"] != Design.DRAWN:
        parts += [CONSECUTIVE, _on_judging_again(move)]
    if step == Step.RESCANS_OR_LABELS:
        parts.append(CONSECUTIVE)
    if move["design"] == Design.LABELLED and move["verdict"] == Decision.PASS:
        parts.insert(0, "This holds only if both scanners saw a like mix of cases.")
    return " ".join(parts)

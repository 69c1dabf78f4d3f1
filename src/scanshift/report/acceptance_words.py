"""An acceptance verdict in words, for the report and the terminal. It draws nothing, and so imports quickly."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from scanshift.base.acceptance_terms import Decision, Design, Kind, Step
from scanshift.base.tables import Row, select

WORST_FIRST = (Decision.FAIL, Decision.UNDECIDED, Decision.PASS)
PLURALS = {"slide": "slides", "patch": "patches"}
SHARES = (Kind.CHANGED, Kind.CHANGED_IN_CALL)  # the other criteria are differences, in percentage points
MISSING = "–"
MAX_NAMED = 3
MAX_DIGITS = 5

CRITERIA = {
    Kind.CHANGED: "changed calls",
    Kind.CHANGED_IN_CALL: "changed among {call} calls",
    Kind.EXCESS: "changed beyond repeats",
    Kind.EXCESS_IN_CALL: "changed beyond repeats among {call} calls",
    Kind.NET_CHANGE: "net change in the share of {call} calls",
    Kind.NET_MOVE: "net share of scores that rose or fell",
    Kind.SENSITIVITY_LOSS: "loss in sensitivity{of}",
    Kind.SPECIFICITY_LOSS: "loss in specificity{of}",
}
STEPS = {
    Step.SIGN_OFF: "Print and sign this record. Once the model is live, watch the scanner with `scanshift monitor`.",
    Step.CORRECT: "Do not go live. Look at the changed slides, try `scanshift correct`, and then test the corrected "
    "model on fresh rescans.",
    Step.NOISY_REFERENCE: "Do not go live on this result. Repeated scans on {source} also change more calls than the "
    "margin allows, so the model is unsteady on one scanner too. If that is acceptable, plan a new test with "
    "--beyond-repeats.",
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
}
MANY_PATIENTS = 2000
SO_MANY = "It takes so many because an estimate lies close to its margin. A correction may move it away."
TOPPING_UP = (Step.MORE_RESCANS, Step.MORE_LABELLED, Step.MISSING_CALL)
CONSECUTIVE = "Take consecutive cases, since choosing them by their call biases the result."
SECOND_LOOK = (
    "Testing again with more cases is a second look, which raises the chance of a false pass from 5% to about 7%. "
    "To avoid that, choose 2 looks before the first one."
)
LATER_LOOK = "The limits allow for {looks} looks in all, this one included."


def moves(acceptance: pd.DataFrame) -> list[dict[Any, Any]]:
    """A row for each model and new scanner, the worst verdict first."""
    return sorted(acceptance.to_dict("records"), key=lambda row: WORST_FIRST.index(row["verdict"]))


def rows_of(table: pd.DataFrame, move: Row) -> pd.DataFrame:
    return select(table, model=move["model"], source=move["source"], target=move["target"])


def title(move: Row) -> str:
    return f"model '{move['model']}' on scanner '{move['target']}', against '{move['source']}'"


def counted(count: float, one: str, many: str) -> str:
    return f"{count:,.0f} {one if count == 1 else many}"


def of_call(call: Any) -> str:
    """Sensitivity is that of the positive call, unless another is named."""
    return "" if pd.isna(call) or call == "positive" else f" for {call}"


def criterion_name(criterion: Row) -> str:
    call = criterion["call"] if criterion["call"] in ("positive", "negative") else f"“{criterion['call']}”"
    return CRITERIA[criterion["criterion"]].format(call=call, of=of_call(criterion["call"]))


def rounded_percent(share: float, outwards: Callable[[float], int], digits: int = 1) -> float:
    """A limit in percent. `outwards` is `math.floor` for a lower one, and `math.ceil` for an upper one."""
    return outwards(round(100 * share * 10**digits, 6)) / 10**digits


def limit(share: float, outwards: Callable[[float], int]) -> str:
    return f"{rounded_percent(share, outwards):.1f}%"


def changed_share(row: Row) -> str:
    """The columns `changed`, `changed_low` and `changed_high` of any table."""
    if pd.isna(row["changed"]):
        return MISSING
    return f"{row['changed']:.1%} ({limit(row['changed_low'], math.floor)} to {limit(row['changed_high'], math.ceil)})"


def _beside_margin(value: float, margin: float, outwards: Callable[[float], int]) -> str:
    """In percent, with as many digits as it takes to read on its own side of the margin."""
    for digits in range(1, MAX_DIGITS + 1):
        shown = rounded_percent(value, outwards, digits)
        if (shown > round(100 * margin, 9)) == (value > margin):
            break
    return f"{shown:z.{digits}f}"


def amounts(criterion: Row) -> dict[str, str]:
    """Limits are rounded outwards."""
    unit = "%" if criterion["criterion"] in SHARES else " points"
    return {
        "estimate": f"{100 * criterion['estimate']:z.1f}{unit}" if criterion["n_units"] else "no cases",
        "low": _beside_margin(criterion["low"], criterion["margin"], math.floor) + unit,
        "high": _beside_margin(criterion["high"], criterion["margin"], math.ceil) + unit,
        "margin": f"{100 * criterion['margin']:g}{unit}",
    }


def _against_margin(criterion: Row) -> str:
    return {
        Decision.PASS: "at most {high}, within the margin of {margin}",
        Decision.FAIL: "at least {low}, beyond the margin of {margin}",
        Decision.UNDECIDED: "possibly as much as {high}, and the margin is {margin}",
    }[criterion["verdict"]].format(**amounts(criterion))


def _what_was_seen(move: Row) -> str:
    cases = counted(move["n_cases"], move["level"], PLURALS[move["level"]])
    if move["design"] in (Design.LABELLED, Design.UNLABELLED):
        return (
            f"{counted(move['n_units'], 'patient', 'patients')} on {move['target']} were compared with "
            f"{move['n_reference_units']:,.0f} others on {move['source']}"
        )
    verb = "changed their call" if move["n_changed"] != 1 else "changed its call"
    if not pd.isna(move["tolerance"]):
        moved = f"moved by more than {move['tolerance']:g}"
        verb = moved if pd.isna(move["cutoff"]) else f"{verb} or {moved}"
    share = f"{move['changed']:.1%}"
    if move["n_units"] != move["n_cases"]:
        share += f" on average over {counted(move['n_units'], 'patient', 'patients')}"
    return f"{move['n_changed']:,.0f} of {cases} {verb} ({share})"


def _sentences(move: Row, criteria: pd.DataFrame) -> Iterator[str]:
    rows = criteria.to_dict("records")
    if rows and rows[0]["criterion"] == Kind.CHANGED:
        yield f"{_what_was_seen(move)}: the true share is {_against_margin(rows.pop(0))}."
    else:
        yield f"{_what_was_seen(move)}."
    if move["design"] == Design.UNLABELLED:
        yield "Without rescans or labels, nothing can show that the calls are right, so this design cannot pass."
    if not pd.isna(move["repeats_changed"]):
        yield f"Between repeated scans on {move['source']}, {move['repeats_changed']:.1%} changed."
    if move["n_failed"]:
        yield f"{counted(move['n_failed'], 'scan', 'scans')} gave no score, which counts against the new scanner."
    deciding = [row for row in rows if row["verdict"] == move["verdict"]]
    if move["verdict"] == Decision.PASS and len(rows) < len(criteria):
        yield from ["The other criteria are met too."] if rows else []
        return
    # Losses come first: the calls' own shares mostly repeat what the first sentence said.
    deciding.sort(key=lambda row: row["criterion"] in (Kind.CHANGED_IN_CALL, Kind.EXCESS_IN_CALL))
    for row in deciding[:MAX_NAMED]:
        name = criterion_name(row)
        found = f"{amounts(row)['estimate']}, {_against_margin(row)}" if row["n_units"] else "no cases"
        yield f"{name[0].upper()}{name[1:]}: {found}."
    if len(deciding) > MAX_NAMED:
        yield f"The same holds for {counted(len(deciding) - MAX_NAMED, 'more criterion', 'more criteria')}."
    if move["next_step"] in TOPPING_UP and (criteria["estimate"] > criteria["margin"]).any():
        yield "An estimate is beyond its margin, so adding cases is more likely to end in a fail than in a pass."


def reason(move: Row, criteria: pd.DataFrame) -> str:
    """The count of changed calls with its limit and margin, and any other criterion that decided the verdict."""
    return " ".join(_sentences(move, rows_of(criteria, move)))


def advice(move: Row) -> str:
    more = move["more_needed"]
    patients = "patient" if more == 1 else "patients"
    about = "" if pd.isna(more) else f": perhaps {more:,.0f} more {patients}, if such cases are as rare as they seem"
    count = "" if pd.isna(more) else f"{more:,.0f}"
    parts = [STEPS[move["next_step"]].format(source=move["source"], more=count, patients=patients, about=about)]
    if move["next_step"] == Step.MORE_RESCANS and more > MANY_PATIENTS:
        parts.append(SO_MANY)
    if move["next_step"] in TOPPING_UP:
        parts += [CONSECUTIVE, SECOND_LOOK if move["looks"] == 1 else LATER_LOOK.format(looks=int(move["looks"]))]
    if move["next_step"] == Step.RESCANS_OR_LABELS:
        parts.append(CONSECUTIVE)
    if move["design"] == Design.LABELLED and move["verdict"] == Decision.PASS:
        parts.insert(0, "This holds only if both scanners saw a like mix of cases.")
    return " ".join(parts)

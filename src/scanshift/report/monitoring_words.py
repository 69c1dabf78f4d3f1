"""What monitoring found on a scanner, and what to do, in words for the page and the terminal."""

from collections.abc import Iterator

import pandas as pd

from scanshift.base.monitoring_terms import Controls, State
from scanshift.base.tables import Row, select

RESCAN = (
    "Rescan slides from the baseline; `scanshift plan` says how many. Run `scanshift accept` on their old and new "
    "scores, and `scanshift correct` if that does not pass."
)
CONTROLS = {
    Controls.MOVED: "The control slides moved too, so the scanner or its software has changed.",
    Controls.STEADY: "The control slides did not share that shift, so the cases or their staining changed.",
    Controls.UNSURE: "The control slides neither show nor exclude that shift.",
    Controls.NONE: "Without control slides, a change in the scanner cannot be told from one in the cases.",
}


def scanners_in(monitored: pd.DataFrame, alarms: pd.DataFrame) -> Iterator[tuple[Row, list[Row]]]:
    """Each scanner, the gravest first, with the alarms that gave its finding."""
    for state in State:
        for row in select(monitored, finding=state).to_dict("records"):
            yield row, list(select(alarms, scanner=row["scanner"], finding=state).to_dict("records"))


def _is_of_controls(alarm: Row) -> bool:
    return bool(alarm["signal"].startswith("controls"))


def _onset(alarm: Row) -> str:
    """Control slides show a change only when they are next scanned."""
    if _is_of_controls(alarm):
        return f"between the control scans of {alarm['change_date']} and the ones before"
    return f"on {alarm['change_date']}"


def _review(alarms: list[Row]) -> str:
    first = min(alarms, key=lambda alarm: (alarm["change_date"], not _is_of_controls(alarm)))
    before = "the last control scans before " if _is_of_controls(first) else ""
    return f"Review the cases since {before}{first['change_date']}."


def _alarm(alarms: list[Row]) -> str:
    alarm = alarms[0]
    text = f"Alarm on {alarm['date']} ({alarm['signal']}). The change probably began {_onset(alarm)}."
    if _is_of_controls(alarm):
        text += " The same glass now gives other values, so the scanner or its software changed, or the slides faded."
    elif alarm["finding"] == State.SCANNER:
        text += f" {CONTROLS[Controls.MOVED]}"
    else:
        text += f" {CONTROLS[alarm['controls']]}"
    if all(pd.notna(own["end_date"]) for own in alarms):
        text += f" The charts have been calm again since {max(own['end_date'] for own in alarms)}."
    return text


def reason(row: Row, alarms: list[Row]) -> str:
    if alarms:
        return _alarm(alarms)
    if row["finding"] == State.NOT_WATCHED:
        return row["reason"]
    text = (
        f"No chart passed its limit in {row['n_cases']:,.0f} cases and {row['n_control_scans']:,.0f} scans of control "
        f"slides, up to {row['last_date']}. That does not show the scanner to be unchanged."
    )
    if pd.notna(row["detectable"]):
        return f"{text} A lasting shift under {row['detectable']:.2f} standard deviations is mostly missed."
    return f"{text} Only the control slides are charted. {row['reason']}"


def next_step(row: Row, alarms: list[Row]) -> str:
    match row["finding"]:
        case State.SCANNER:
            return f"{RESCAN} {_review(alarms)}"
        case State.UNCLEAR:
            return f"{RESCAN} Those rescans also show whether it was the scanner."
        case State.CASES:
            return "Look at the case mix and the staining. If the change is meant to last, choose a later baseline."
        case State.NOT_WATCHED:
            return "Choose a baseline with more of its cases, and watch it by itself with --scanner."
    if not row["n_controls"]:
        return "Scan a few control slides every week, so that an alarm can tell the scanner from the cases."
    return "Run this again as the table grows."

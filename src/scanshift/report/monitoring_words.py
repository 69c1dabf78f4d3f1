"""What monitoring found on a scanner, and what to do, in words for the page and the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from scanshift.base.monitoring_terms import Controls, State
from scanshift.base.tables import Tables
from scanshift.report.wording import wrapped

Row = Mapping[str, Any]

RESCAN = (
    "Rescan slides from the baseline; `scanshift plan` says how many. Run `scanshift accept` on their old and new "
    "scores, and `scanshift correct` if that does not pass."
)
CLOSE = "Then close the alarm with a row in the file of --closed: scanner, date, reason and action."
CONTROLS = {
    Controls.MOVED: "The control slides moved too, so the scanner or its software has changed.",
    Controls.STEADY: "The control slides did not share that shift, so the cases or their staining changed.",
    Controls.UNSURE: "The control slides neither show nor exclude that shift.",
    Controls.NONE: "Without control slides, a change in the scanner cannot be told from one in the cases.",
}
NEXT = {
    State.UNCLEAR: f"{RESCAN} Those rescans also show whether it was the scanner. {CLOSE}",
    State.CASES: f"Look at the case mix and the staining. {CLOSE} If the change is meant to last, write 'new baseline' "
    "in its column 'then'.",
    State.FAILING: f"Find out why scans give no score, and see that those cases were read. {CLOSE}",
    State.SILENT: "See whether the scanner is in use, and whether its scores reach this table. If it has left service, "
    "add a row to the file of --closed: scanner, date, reason, action, and 'retired' in the column 'then'.",
    State.FEWER: f"See whether all its scans reach this table. {CLOSE} If the lower number is meant to last, write "
    "'new baseline' in its column 'then'.",
    State.NOT_WATCHED: "Choose a baseline with more of its cases and days. To give it one of its own, add a row to the "
    "file of --closed with 'new baseline' in the column 'then'.",
    State.NEW_BASELINE: "Keep scanning control slides, so that the new baseline holds them too.",
    State.RETIRED: "Nothing.",
}
RECENT = 7  # days
MAX_NAMED = 3  # odd days in a sentence


def name_of(row: Row) -> str:
    return row["scanner"] if pd.isna(row.get("model")) else f"{row['scanner']}, model {row['model']}"


def rows_of(frame: pd.DataFrame, line: Row) -> pd.DataFrame:
    """Those of one scanner and model."""
    is_model = frame["model"].isna() if pd.isna(line["model"]) else frame["model"] == line["model"]
    return frame[(frame["scanner"] == line["scanner"]) & is_model]


def is_open(alarm: Row) -> bool:
    return bool(pd.isna(alarm.get("closed")))


def lines_in(monitored: pd.DataFrame, alarms: pd.DataFrame) -> Iterator[tuple[Row, list[Row]]]:
    """Each scanner and model, the gravest first, with all its alarms."""
    for row in sorted(monitored.to_dict("records"), key=lambda own: list(State).index(own["finding"])):
        yield row, list(rows_of(alarms, row).to_dict("records"))


def _giving(finding: str, alarms: Sequence[Row]) -> list[Row]:
    return [alarm for alarm in alarms if is_open(alarm) and alarm["finding"] == finding]


def scanners_in(monitored: pd.DataFrame, alarms: pd.DataFrame) -> Iterator[tuple[Row, list[Row]]]:
    """Each scanner, the gravest first, with the alarms that gave its finding."""
    return ((row, _giving(row["finding"], own)) for row, own in lines_in(monitored, alarms))


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.095 else f"{share:.0%}"


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def size(alarm: Row) -> str:
    """Such as "Positives rose from 24% to 64%.", or "" for an alarm that has no size."""
    if pd.isna(alarm["counted"]):
        return ""
    shown = "{:,.0f}".format if alarm["finding"] == State.FEWER else percent
    before, since = shown(alarm["before"]), shown(alarm["since"])
    if before == since:
        return f"{_capitalised(alarm['counted'])} stayed at {before}."
    verb = "rose" if alarm["since"] > alarm["before"] else "fell"
    return f"{_capitalised(alarm['counted'])} {verb} from {before} to {since}."


def _is_of_controls(alarm: Row) -> bool:
    return bool(alarm["signal"].startswith("controls"))


def _is_silence(alarm: Row) -> bool:
    return bool(alarm["signal"] == "scans: silence")


def _onset(alarm: Row) -> str:
    """Control slides show a change only when they are next scanned."""
    if _is_of_controls(alarm):
        return f"between the control scans of {alarm['change_date']} and the ones before"
    return f"on {alarm['change_date']}"


def _review(alarms: Sequence[Row]) -> str:
    first = min(alarms, key=lambda alarm: (alarm["change_date"], not _is_of_controls(alarm)))
    before = "the last control scans before " if _is_of_controls(first) else ""
    return f"Review the cases since {before}{first['change_date']}."


def _sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def _alarm(alarms: Sequence[Row]) -> str:
    alarm = alarms[0]
    if _is_silence(alarm):
        return f"Alarm on {alarm['date']}: no score has come from {alarm['change_date']} on, which is too long a pause."
    opening = f"Alarm on {alarm['date']} ({alarm['signal']}). The change probably began {_onset(alarm)}."
    cause = calm = ""
    if _is_of_controls(alarm):
        cause = "The same glass now gives other values, so the scanner or its software changed, or the slides faded."
    elif alarm["finding"] == State.SCANNER:
        cause = CONTROLS[Controls.MOVED]
    elif pd.notna(alarm["controls"]):
        cause = CONTROLS[alarm["controls"]]
    if all(pd.notna(own["end_date"]) for own in alarms):
        calm = f"The charts have been calm again since {max(own['end_date'] for own in alarms)}."
    return _sentences(opening, size(alarm), cause, calm)


def _in_sight(row: Row) -> str:
    if pd.isna(row["detectable_share"]) or pd.notna(row["reason"]):
        return f"Only the control slides are charted. {row['reason']}"
    shares = f"from {percent(row['baseline_share'])} to {percent(row['detectable_share'])}"
    return f"For an alarm, {row['counted']} would have to rise {shares}, and stay there."


def _without_alarm(row: Row) -> str:
    match row["finding"]:
        case State.NOT_WATCHED:
            return row["reason"]
        case State.RETIRED:
            return "It has left service."
        case State.CLOSED:
            return "No scan has come since its alarm was closed."
        case State.NEW_BASELINE:
            end = "" if pd.isna(row["baseline_until"]) else f", and ends on {row['baseline_until']}"
            return (
                f"Its new baseline from {row['first_date']} has {row['n_baseline']:,.0f} scans{end}. Until it is "
                "complete, only failed scans and silence are watched: a change of the scores would be missed."
            )
    return _in_sight(row)


def in_brief(row: Row, alarms: Sequence[Row]) -> str:
    """For the one line of a scanner and model."""
    if not (own := _giving(row["finding"], alarms)):
        return _without_alarm(row)
    if _is_silence(own[0]):
        return _alarm(own)
    return _sentences(f"Alarm on {own[0]['date']}.", size(own[0]))


def reason(row: Row, alarms: list[Row]) -> str:
    """The open alarms of each finding, the gravest first, or what no alarm means."""
    if told := [_alarm(own) for state in State if (own := _giving(state, alarms))]:
        return " ".join(told)
    if row["finding"] != State.NO_ALARM:
        return _without_alarm(row)
    return (
        f"No chart passed its limit in {row['n_cases']:,.0f} cases and {row['n_control_scans']:,.0f} scans of control "
        f"slides, up to {row['last_date']}. That does not show the scanner to be unchanged. {_in_sight(row)}"
    )


def next_step(row: Row, alarms: list[Row]) -> str:
    if row["finding"] == State.SCANNER:
        return f"{RESCAN} {_review(_giving(State.SCANNER, alarms))} {CLOSE}"
    if row["finding"] in NEXT:
        return NEXT[row["finding"]]
    if row["finding"] == State.NO_ALARM and not row["n_controls"]:
        return "Scan a few control slides every week, so that an alarm can tell the scanner from the cases."
    return "Run this again as the table grows."


def _is_recent(day: str, last: str) -> bool:
    return (pd.Timestamp(last) - pd.Timestamp(day)).days < RECENT


def asides(row: Row, tables: Tables) -> list[str]:
    """What is no open alarm, and still worth knowing: failed scans, odd days and the last closure."""
    told = []
    if row["n_failed"]:
        told.append(f"Scans without a score: {row['n_failed']:,.0f}.")
    odd = rows_of(tables["odd_days"], row).to_dict("records")
    days = [own["date"] for own in odd if pd.isna(own["specimen"])]
    scans = [f"'{own['specimen']}' on {own['date']}" for own in odd if pd.notna(own["specimen"])]
    for kind, names in (("Odd days", days), ("Odd control scans", scans)):
        if names:
            earlier = f", and {len(names) - MAX_NAMED} earlier" if len(names) > MAX_NAMED else ""
            told.append(f"{kind}, which by themselves are no change: {', '.join(names[-MAX_NAMED:])}{earlier}.")
    if odd and row["finding"] == State.NO_ALARM and _is_recent(odd[-1]["date"], row["last_date"]):
        told.append("The last is recent, and may be the start of a change. Scan control slides on the next days.")
    for closure in rows_of(tables["closures"], row).tail(1).to_dict("records"):
        told.append(f"Closed on {closure['date']}: {closure['reason']}; {closure['action']}")
    return told


def in_full(tables: Tables) -> Iterator[str]:
    """For the terminal."""
    for row, alarms in lines_in(tables["monitored"], tables["alarms"]):
        yield f"\n{row['finding'].upper()}: {name_of(row)}"
        for text in (reason(row, alarms), *asides(row, tables), f"Next: {next_step(row, alarms)}"):
            yield wrapped(text, "  ")

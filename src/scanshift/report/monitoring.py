"""The page of `scanshift monitor`: each scanner's state, and its control charts."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba

from scanshift.base.monitoring_terms import State
from scanshift.base.palette import COLOURS
from scanshift.base.tables import select
from scanshift.report.blocks import Block, Facts, Plot, Results, Section, Table, Verdict, shown, table
from scanshift.report.decision import cautions
from scanshift.report.drawing import GAP, Y_AXIS
from scanshift.report.monitoring_words import asides, in_brief, lines_in, name_of, next_step, reason, rows_of, size
from scanshift.report.panel_sheet import Box, PanelSheet
from scanshift.report.panels import TICK, Panel, padded, panels

ALARM, DAY, BASELINE = COLOURS[1], "#555555", "#ececec"
ODD = COLOURS[0]
ORDER = ["calls", "scans", "cases", "controls"]
ONE_SIDED = {"scans: failed": (1,), "scans: number": (-1,)}
DATE_TICKS = 5
DATE_AXIS = 0.3  # inches
# No alarm is no pass, and so is not green.
TONES = dict.fromkeys((State.SCANNER, State.FAILING, State.SILENT), "fail")
TONES |= dict.fromkeys((State.UNCLEAR, State.CASES, State.FEWER), "undecided harmful")
CHART = (
    "Above: each day's share of calls or of failed scans, the number of scans, or the shift of the day's scores. The "
    "baseline is shaded, and a large dot is an odd day. Below: the evidence of a lasting change, which is an alarm "
    "beyond 1 or −1. There a dot marks an alarm, and an upright line the likely date of the change."
)


def _days(dates: pd.Series) -> np.ndarray:
    return dates.to_numpy("datetime64[D]").astype(int)


def _date_axis(panel: Panel) -> None:
    low, high = panel.x_limits
    for day in np.unique(np.linspace(low, high, 2 * DATE_TICKS + 1)[1::2].round().astype(int)):
        x = float(panel.x(day))
        panel.sheet.line([x, x], [panel.box.bottom, panel.box.bottom + TICK])
        panel.sheet.text(x, panel.box.bottom + 0.13, str(np.datetime64(int(day), "D")))


def _shade_baselines(panel: Panel, days: np.ndarray, charted: np.ndarray) -> None:
    edges = np.flatnonzero(np.diff(~charted, prepend=False, append=False))
    for first, last in zip(days[edges[::2]], days[edges[1::2] - 1], strict=True):
        left, right = panel.x([first - 0.5, last + 0.5])
        panel.sheet.rectangle(Box(left, panel.box.top, right, panel.box.bottom), BASELINE)


def _readings(rows: pd.DataFrame) -> tuple[str, pd.Series]:
    """What the upper panel shows."""
    if rows["value"].isna().all():
        return "shift", rows["shift"]
    if rows["signal"].iloc[0] == "scans: number":
        return "in 7 days", rows["value"]
    return "%", 100 * rows["value"]


def _chart(
    alarms: pd.DataFrame, odd: pd.DataFrame, span: tuple[float, float], sheet: PanelSheet, box: Box, rows: pd.DataFrame
) -> None:
    rows = rows.sort_values("date", kind="stable")
    days, charted, (label, readings) = _days(rows["date"]), rows["statistic"].notna().to_numpy(), _readings(rows)
    shares = (rows["statistic"] / rows["limit"]).to_numpy(float).clip(-4, 4)  # NaN breaks the line
    inner = box.inset(left=Y_AXIS, right=GAP, bottom=DATE_AXIS)
    scale = readings if label == "shift" else [0, 1, *readings]
    upper = Panel(sheet, inner.inset(bottom=0.55 * inner.height), span, padded(scale))
    lower = Panel(sheet, inner.inset(top=0.5 * inner.height), span, padded([-1, 1, *shares]))
    for panel, name in ((upper, label), (lower, "evidence")):
        _shade_baselines(panel, days, charted)
        panel.spines()
        panel.y_axis(name)
    _date_axis(lower)
    signal = rows["signal"].iloc[0]
    is_odd = np.isin(days, _days(select(odd, signal=signal)["date"]))
    sheet.points(upper.x(days), upper.y(readings), to_rgba(DAY, 0.7), 2.2)
    if is_odd.any():
        sheet.points(upper.x(days[is_odd]), upper.y(readings[is_odd]), ODD, 5)
    for level in ONE_SIDED.get(signal, (-1, 1)):
        sheet.line(lower.x(span), lower.y([level, level]), ALARM, 0.6)
    sheet.line(lower.x(days), lower.y(shares), DAY)
    own = select(alarms, signal=signal)
    for alarm, change in zip(_days(own["date"]), _days(own["change_date"]), strict=True):
        sheet.line(lower.x([change, change]), [inner.top, inner.bottom], ALARM)
        sheet.points(lower.x([alarm]), lower.y(shares[charted & (days == alarm)]), ALARM, 6)


def states(results: Results) -> Iterator[Block]:
    config, lines = results.config, list(lines_in(results["monitored"], results["alarms"]))
    cells = [[name_of(row), row["finding"], shown(row["last_date"]), in_brief(row, alarms)] for row, alarms in lines]
    yield Table(f"As of {config['as_of']}", ["scanner", "state", "last scan", "in brief"], cells)
    yield (
        f"The first baseline ends on {config['baseline_until']}. Where nothing has changed, the chance of any "
        f"alarm on a line is at most {100 * config['false_alarm']:g}% within {config['horizon']:,} cases or "
        f"{config['horizon_days']:,} days, whichever is longer, however often this is run."
    )
    for row, alarms in lines:
        told, tone = (reason(row, alarms), next_step(row, alarms)), TONES.get(row["finding"], "undecided")
        yield Verdict(row["finding"], name_of(row), *told, [], asides(row, results.tables), tone=tone)


def history(results: Results) -> Iterator[Block]:
    scanner, dates = (
        ("scanner", name_of),
        (("alarm", "date"), ("likely began", "change_date"), ("calm again", "end_date")),
    )
    yield table("Every alarm", results["alarms"], scanner, "signal", *dates, "finding", ("size", size), "closed")
    columns = "date", "reason", ("what was done", "action"), "by", "then", ("alarms closed", "n_alarms")
    yield table("Closures", results["closures"], scanner, *columns)
    odd = results["odd_days"].sort_values("date", ascending=False)
    about = "date", "signal", ("control slide", "specimen"), ("scans", "n_cases")
    side = ("lay", lambda row: "above the usual" if row["shift"] > 0 else "below the usual")
    yield table("Odd days and control scans. By themselves they are no change", odd, scanner, *about, side)


def charts(results: Results) -> Iterator[Block]:
    points, as_of = results["control_charts"], _days(pd.Series([results.config["as_of"]]))
    if len(points):
        yield CHART
    for number, (row, _) in enumerate(lines_in(results["monitored"], results["alarms"]), 1):
        if len(own := rows_of(points, row)):
            own = own.sort_values(
                "signal", key=lambda names: names.str.split(":").str[0].map(ORDER.index), kind="stable"
            )
            span = padded([*as_of, *_days(own["date"])])
            draw = partial(_chart, rows_of(results["alarms"], row), rows_of(results["odd_days"], row), span)
            yield Plot(f"control_chart_{number}", name_of(row), panels(own, ["signal"], draw, (5.5, 2.3), Y_AXIS))


def details(results: Results) -> Iterator[Block]:
    dates = ("baseline from", "first_date"), ("until", "baseline_until")
    counts = ("baseline cases", "n_baseline"), ("cases since", "n_cases"), ("failed scans", "n_failed")
    rest = ("control slides", "n_controls"), ("independent unit", "grouping"), ("silent from", "silent_from")
    yield table("Every scanner", results["monitored"], ("scanner", name_of), *dates, *counts, *rest)
    facts = [("Input", f"{entry['input']}\nSHA-256 {entry['sha256']}") for entry in results.provenance["inputs"]]
    facts.append(("How it was read", " ".join(select(results["notes"], level="note")["text"])))
    facts.append(
        ("Computed on", f"{results.config['date']}, by scanshift {results.provenance['versions']['scanshift']}")
    )
    yield Facts(facts)


SECTIONS: dict[str, Section] = {
    "State": states,
    "Warnings": cautions,
    "History": history,
    "Control charts": charts,
    "Record": details,
}

"""The page of `scanshift monitor`: each scanner's state, and its control charts."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba

from scanshift.base.monitoring_terms import State
from scanshift.base.palette import COLOURS
from scanshift.base.tables import select
from scanshift.report.blocks import Block, Facts, Plot, Results, Section, Verdict, table
from scanshift.report.decision import cautions
from scanshift.report.drawing import GAP, Y_AXIS
from scanshift.report.monitoring_words import next_step, reason, scanners_in
from scanshift.report.panel_sheet import Box, PanelSheet
from scanshift.report.panels import TICK, Panel, padded, panels

ALARM, DAY, BASELINE = COLOURS[1], "#555555", "#ececec"
DATE_TICKS = 5
DATE_AXIS = 0.3  # inches
TONES = {State.SCANNER: "fail", State.UNCLEAR: "undecided harmful"}  # no alarm is no pass, and so is not green
CHART = (
    "Above: each day's mean against the baseline, which is shaded. Below: how far the recent scans that stand out most "
    "lie from the baseline, in standard errors, between its limits. A dot marks an alarm, and an upright line the "
    "likely date of the change."
)


def _days(dates: pd.Series) -> np.ndarray:
    return dates.to_numpy("datetime64[D]").astype(int)


def _date_axis(panel: Panel) -> None:
    low, high = panel.x_limits
    for day in np.unique(np.linspace(low, high, 2 * DATE_TICKS + 1)[1::2].round().astype(int)):
        x = float(panel.x(day))
        panel.sheet.line([x, x], [panel.box.bottom, panel.box.bottom + TICK])
        panel.sheet.text(x, panel.box.bottom + 0.13, str(np.datetime64(int(day), "D")))


def _chart(
    alarms: pd.DataFrame, until: int, span: tuple[float, float], sheet: PanelSheet, box: Box, rows: pd.DataFrame
) -> None:
    days, limit, charted = _days(rows["date"]), rows["limit"].iloc[0], rows["statistic"].notna().to_numpy()
    statistics = rows["statistic"].to_numpy(float)[charted].clip(-4 * limit, 4 * limit)
    inner = box.inset(left=Y_AXIS, right=GAP, bottom=DATE_AXIS)
    upper = Panel(sheet, inner.inset(bottom=0.55 * inner.height), span, padded(rows["shift"]))
    lower = Panel(sheet, inner.inset(top=0.5 * inner.height), span, padded([-limit, limit, *statistics]))
    for panel, label in ((upper, "shift"), (lower, "statistic")):
        sheet.rectangle(Box(panel.box.left, panel.box.top, float(panel.x(until + 0.5)), panel.box.bottom), BASELINE)
        panel.spines()
        panel.y_axis(label)
    _date_axis(lower)
    sheet.points(upper.x(days), upper.y(rows["shift"]), to_rgba(DAY, 0.7), 2.2)
    for level in (-limit, limit):
        sheet.line(lower.x(span), lower.y([level, level]), ALARM, 0.6)
    sheet.line(lower.x(days[charted]), lower.y(statistics), DAY)
    own = select(alarms, signal=rows["signal"].iloc[0])
    for alarm, change in zip(_days(own["date"]), _days(own["change_date"]), strict=True):
        sheet.line(lower.x([change, change]), [inner.top, inner.bottom], ALARM)
        sheet.points(lower.x([alarm]), lower.y(statistics[days[charted] == alarm]), ALARM, 6)


def states(results: Results) -> Iterator[Block]:
    for row, alarms in scanners_in(results["monitored"], results["alarms"]):
        tone = TONES.get(row["finding"], "undecided")
        yield Verdict(row["finding"], row["scanner"], reason(row, alarms), next_step(row, alarms), [], tone=tone)
    config = results.config
    yield (
        f"The baseline ends on {config['baseline_until']}. On a scanner that has not changed, the chance of any alarm "
        f"within {config['horizon']:,} cases is at most {config['false_alarm']:.3g}, however often this is run."
    )


def charts(results: Results) -> Iterator[Block]:
    points, until = results["control_charts"], int(np.datetime64(results.config["baseline_until"], "D").astype(int))
    if len(points):
        yield CHART
    for number, (row, _) in enumerate(scanners_in(results["monitored"], results["alarms"]), 1):
        own = select(points, scanner=row["scanner"])
        if len(own):
            span = padded([until, *_days(own["date"])])
            draw = partial(_chart, select(results["alarms"], scanner=row["scanner"]), until, span)
            yield Plot(f"control_chart_{number}", row["scanner"], panels(own, ["signal"], draw, (5.5, 2.3), Y_AXIS))


def details(results: Results) -> Iterator[Block]:
    dates = ("alarm", "date"), ("likely began", "change_date"), ("calm again", "end_date")
    yield table("Every alarm", results["alarms"], "scanner", "signal", *dates, "shift", "controls", "finding")
    counts = ("baseline cases", "n_baseline"), ("cases since", "n_cases"), ("control slides", "n_controls")
    rest = ("independent unit", "grouping"), ("detectable shift", "detectable")
    yield table("Every scanner", results["monitored"], "scanner", "first_date", "last_date", *counts, *rest)
    facts = [("Input", f"{entry['input']}\nSHA-256 {entry['sha256']}") for entry in results.provenance["inputs"]]
    facts.append(("How it was read", " ".join(select(results["notes"], level="note")["text"])))
    facts.append(
        ("Computed on", f"{results.config['date']}, by scanshift {results.provenance['versions']['scanshift']}")
    )
    yield Facts(facts)


SECTIONS: dict[str, Section] = {"State": states, "Warnings": cautions, "Control charts": charts, "Record": details}

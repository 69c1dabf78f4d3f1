"""Two scanners' scores against each other, and their Bland-Altman plot."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba

from scanshift.base.acceptance_terms import Design, Measure, OutputKind
from scanshift.base.palette import COLOURS
from scanshift.base.rows.common import CELL
from scanshift.base.tables import Row, select
from scanshift.report.blocks import Plot, Results
from scanshift.report.criterion_words import given, rows_of
from scanshift.report.drawing import GAP, X_AXIS, Y_AXIS
from scanshift.report.panel_sheet import Box, PanelSheet
from scanshift.report.panels import Panel, padded, panels, shortened

KEPT, CHANGED, GUIDE, FITTED = "#777777", COLOURS[1], "#bbbbbb", COLOURS[0]
REGRESSIONS = {"passing_bablok": "Passing-Bablok", "deming": "Deming"}
UNPAIRED = (Design.LABELLED, Design.UNLABELLED)
DENSE = 500  # points in a panel, from which they are drawn smaller and fainter
MAX_AXIS_NAME = 16


def is_numbered(results: Results, move: Row) -> bool:
    """Whether the scores are only the numbers of grades, which the table of calls shows better than a plot."""
    scores = rows_of(results["acceptance_scores"], move)[["reference_score", "new_score"]]
    return given(move, "output") == OutputKind.GRADES and bool((scores % 1 == 0).all(axis=None))


def _framed(sheet: PanelSheet, box: Box, x_limits: tuple[float, float], y_limits: tuple[float, float]) -> Panel:
    panel = Panel(sheet, box.inset(left=Y_AXIS, right=GAP, bottom=X_AXIS), x_limits, y_limits)
    panel.spines()
    return panel


def _level(panel: Panel, value: float, colour: str = "black") -> None:
    panel.sheet.line(panel.x(panel.x_limits), panel.y([value, value]), colour, 0.6)


def _dots(panel: Panel, x: pd.Series, y: pd.Series, changed: pd.Series) -> None:
    opacity, diameter = (0.5, 1.8) if len(x) > DENSE else (0.85, 3.5)
    for chosen, colour in ((~changed.astype(bool), KEPT), (changed.astype(bool), CHANGED)):
        if chosen.any():
            panel.sheet.points(panel.x(x[chosen]), panel.y(y[chosen]), to_rgba(colour, opacity), diameter)


def _scanners(move: pd.Series) -> tuple[str, str]:
    return shortened(move["source"], MAX_AXIS_NAME), shortened(move["target"], MAX_AXIS_NAME)


def _old_against_new(sheet: PanelSheet, box: Box, rows: pd.DataFrame) -> None:
    move, old, new = rows.iloc[0], rows["reference_score"], rows["new_score"]
    cutoffs = [] if pd.isna(move["cutoff"]) else [float(cutoff) for cutoff in move["cutoff"].split()]
    span = padded(np.concatenate([old, new, cutoffs]))
    panel = _framed(sheet, box, span, span)
    sheet.line(panel.x(span), panel.y(span), GUIDE, 0.6)
    for cutoff in cutoffs:
        _level(panel, cutoff)
        sheet.line(panel.x([cutoff, cutoff]), panel.y(span), "black", 0.6)
    _dots(panel, old, new, rows["changed"])
    if pd.notna(move["slope"]):
        ends = np.sort(np.clip((np.array(span) - move["intercept"]) / move["slope"], *span))
        sheet.line(panel.x(ends), panel.y(move["intercept"] + move["slope"] * ends), FITTED, 1.2)
    what = "percentiles" if move["design"] in UNPAIRED else "score"
    unit = f" ({move['measured_in']})" if pd.notna(move["measured_in"]) else ""
    source, target = _scanners(move)
    panel.x_axis(f"{what} on {source}{unit}")
    panel.y_axis(f"{what} on {target}{unit}")


def _bland_altman(sheet: PanelSheet, box: Box, rows: pd.DataFrame) -> None:
    move, old, new = rows.iloc[0], rows["reference_score"], rows["new_score"]
    levels = [move["low"], move["estimate"], move["high"]]
    panel = _framed(sheet, box, padded((old + new) / 2), padded([0, *levels, *(new - old)]))
    _level(panel, 0, GUIDE)
    for value in levels:
        _level(panel, value)
    _dots(panel, (old + new) / 2, new - old, rows["changed"])
    source, target = _scanners(move)
    panel.x_axis("mean of the two scores")
    panel.y_axis(f"{target} minus {source}")


def score_plots(results: Results, *, brief: bool) -> Iterator[Plot]:
    """A panel for each model and new scanner. `brief` makes them smaller, and leaves out the Bland-Altman plot."""
    acceptance = results["acceptance"]
    measures, drawn = results["acceptance_measures"], acceptance["design"].eq(Design.DRAWN).any()
    plotted = acceptance[[not is_numbered(results, move) for move in acceptance.to_dict("records")]]
    points = results["acceptance_scores"].merge(plotted[[*CELL, "cutoff", "design", "measured_in"]], on=CELL)
    for measure in (Measure.SLOPE, Measure.INTERCEPT):
        found = select(measures, measure=measure)[[*CELL, "estimate"]].rename(columns={"estimate": measure.value})
        points = points.merge(found, "left", CELL)
    by = [column for column in CELL if acceptance[column].nunique() > 1]
    size = (2.6, 2.3) if brief else (3.4, 3.1)
    caption = "Old against new scores. Orange marks a change."
    if acceptance["design"].isin(UNPAIRED).all():
        caption = "The two scanners' scores, percentile by percentile."
    if acceptance["cutoff"].notna().any():
        caption += f" Black lines are {'thresholds' if plotted['regression'].notna().all() else 'cut-offs'}."
    if points["slope"].notna().any():
        caption += f" Blue is the {' or '.join(plotted['regression'].dropna().map(REGRESSIONS).unique())} line."
    if drawn:
        caption += " Borderline slides were drawn more often."
    yield Plot("old_against_new", caption, panels(points, by, _old_against_new, size, Y_AXIS - GAP))
    if not brief:
        limits = select(measures, measure=Measure.BLAND_ALTMAN)
        figure = panels(points.merge(limits, on=CELL), by, _bland_altman, size, Y_AXIS - GAP)
        yield Plot("bland_altman", "Bland-Altman plot. Black lines are the mean difference and its limits.", figure)

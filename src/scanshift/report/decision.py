"""The report's first screen: for each model and new scanner, the verdict, its reason and what to do next."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from scanshift.base.acceptance_terms import Decision, Kind
from scanshift.base.tables import select
from scanshift.report.acceptance_words import WORST_FIRST, moves, reason, title, with_correction
from scanshift.report.advice import advice
from scanshift.report.blocks import Bar, Block, Overview, Results, Row, Tile, Verdict, Warnings
from scanshift.report.criterion_words import amounts, criteria_of, criterion_name, is_check

LIMITS = (
    "A dot is the estimate, its bar runs between the one-sided confidence limits, and the upright line is the margin. "
    "A pass needs every criterion's bar to end within its margin. A further check shows harm only if its whole "
    "bar lies beyond."
)
COUNTED = {Decision.FAIL: "failed", Decision.UNDECIDED: "undecided", Decision.PASS: "passed"}
CHECKED = {Decision.FAIL: "shown", Decision.UNDECIDED: "not ruled out", Decision.PASS: "ruled out"}
MAX_MARGINS = 12  # a chart is at most this many margins wide, unless an estimate lies further out
BIAS_MARGINS = 2  # to either side of no bias, likewise


def _span(rows: Sequence[Row]) -> tuple[float, float]:
    """Of the one scale that shares have in common."""
    margin, estimates = max(row["margin"] for row in rows), np.nan_to_num([row["estimate"] for row in rows])
    left = max(min(0, *(row["low"] for row in rows)), min(-2 * margin, 1.1 * estimates.min()))
    furthest = max(MAX_MARGINS * margin, 1.1 * estimates.max())
    return left, max(1.25 * margin, min(max(row["high"] for row in rows), furthest))


def _bar(row: Row, shares: Sequence[Row]) -> Bar:
    """A bias has a scale of its own, with a margin on either side."""
    bias = row["criterion"] == Kind.BIAS
    reach = float(np.fmax(BIAS_MARGINS * row["margin"], 1.2 * abs(row["estimate"])))
    left, right = (-reach, reach) if bias else _span(shares)

    def place(value: float) -> float:
        return round(100 * (min(max(value, left), right) - left) / (right - left), 2)

    shown = amounts(row)
    return Bar(
        name=criterion_name(row),
        verdict=row["verdict"],
        found=f"{shown['estimate']} ({shown['limits'].removesuffix(' points')})"
        if row["n_units"]
        else shown["estimate"],
        margin_text=shown["margin"],
        zero=place(0),
        low=place(np.fmax(row["low"], left)),
        estimate=place(row["estimate"]) if row["n_units"] else None,
        high=place(np.fmin(row["high"], right)),
        margin=place(row["margin"]),
        other_margin=place(-row["margin"]) if bias else None,
        harm=CHECKED[row["verdict"]] if is_check(row) else None,
    )


def _bars(rows: Sequence[Row]) -> list[Bar]:
    shares = [row for row in rows if row["criterion"] != Kind.BIAS]
    return [_bar(row, shares) for row in sorted(rows, key=lambda row: (is_check(row), row["criterion"] != Kind.MAJOR))]


def bars_of(criteria: pd.DataFrame) -> list[Bar]:
    """The criteria of one model and scanner, and then its checks."""
    return _bars([{str(key): cell for key, cell in row.items()} for row in criteria.to_dict("records")])


def anchor_of(move: Row) -> str:
    """Names may hold any sign, and an address may not."""
    return f"verdict-{hashlib.sha256(repr((move['model'], move['target'])).encode()).hexdigest()[:10]}"


def verdict_of(results: Results, move: Row, *, next_step: str | None = None) -> Verdict:
    """The card of one row of `acceptance`. A command with advice of its own gives `next_step`.

    The record of `accept` lists every further check. A study has much else to say, and lists those that show harm.
    """
    rows, next_step = criteria_of(results.criteria, move), next_step or advice(move, results.provenance.get("drawn"))
    if results.config.get("command") != "accept":
        rows = [row for row in rows if not is_check(row) or row["verdict"] == Decision.FAIL]
    why = reason(move, results.criteria)
    return Verdict(move["verdict"], title(move), why, next_step, _bars(rows), anchor=anchor_of(move))


def tally(verdicts: Sequence[str]) -> str:
    counts = Counter(verdicts)
    return ", ".join(f"{counts[decision]} {COUNTED[decision]}" for decision in WORST_FIRST)


def grid_of(tiles: dict[tuple[str, str], Tile]) -> Overview:
    """From a tile for each model and new scanner: a row for each model, and a column for each scanner."""
    models, targets = (sorted({key[side] for key in tiles}) for side in (0, 1))
    return Overview(targets, {model: [tiles.get((model, target)) for target in targets] for model in models})


def _tile(results: Results, move: Row) -> Tile:
    """With the first criterion that gave the verdict."""
    rows = [row for row in criteria_of(results.criteria, move) if row["verdict"] == move["verdict"]]
    lines = [f"{criterion_name(row)}: {amounts(row)['estimate']}" for row in rows[:1]]
    return Tile(move["verdict"], False, lines, anchor_of(move))


def decision(results: Results) -> Iterator[Block]:
    found = moves(results["acceptance"])
    if len(found) > 1:
        yield f"May each model go live on each new scanner? {tally([move['verdict'] for move in found])}."
        yield grid_of({(move["model"], move["target"]): _tile(results, move) for move in found})
    for move in found:
        yield verdict_of(results, move)
    yield from with_correction(results.provenance)
    if len(results.criteria):
        yield LIMITS


def cautions(results: Results) -> Iterator[Block]:
    """The warnings alone. The record holds the other notes."""
    yield Warnings(list(select(results["notes"], level="warning")["text"]))

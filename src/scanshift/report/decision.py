"""The report's first screen: for each model and new scanner, the verdict, its reason and what to do next."""

from collections.abc import Iterator

import pandas as pd

from scanshift.base.tables import select
from scanshift.report.acceptance_words import advice, amounts, criterion_name, moves, reason, rows_of, title
from scanshift.report.blocks import Bar, Block, Results, Row, Verdict, Warnings

LIMITS = (
    "A dot is the estimate, its bar runs between the one-sided 95% limits, and the upright line is the margin. A pass "
    "needs every bar to end within its margin. The margins are the user's own choice, not a regulator's."
)
MAX_MARGINS = 12  # a chart is at most this many margins wide, unless an estimate lies further out


def bars_of(criteria: pd.DataFrame) -> list[Bar]:
    """All of a move's criteria share one scale."""
    if criteria.empty:
        return []
    margin = criteria["margin"].max()
    furthest = max(MAX_MARGINS * margin, 1.1 * criteria["estimate"].fillna(0).max())
    left = max(min(0, criteria["low"].min()), min(-2 * margin, 1.1 * criteria["estimate"].fillna(0).min()))
    right = max(1.25 * margin, min(criteria["high"].max(), furthest))

    def place(value: float) -> float:
        return round(100 * (min(max(value, left), right) - left) / (right - left), 2)

    def bar(row: Row) -> Bar:
        shown = amounts(row)
        low = shown["low"].removesuffix(" points").removesuffix("%")
        return Bar(
            name=criterion_name(row),
            verdict=row["verdict"],
            found=f"{shown['estimate']} ({low} to {shown['high']})" if row["n_units"] else shown["estimate"],
            margin_text=shown["margin"],
            zero=place(0),
            low=place(row["low"]),
            estimate=place(row["estimate"]) if row["n_units"] else None,
            high=place(row["high"]),
            margin=place(row["margin"]),
        )

    return [bar(row) for row in criteria.to_dict("records")]


def verdict_of(results: Results, move: Row, *, next_step: str | None = None) -> Verdict:
    """The card of one row of `acceptance`. A command with advice of its own gives `next_step`."""
    criteria = results["acceptance_criteria"]
    bars = bars_of(rows_of(criteria, move))
    return Verdict(move["verdict"], title(move), reason(move, criteria), next_step or advice(move), bars)


def decision(results: Results) -> Iterator[Block]:
    for move in moves(results["acceptance"]):
        yield verdict_of(results, move)
    if len(results["acceptance_criteria"]):
        yield LIMITS


def cautions(results: Results) -> Iterator[Block]:
    """The warnings alone. The record holds the other notes."""
    yield Warnings(list(select(results["notes"], level="warning")["text"]))

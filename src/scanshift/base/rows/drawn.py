"""Rows of drawn rescans."""

from typing import Annotated, TypedDict

from scanshift.base.acceptance_terms import Decision
from scanshift.base.rows.common import Cell


class RoundRow(Cell, total=False):
    """Each finished round of drawn rescans, for each model and new scanner that was still undecided."""

    round: Annotated[int, "Its number, from 1"]
    listed_on: Annotated[str, "The day on which its slides were listed"]
    n_walked: Annotated[int, "The archive's patients who had their chance to be drawn in it"]
    n_patients: Annotated[int, "Those who were drawn"]
    n_listed: Annotated[int, "Their slides"]
    n_not_found: Annotated[int, "Slides that could not be found"]
    n_failed: Annotated[int, "Scans that gave no score"]
    n_changed: Annotated[int, "Slides whose call changed, failed scans included"]
    verdict: Annotated[Decision, "After this round"]


class DrawnTables(TypedDict, total=False):
    rounds: list[RoundRow]

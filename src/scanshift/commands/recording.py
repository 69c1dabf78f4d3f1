"""What `accept` returns and writes. A validation record is never overwritten: the earlier one is moved aside."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from scanshift.base.acceptance_terms import Decision
from scanshift.base.rows.attachments import Picture
from scanshift.base.storage import earlier_name, read_json
from scanshift.base.tables import Tables
from scanshift.commands.publishing import OUTPUTS, publish
from scanshift.report.acceptance_words import WORST_FIRST, moves, terminal_text

EXIT_STATUS = {Decision.PASS: 0, Decision.FAIL: 3, Decision.UNDECIDED: 4}
TITLE = "Validation of a model on a new scanner"


@dataclass(frozen=True, repr=False)
class Outcome:
    """What `accept` found. Printing it gives each verdict with its reason and next step."""

    tables: Tables  # by name, as they are written
    provenance: Mapping[str, Any] = field(default_factory=dict)

    @property
    def verdict(self) -> Decision:
        """The worst over all models and new scanners."""
        return Decision(moves(self.tables["acceptance"])[0]["verdict"])

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.verdict]

    def __repr__(self) -> str:
        return terminal_text(self.tables, self.provenance)


def _verdict_in(folder: Path) -> str | None:
    try:
        found = set(pd.read_csv(folder / "tables/acceptance.csv")["verdict"])
    except (OSError, ValueError, KeyError):  # an interrupted run, or tables that someone removed or edited
        return None
    return next((verdict.value for verdict in WORST_FIRST if verdict in found), None)


def _move_record_aside(out: Path) -> list[dict[str, Any]]:
    """Returns every earlier record of this folder, the one that was moved last."""
    if not (out / "provenance.json").exists():
        return []
    before, folder = read_json(out / "provenance.json"), earlier_name(out / "record")
    folder.mkdir()
    for name in OUTPUTS:  # the provenance last, since it says whose the others are
        if (out / name).exists():
            (out / name).rename(folder / name)
    moved = {"folder": str(folder), "verdict": _verdict_in(folder), "date": before["config"].get("date")}
    return [*before.get("earlier", []), moved | {"protocol": before.get("protocol")}]


def write_record(tables: Tables, provenance: Mapping[str, Any], out: Path, pictures: Sequence[Picture] = ()) -> Outcome:
    """`out` has passed `require_own_folder`."""
    from scanshift.report.agreement import agreement
    from scanshift.report.attention import attention
    from scanshift.report.decision import cautions, decision
    from scanshift.report.drawn import drawn_rescans
    from scanshift.report.signing import validation_record

    sections = {"Decision": decision, "Warnings": cautions, "Drawn rescans": drawn_rescans, "Old and new": agreement}
    sections |= {"Attention": attention, "Record": validation_record}
    provenance = {**provenance, "earlier": _move_record_aside(out)}
    publish(tables, provenance, out, sections=sections, title=TITLE, pictures=pictures)
    return Outcome(tables, provenance)

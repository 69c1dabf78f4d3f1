"""An acceptance verdict in words, for the report and the terminal. It draws nothing, and so imports quickly."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from scanshift.base.acceptance_terms import Decision, Design, Kind, OutputKind, Step
from scanshift.base.tables import Row, Tables
from scanshift.report.advice import TOPPING_UP, advice
from scanshift.report.criterion_words import (
    against_margin,
    amounts,
    counted,
    criteria_of,
    criterion_name,
    given,
    is_check,
    judged_rows,
    unit_of,
)
from scanshift.report.wording import note_lines, wrapped

WORST_FIRST = (Decision.FAIL, Decision.UNDECIDED, Decision.PASS)
PLURALS = {"slide": "slides", "patch": "patches", "patient": "patients"}
OTHER_CASES = (Design.LABELLED, Design.UNLABELLED)
WITHIN_A_CALL = (Kind.CHANGED_IN_CALL, Kind.EXCESS_IN_CALL, Kind.CHANGED_IN_NEW_CALL)
MAX_NAMED = 3
ALL_FITTED = (
    "Every rescanned patient was used to fit the correction. A correction does well on the cases that it was fitted "
    "on, so they show nothing about it, and none is left to judge."
)


def moves(acceptance: pd.DataFrame) -> list[dict[Any, Any]]:
    """A row for each model and new scanner, the worst verdict first."""
    return sorted(acceptance.to_dict("records"), key=lambda row: WORST_FIRST.index(row["verdict"]))


def title(move: Row) -> str:
    return f"model '{move['model']}' on scanner '{move['target']}', against '{move['source']}'"


def case_of(move: Row) -> str:
    """What has a call: a slide, a patch or a patient."""
    return given(move, "call_of") or move["level"]


def tolerance_of(move: Row) -> str | None:
    """The largest difference that is no change."""
    absolute, relative = given(move, "tolerance"), given(move, "relative_tolerance")
    if absolute is None:
        return None
    amount = f"{absolute:g}{unit_of(move, difference=True)}"
    if not relative:
        return amount
    share = f"{100 * relative:g}% of the old value"
    return f"{amount} or {share}, whichever is larger" if absolute else share


def _changed(move: Row) -> str:
    whose = "its" if move["n_changed"] == 1 and case_of(move) != "patient" else "their"
    if case_of(move) == "patient":
        whose += " highest"
    verb = f"changed {whose} {'grade' if given(move, 'output') == OutputKind.GRADES else 'call'}"
    if given(move, "output") == OutputKind.MEASUREMENT:
        verb = "crossed a threshold"
    if tolerance := tolerance_of(move):
        moved = f"moved by more than {tolerance}"
        return moved if pd.isna(move["cutoff"]) else f"{verb} or {moved}"
    return verb


def _count(move: Row, count: float, what: str, share: float) -> str:
    """Such as "2 of 240 slides changed their call (0.8%)"."""
    cases, shown = counted(move["n_cases"], case_of(move), PLURALS[case_of(move)]), f"{share:.1%}"
    if move["design"] == Design.DRAWN:
        shown += " when weighted back to the archive"
    elif move["n_units"] != move["n_cases"]:
        shown += f" on average over {counted(move['n_units'], 'patient', 'patients')}"
    return f"{count:,.0f} of {cases} {what} ({shown})"


def _what_was_seen(move: Row, rows: list[dict[Any, Any]]) -> Iterator[str]:
    """Major changes first. The criteria that these sentences give are taken out of `rows`."""

    def take(kind: Kind) -> Row | None:
        for row in rows:
            if row["criterion"] == kind and not (is_check(row) or given(row, "subgroup") or given(row, "excess")):
                rows.remove(row)
                return row
        return None

    if move["design"] in OTHER_CASES:
        yield (
            f"{counted(move['n_units'], 'patient', 'patients')} on {move['target']} were compared with "
            f"{move['n_reference_units']:,.0f} others on {move['source']}."
        )
        return
    if major := take(Kind.MAJOR):
        seen = _count(move, move["n_major"], "had a major change of grade", major["estimate"])
        yield f"{seen}: the true share is {against_margin(major)}."
    seen, overall = _count(move, move["n_changed"], _changed(move), move["changed"]), take(Kind.CHANGED)
    yield f"{seen}: the true share is {against_margin(overall)}." if overall else f"{seen}."


def _circumstances(move: Row) -> Iterator[str]:
    if move["design"] == Design.UNLABELLED:
        yield "Without rescans or labels, nothing can show that the calls are right, so this design cannot pass."
    if not pd.isna(move["repeats_changed"]):
        yield f"Between repeated scans on {move['source']}, {move['repeats_changed']:.1%} changed."
    if given(move, "floor"):
        yield f"Imperfect registration alone changes {move['floor']:.1%}, which a fail must exceed."
    if move["n_failed"]:
        yield f"{counted(move['n_failed'], 'scan', 'scans')} gave no score, which counts against the new scanner."


def _named(rows: list[dict[Any, Any]]) -> Iterator[str]:
    """The shares within a call come last: they mostly repeat what the first sentence said."""
    for row in sorted(rows, key=lambda row: row["criterion"] in WITHIN_A_CALL)[:MAX_NAMED]:
        name = criterion_name(row)
        found = f"{amounts(row)['estimate']}, {against_margin(row)}" if row["n_units"] else "no cases"
        yield f"{name[0].upper()}{name[1:]}: {found}."
    if len(rows) > MAX_NAMED:
        yield f"The same holds for {counted(len(rows) - MAX_NAMED, 'more criterion', 'more criteria')}."


def _borderline(move: Row) -> str:
    return (
        f"{move['borderline']:.0%} of the rescans lie near a cut-off, against {move['borderline_elsewhere']:.0%} of "
        f"the other cases on {move['source']}"
    )


def _assumptions(move: Row) -> Iterator[str]:
    """What a pass rests on that its figures cannot show."""
    if move["design"] == Design.DRAWN:
        yield "The pass covers cases like those in the archive, whose slides can be found."
    elif given(move, "borderline") is not None:
        yield f"The pass assumes consecutive cases, and nothing speaks against that: {_borderline(move)}."
    else:
        yield "The pass assumes consecutive cases, which were not chosen by their result."
    if given(move, "patients_named") is False:
        yield "No patients were named, so it also assumes one slide a patient."


def _sentences(move: Row, criteria: list[dict[Any, Any]]) -> Iterator[str]:
    if not move["n_units"]:
        yield ALL_FITTED if move["next_step"] == Step.FRESH_RESCANS else "No rescan has been judged yet."
        return
    rows = list(criteria)
    yield from _what_was_seen(move, rows)
    yield from _circumstances(move)
    needed = [row for row in rows if not is_check(row)]
    if move["verdict"] == Decision.FAIL:
        # Changes that fail among the old scanner's calls mostly do so among the new one's too.
        repeated = any(row["verdict"] == Decision.FAIL for row in needed if row["criterion"] in WITHIN_A_CALL)
        failed = [row for row in rows if row["verdict"] == Decision.FAIL]
        yield from _named([row for row in failed if not (repeated and row["criterion"] == Kind.CHANGED_IN_NEW_CALL)])
    elif move["verdict"] == Decision.UNDECIDED:
        yield from _named([row for row in needed if row["verdict"] == Decision.UNDECIDED])
    else:
        if len(rows) == len(criteria):
            yield from _named(needed)
        elif needed:
            yield "The other criteria are met too."
        yield from _assumptions(move)
    if move["next_step"] == Step.TOO_FEW_BORDERLINE:
        yield f"But these slides are too clear-cut: {_borderline(move)}. Calls change mostly there."
    beyond = any(row["estimate"] > row["margin"] for row in criteria if not is_check(row))
    if move["next_step"] in TOPPING_UP and beyond:
        yield "An estimate is beyond its margin, so adding cases is more likely to end in a fail than in a pass."


def reason(move: Row, criteria: pd.DataFrame) -> str:
    """The count of changes with its limit and margin, what else decided the verdict, and what a pass assumes."""
    return " ".join(_sentences(move, criteria_of(criteria, move)))


def grid_lines(acceptance: pd.DataFrame) -> list[str]:
    """A line for each model, and a column for each new scanner."""
    verdicts = acceptance.pivot(index="model", columns="target", values="verdict").map(str.upper, na_action="ignore")
    lines = [["", *verdicts.columns], *verdicts.fillna("–").reset_index().to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip() for line in lines]


def with_correction(provenance: Row) -> Iterator[str]:
    """A correction is part of what was validated."""
    if correction := provenance.get("correction"):
        named = ", ".join(f"{method} on '{scanner}'" for scanner, method in correction["methods"].items())
        yield f"These scores were corrected ({named}). The verdict holds only with that correction in place."


def terminal_text(tables: Tables, provenance: Row) -> str:
    """What `accept` prints: its notes, and each verdict with its reason and next step."""
    acceptance, lines = tables["acceptance"], note_lines(tables["notes"])
    for earlier in provenance.get("earlier", [])[-1:]:
        lines.append(wrapped(f"The earlier record ({earlier_verdict(earlier)}) was moved to {earlier['folder']}.", ""))
    lines += [wrapped(text, "") for text in with_correction(provenance)]
    if len(acceptance) > 1:
        lines += ["", *grid_lines(acceptance)]
    for move in moves(acceptance):
        lines.append(f"\n{move['verdict'].upper()}: {title(move)}")
        lines.append(wrapped(reason(move, judged_rows(tables)), "  "))
        lines.append(wrapped(f"Next: {advice(move, provenance.get('drawn'))}", "  "))
    return "\n".join(lines)


def earlier_verdict(earlier: Row) -> str:
    return ", ".join(filter(None, [(earlier["verdict"] or "unreadable").upper(), earlier["date"]]))

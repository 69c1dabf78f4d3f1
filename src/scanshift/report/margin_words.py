"""What an acceptance test called a change, and by which margins and limits it judged: the middle of a record."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from scanshift.base.acceptance_terms import Design, Kind, OutputKind
from scanshift.base.tables import Row
from scanshift.report.acceptance_words import case_of, tolerance_of
from scanshift.report.criterion_words import amounts, criterion_name, given, is_check, unit_of

NOT_A_STANDARD = "No margin is a regulator's, and this record is no approval by one."
MAX_ALIKE = 2  # more criteria than this that differ only in their call or subgroup are named once


def _grades(move: Row, names: Sequence[str], cutoffs: Sequence[str]) -> str:
    text = f"grades at {', '.join(cutoffs)}" if cutoffs else "the likeliest grade"
    numbered = [float(cutoff) for cutoff in cutoffs] == [number + 0.5 for number in range(len(cutoffs))]
    if names:
        text = f"the grades {', '.join(names)}"
        text += "" if numbered else f", divided at the scores {', '.join(cutoffs)}"
    if steps := given(move, "major_steps"):
        text += f". A change is major if it is by {steps:g} grades or more"
    if boundaries := given(move, "major_boundaries"):
        text += f", or crosses into or out of {boundaries} and above"
    return text


def call_text(move: Row, names: Sequence[str] = ()) -> str:
    """`names` are the calls' own, from the lowest."""
    cutoffs, output = (given(move, "cutoff") or "").split(), given(move, "output")
    if output == OutputKind.MEASUREMENT:
        thresholds = ", ".join(f"{float(cutoff):g}{unit_of(move)}" for cutoff in cutoffs)
        parts = [f"a measurement, for which crossing a threshold ({thresholds}) is a change"] if cutoffs else []
    elif output == OutputKind.GRADES or len(cutoffs) > 1:
        parts = [_grades(move, names, cutoffs)]
    else:
        parts = [f"positive at {cutoff} or more" for cutoff in cutoffs]
    if tolerance := tolerance_of(move):
        parts.append(f"a difference of more than {tolerance} is a change")
    whose = "patient, as the highest of their slides" if case_of(move) == "patient" else case_of(move)
    return f"Call, by {whose}: {'; '.join(parts) or 'the likeliest class'}."


def _listed(rows: Sequence[Row]) -> str:
    alike: dict[object, list[Row]] = {}
    for row in rows:
        alike.setdefault((row["criterion"], row["margin"], bool(given(row, "subgroup"))), []).append(row)
    texts = []
    for group in alike.values():
        names = list(dict.fromkeys(map(criterion_name, group)))
        if len(names) > MAX_ALIKE and group[0]["criterion"] != Kind.BIAS:
            names = [f"{names[0]}, and likewise for the other {len(names) - 1},"]
        texts += [f"{name} {amounts(group[0])['margin']}" for name in names]
    return "; ".join(texts)


def margins_text(criteria: Sequence[Row]) -> Iterator[str]:
    """Those that someone set, and those that were left at scanshift's defaults."""
    headings = {False: "Set by the laboratory", True: "scanshift's defaults", None: "Used"}
    for default, heading in headings.items():
        if rows := [row for row in criteria if given(row, "margin_is_default") is default]:
            yield f"{heading}: {_listed(sorted(rows, key=is_check))}."
    yield NOT_A_STANDARD if criteria else "No margin applies."


def _levels(levels: Sequence[float]) -> str:
    """Rounded down, so that no more confidence is claimed than there is."""
    lowest, highest = (f"{math.floor(round(1e4 * pick(levels), 3)) / 100:g}%" for pick in (min, max))
    return lowest if lowest == highest else f"{lowest} to {highest}"


def limits_text(moves: Sequence[Row], criteria: Sequence[Row]) -> Iterator[str]:
    levels = [sorted([row["high_level"], row["low_level"]]) for row in criteria if pd.notna(row.get("low_level"))]
    yield "Limits are one-sided, and count patients."
    if levels:
        upper, lower = (_levels(side) for side in zip(*levels, strict=True))
        yield f"Upper limits, on which a pass rests, are at {upper}."
        yield f"Lower limits are at {lower}, since any criterion or check can reject the scanner."
        if any(row["criterion"] == Kind.BIAS for row in criteria):
            yield "For a negative bias, the two change places."
    looks = max(int(move["looks"]) for move in moves)
    how_often = "if these cases are judged once" if looks == 1 else f"if the series is judged at most {looks} times"
    if all(Design(move["design"]).is_sequential for move in moves):
        how_often = "however often the test is repeated as rescans are added"
    each = " for each verdict" if len(moves) > 1 else ""
    risks = "The risks of passing a harmful scanner and of rejecting a harmless one"
    yield f"{risks} are each at most 5%{each}, {how_often}."

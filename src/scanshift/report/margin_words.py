"""What an acceptance test called a change, and by which margins and limits it judged: the middle of a record."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from scanshift.base.acceptance_terms import Design, Kind, OutputKind
from scanshift.base.tables import Row
from scanshift.report.acceptance_words import case_of, tolerance_of
from scanshift.report.criterion_words import amounts, counted, criterion_name, given, is_check, unit_of

NOT_A_STANDARD = "No margin is a regulator's, and this record is no approval by one."
MAX_ALIKE = 2  # calls or subgroups that are named one by one


def _grades(move: Row, names: Sequence[str], cutoffs: Sequence[str]) -> str:
    text = f"grades at {', '.join(cutoffs)}" if cutoffs else "the likeliest grade"
    numbered = [float(cutoff) for cutoff in cutoffs] == [number + 0.5 for number in range(len(cutoffs))]
    if names:
        text = f"the grades {', '.join(names)}"
        text += "" if numbered else f", divided at the scores {', '.join(cutoffs)}"
    if steps := given(move, "major_steps"):
        text += f". A change is major if it is by {counted(steps, 'grade', 'grades')} or more"
    if boundaries := given(move, "major_boundaries"):
        text += f", or if it crosses the boundary below {boundaries}"
    return text


def call_text(move: Row, names: Sequence[str] = ()) -> str:
    """`names` are the calls' own, from the lowest."""
    cutoffs, output = (given(move, "cutoff") or "").split(), given(move, "output")
    tolerance, text = tolerance_of(move), "the likeliest class"
    if output == OutputKind.GRADES or (len(cutoffs) > 1 and output != OutputKind.MEASUREMENT):
        text = _grades(move, names, cutoffs)
    elif cutoffs:
        text = f"positive at {cutoffs[0]} or more"
    if output == OutputKind.MEASUREMENT:
        thresholds = ", ".join(f"{float(cutoff):g}{unit_of(move)}" for cutoff in cutoffs)
        ways = [thresholds and f"crosses a threshold ({thresholds})", tolerance and f"moves by more than {tolerance}"]
        text = f"a measurement, which has changed if it {', or if it '.join(filter(None, ways))}"
    elif tolerance:
        text += f". A score that moves by more than {tolerance} has changed too"
    whose = "patient, as the highest of their slides" if case_of(move) == "patient" else case_of(move)
    return f"Call, by {whose}: {text}."


def _listed(rows: Sequence[Row]) -> str:
    """Criteria that differ only in their call, or only in their subgroup, are named once if they are many."""
    alike: dict[object, list[Row]] = {}
    for row in rows:
        key = row["criterion"], row["margin"], given(row, "threshold"), bool(given(row, "subgroup"))
        alike.setdefault(key, []).append(row)
    texts = []
    for group in alike.values():
        many_calls, many_subgroups = (
            len({given(row, key) for row in group}) > MAX_ALIKE for key in ("call", "subgroup")
        )
        for row in group:
            name = criterion_name({**row, "subgroup": "subgroups"} if many_subgroups else row, every_call=many_calls)
            texts.append(f"{name}{':' if row['criterion'] == Kind.BIAS else ''} {amounts(row)['margin']}")
    return "; ".join(dict.fromkeys(texts))


def margins_text(criteria: Sequence[Row]) -> Iterator[str]:
    """Those that someone set, and those that were left at scanshift's defaults."""
    headings = {False: "Set by the laboratory", True: "At scanshift's defaults", None: "Used"}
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

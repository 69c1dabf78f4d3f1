"""A criterion's name and its figures, as every page and the terminal give them."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd

from scanshift.base.acceptance_terms import Decision, Kind, OutputKind, Role
from scanshift.base.tables import Row, Tables, as_table, select

MISSING = "–"
MAX_DIGITS = 5
# The other criteria are differences, in percentage points, or a bias.
SHARES = (
    *(Kind.CHANGED, Kind.CHANGED_IN_CALL, Kind.CHANGED_IN_NEW_CALL),
    *(Kind.MAJOR, Kind.PATIENTS_CHANGED, Kind.NEW_REPEATS),
)
NOUNS = {OutputKind.GRADES: "grades", OutputKind.MEASUREMENT: "results"}
CRITERIA = {
    Kind.CHANGED: "changed {calls}",
    Kind.CHANGED_IN_CALL: "{changed} among {call} {calls}",
    Kind.EXCESS: "{changed} beyond repeats",
    Kind.EXCESS_IN_CALL: "{changed} beyond repeats among {call} {calls}",
    Kind.NET_CHANGE: "net change in the share of {call} {calls}",
    Kind.NET_MOVE: "net share of scores that rose or fell",
    Kind.SENSITIVITY_LOSS: "loss in sensitivity{of}",
    Kind.SPECIFICITY_LOSS: "loss in specificity{of}",
    Kind.MAJOR: "major changes of grade",
    Kind.PATIENTS_CHANGED: "patients with {a_change} in their highest {one_call}",
    Kind.CHANGED_IN_NEW_CALL: "{changed} among the new scanner's {call} {calls}",
    Kind.NEW_REPEATS: "{changed} between two scans on the new scanner",
    Kind.BIAS: "bias {where}",
}
EVERY_CALL = {
    Kind.CHANGED_IN_CALL: "{changed} within each {group}",
    Kind.EXCESS_IN_CALL: "{changed} beyond repeats within each {group}",
    Kind.NET_CHANGE: "net change in the share of each {group}",
    Kind.SENSITIVITY_LOSS: "loss in sensitivity for each {group}",
    Kind.SPECIFICITY_LOSS: "loss in specificity for each {group}",
    Kind.CHANGED_IN_NEW_CALL: "{changed} within each {group} on the new scanner",
}


def rows_of(table: pd.DataFrame, move: Row) -> pd.DataFrame:
    return select(table, model=move["model"], source=move["source"], target=move["target"])


def judged_rows(tables: Tables) -> pd.DataFrame:
    """The criteria, and then the further checks."""
    found = [tables[name] for name in ("acceptance_criteria", "acceptance_checks") if len(tables.get(name, ()))]
    return pd.concat(found, ignore_index=True) if found else as_table("acceptance_criteria", [])


def criteria_of(table: pd.DataFrame, move: Row) -> list[dict[Any, Any]]:
    """The criteria and checks of a row of `acceptance`, each with what that row says of the model's output."""
    about = {column: move.get(column) for column in ("output", "measured_in")}
    return [row | about for row in rows_of(table, move).to_dict("records")]


def given(row: Row, column: str) -> Any:
    """A cell, or None where it is empty, as in tables that were written before there was such a column."""
    value = row.get(column)
    return None if pd.isna(value) else value


def is_check(criterion: Row) -> bool:
    return given(criterion, "role") == Role.CHECK


def counted(count: float, one: str, many: str) -> str:
    return f"{count:,.0f} {one if count == 1 else many}"


def unit_of(row: Row, *, difference: bool = False) -> str:
    """What follows a measurement's value. A difference of two percentages is in points."""
    unit = given(row, "measured_in")
    if unit == "%":
        return " points" if difference else "%"
    return f" {unit}" if unit else ""


def of_call(call: Any) -> str:
    """Sensitivity is that of the positive call, unless another is named."""
    return "" if pd.isna(call) or call == "positive" else f" for {call}"


def criterion_name(criterion: Row, *, every_call: bool = False) -> str:
    """With `every_call`, one name for this criterion and its like for the other calls."""
    kind, call, major = criterion["criterion"], criterion["call"], given(criterion, "major_only")
    calls, threshold = NOUNS.get(given(criterion, "output"), "calls"), given(criterion, "threshold")
    template = (CRITERIA | EVERY_CALL if every_call else CRITERIA)[kind]
    if kind == Kind.MAJOR and given(criterion, "output") == OutputKind.MEASUREMENT:
        template = "results that crossed several thresholds"
    name = template.format(
        group="range" if calls == "results" else calls.removesuffix("s"),
        calls=calls,
        one_call=calls.removesuffix("s"),
        changed="major changes" if major else "changed",
        a_change="a major change" if major else "a change",
        call=call if call in ("positive", "negative") else f"“{call}”",
        of=of_call(call),
        where="over all cases" if threshold is None else f"at {threshold:g}{unit_of(criterion)}",
    )
    if major and kind in (Kind.SENSITIVITY_LOSS, Kind.SPECIFICITY_LOSS):
        name += ", by major errors"
    if given(criterion, "excess") and kind not in (Kind.EXCESS, Kind.EXCESS_IN_CALL):
        name += ", beyond repeats"
    return f"{name} ({criterion['subgroup']})" if given(criterion, "subgroup") else name


def _rounded(value: float, outwards: Callable[[float], int], digits: int) -> float:
    return outwards(round(value * 10**digits, 6)) / 10**digits


def rounded_percent(share: float, outwards: Callable[[float], int], digits: int = 1) -> float:
    """A limit in percent. `outwards` is `math.floor` for a lower one, and `math.ceil` for an upper one."""
    return _rounded(100 * share, outwards, digits)


def limit(share: float, outwards: Callable[[float], int]) -> str:
    return f"{rounded_percent(share, outwards):.1f}%"


def percent_limits(low: float, high: float) -> str:
    """What follows an estimate in percent or points: its limits, rounded outwards, if it has any."""
    if not math.isfinite(high - low):
        return ""
    return f" ({rounded_percent(low, math.floor):z.1f} to {rounded_percent(high, math.ceil):z.1f})"


def changed_share(row: Row) -> str:
    """The columns `changed`, `changed_low` and `changed_high` of any table."""
    if pd.isna(row["changed"]):
        return MISSING
    return f"{row['changed']:.1%} ({limit(row['changed_low'], math.floor)} to {limit(row['changed_high'], math.ceil)})"


def _beside_margin(value: float, margin: float, outwards: Callable[[float], int], least_digits: int, sign: str) -> str:
    """With as many digits as it takes to read on its own side of the margin."""
    if not math.isfinite(value):
        return "unknown"
    for digits in range(least_digits, least_digits + MAX_DIGITS):
        shown = _rounded(value, outwards, digits)
        if (abs(shown) > round(margin, 9)) == (abs(value) > margin):
            break
    return f"{shown:{sign}z.{digits}f}"


def criterion_unit(criterion: Row) -> str:
    if criterion["criterion"] == Kind.BIAS:
        return unit_of(criterion, difference=True)
    return "%" if criterion["criterion"] in SHARES and not given(criterion, "excess") else " points"


def amounts(criterion: Row) -> dict[str, str]:
    """Limits are rounded outwards. A bias has a sign, and one digit more than its margin needs."""
    unit, bias = criterion_unit(criterion), criterion["criterion"] == Kind.BIAS
    scale = 1 if bias else 100
    estimate, low, high, margin = (scale * criterion[key] for key in ("estimate", "low", "high", "margin"))
    digits, sign = (max(1, 1 - math.floor(math.log10(margin))), "+") if bias else (1, "")
    limits = [_beside_margin(own, margin, way, digits, sign) for own, way in ((low, math.floor), (high, math.ceil))]
    return {
        "estimate": f"{estimate:{sign}z.{digits}f}{unit}" if criterion["n_units"] else "no cases",
        "low": limits[0] + unit,
        "high": limits[1] + unit,
        "limits": f"{limits[0]} to {limits[1]}{unit}" if math.isfinite(high - low) else "too few cases for limits",
        "margin": f"{'±' if bias else ''}{margin:g}{unit}",
    }


def against_margin(criterion: Row) -> str:
    """The limit that decides it. One that fails names the flag that sets its margin."""
    shown, verdict = amounts(criterion), criterion["verdict"]
    found, margin = {
        Decision.PASS: ("at most {high}", "within the margin of {margin}"),
        Decision.FAIL: ("at least {low}", "beyond the margin of {margin}"),
        Decision.UNDECIDED: ("possibly as much as {high}", "and the margin is {margin}"),
    }[verdict]
    text = f"{'{limits}' if criterion['criterion'] == Kind.BIAS else found}, {margin}".format(**shown)
    return f"{text} (set by {criterion['flag']})" if verdict == Decision.FAIL and given(criterion, "flag") else text

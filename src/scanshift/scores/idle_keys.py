"""Flags, and keys of a protocol, that a table gives no use. None is ignored in silence."""

from collections.abc import Iterator

from scanshift.scores.scans import ScoreTable
from scanshift.study.protocol import Judging, Protocol

OF_MAJOR_CHANGES = ("max_major", "major_steps", "major_boundaries")
OF_CALLS = ("max_changed_per_call", "max_to_positive", "max_to_negative")
OF_BIAS = ("max_bias", "bias_window")
OF_RESCANS = ("tolerance", "relative_tolerance", "max_changed", "call_of", *OF_CALLS, *OF_MAJOR_CHANGES, *OF_BIAS)


def _causes(table: ScoreTable, protocol: Protocol, keys: Judging) -> Iterator[tuple[tuple[str, ...], str]]:
    """The keys that could have no use, and why."""
    about = table.about
    on_reference = about["scanner"] == protocol.reference
    if protocol.other_cases or not about["specimen"][~on_reference].isin(about["specimen"][on_reference]).any():
        yield OF_RESCANS, "the scanners are compared on other cases, by sensitivity and specificity (--max-loss)"
        return
    has_tolerance = keys.tolerance is not None or keys.relative_tolerance is not None
    if not keys.grades and len(keys.cutoffs) < 2:
        yield OF_MAJOR_CHANGES, "there are no grades"
    if has_tolerance and not (keys.cutoffs or keys.grades or table.classes):
        yield OF_CALLS, "a tolerance alone makes no calls"
    if table.classes:
        yield OF_BIAS, "class probabilities are no measurement"
    elif not keys.cutoffs or not (has_tolerance or keys.max_bias):
        yield ("bias_window",), "no bias is judged at a threshold"


def idle_keys(table: ScoreTable, protocol: Protocol) -> list[str]:
    """A warning for those that were given, and have no use for any of the table's models."""
    found = []
    for own in table.by_model().values():
        keys = protocol.of_model(own.about["model"].iloc[0] or protocol.name or "")
        causes = _causes(own, protocol, keys)
        found.append({key: why for names, why in causes for key in names if getattr(keys, key) is not None})
    idle = {key: why for key, why in found[0].items() if all(key in own for own in found)}
    return [f"--{key.replace('_', '-')} (`{key}`) has no effect: {why}." for key, why in idle.items()]

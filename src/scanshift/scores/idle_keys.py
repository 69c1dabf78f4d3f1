"""Flags, and keys of a protocol, that a table gives no use. None is ignored in silence."""

from collections.abc import Iterator

from scanshift.scores.scans import ScoreTable
from scanshift.study.protocol import Judging, Protocol, flag_of

OF_MAJOR_CHANGES = ("max_major", "major_steps", "major_boundaries")
OF_CALLS = ("max_changed_per_call", "max_to_positive", "max_to_negative")
OF_BIAS = ("max_bias", "bias_window")
OF_RESCANS = ("tolerance", "relative_tolerance", "max_changed", "call_of", *OF_CALLS, *OF_MAJOR_CHANGES, *OF_BIAS)


def _causes(keys: Judging, paired: bool, probabilities: bool) -> Iterator[tuple[tuple[str, ...], str]]:
    """The keys that could have no use, and why."""
    if not paired:
        yield OF_RESCANS, "the scanners are compared on other cases, by sensitivity and specificity (--max-loss)"
        return
    has_tolerance = keys.tolerance is not None or keys.relative_tolerance is not None
    if not keys.grades and len(keys.cutoffs) < 2:
        yield OF_MAJOR_CHANGES, "there are no grades"
    if has_tolerance and not (keys.cutoffs or keys.grades or probabilities):
        yield OF_CALLS, "a tolerance alone makes no calls"
    if probabilities:
        yield OF_BIAS, "class probabilities are no measurement"
    elif not keys.cutoffs or not (has_tolerance or keys.max_bias):
        yield ("bias_window",), "no bias is judged at a threshold"


def idle_for(keys: Judging, *, paired: bool, probabilities: bool = False) -> dict[str, str]:
    """A warning by key, for those of one model that were given and have no use."""
    causes = {key: why for names, why in _causes(keys, paired, probabilities) for key in names}
    return {
        key: f"{flag_of(key)} (`{key}`) has no effect: {why}."
        for key, why in causes.items()
        if getattr(keys, key) is not None
    }


def idle_keys(table: ScoreTable, protocol: Protocol, *, to_be_rescanned: bool = False) -> list[str]:
    """The warnings that hold for all of the table's models."""
    found = []
    for own in table.by_model().values():
        specimens, on_reference = own.about["specimen"], own.about["scanner"] == protocol.reference
        is_shared = specimens[~on_reference].isin(specimens[on_reference]).any()
        paired = to_be_rescanned or (is_shared and not protocol.other_cases)
        keys = protocol.of_model(own.about["model"].iloc[0] or protocol.name or "")
        found.append(idle_for(keys, paired=paired, probabilities=bool(own.classes)))
    return [text for key, text in found[0].items() if all(key in own for own in found)]

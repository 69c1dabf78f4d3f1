"""`scanshift plan`: the size of an acceptance test, in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from scanshift.base.errors import InputError
from scanshift.stats.calls import MAX_LOSS, Rules
from scanshift.stats.planning import POWER, RescanPlan, allowed_changes, plan_labelled, plan_rescans


@dataclass(frozen=True, repr=False)
class Planned:
    """What `plan` found. Printing it gives the size, with what it assumes."""

    n: int  # patients on each scanner
    power: float  # the chance of a pass with that many
    lines: list[str]

    def __repr__(self) -> str:
        return "\n".join(self.lines)


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _looks(looks: int) -> str:
    if looks == 1:
        return "This is for one look. If you may add cases after an undecided result, plan and test with --looks 2."
    return f"This is for the last of {looks} looks. Give --looks {looks} to `scanshift accept` at each of them."


def _if_balanced(expected_changed: float, positive_share: float, n: int, options: dict[str, Any]) -> Iterator[str]:
    """Noise moves about as many cases across a cut-off in each direction, which is hard on the rarer call."""
    in_positives = expected_changed / 2 / positive_share
    opening = "It assumes a like rate of change in both calls. If as many slides change in each direction,"
    try:
        balanced = plan_rescans(expected_changed, positive_share, expected_changed_positive=in_positives, **options)
    except InputError:
        yield f"{opening} the rarer call is at or beyond its margin, and no feasible number passes."
        return
    if balanced.n > n:
        yield f"{opening} it takes {balanced.n:,}."


def _rarer_call(found: RescanPlan, positive_share: float, rules: Rules) -> Iterator[str]:
    call, share = ("positive", positive_share) if positive_share <= 0.5 else ("negative", 1 - positive_share)
    expected = round(found.n * share)
    allowed = allowed_changes(expected, rules.max_changed_per_call, rules.alpha)
    if 0 <= allowed < found.allowed_changed:
        yield f"Of the {expected:,} {call} calls to expect, {allowed or 'none'} may change."


def _of_rescans(expected_changed: float, positive_share: float | None = None, **options: Any) -> Planned:
    found = plan_rescans(expected_changed, positive_share, **options)
    in_positives = options.pop("expected_changed_positive", None)
    rules = Rules(**{name: value for name, value in options.items() if name != "power"})
    lines = [
        f"Rescan {found.n:,} consecutive patients, so that each has a score from both scanners.",
        f"If {_percent(expected_changed)} of calls change, the chance of a pass is {found.power:.0%}.",
        f"For the margin of {_percent(rules.max_changed)}, {found.allowed_changed or 'none'} of the calls may change.",
    ]
    if positive_share is None:
        lines.append("This is for a measurement without calls. For a model with a cut-off, give --positive-share.")
    else:
        lines.append(f"Within each call, the margin is {_percent(rules.max_changed_per_call)}.")
        lines += _rarer_call(found, positive_share, rules)
        if in_positives is None:
            lines += _if_balanced(expected_changed, positive_share, found.n, options)
    return Planned(found.n, found.power, [*lines, _looks(rules.looks)])


def _of_labelled(sensitivity: float, specificity: float, positive_share: float, **options: Any) -> Planned:
    found = plan_labelled(sensitivity, specificity, positive_share, **options)
    loss, margin = 100 * options.get("expected_loss", 0), 100 * options.get("max_loss", MAX_LOSS)
    lines = [
        f"Label {found.n:,} patients on each scanner: at least {found.positives:,} positive and {found.negatives:,} "
        "negative.",
        f"If the new scanner loses {loss:g} points, the chance of a pass is {found.power:.0%}. The margin is "
        f"{margin:g} points, for sensitivity and for specificity.",
        "It assumes a like mix of cases on both scanners. Rescans usually need far fewer, and no labels.",
    ]
    return Planned(found.n, found.power, [*lines, _looks(options.get("looks", 1))])


def describe_rescans(
    expected_changed: float,
    positive_share: float | None = None,
    expected_changed_positive: float | None = None,
    **options: Any,
) -> list[str]:
    """`options` are those of `plan_rescans`."""
    options["expected_changed_positive"] = expected_changed_positive
    return _of_rescans(expected_changed, positive_share, **options).lines


def describe_labelled(sensitivity: float, specificity: float, positive_share: float, **options: Any) -> list[str]:
    """`options` are those of `plan_labelled`."""
    return _of_labelled(sensitivity, specificity, positive_share, **options).lines


def _given(**options: float | None) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def plan(
    *,
    expected_changed: float | None = None,
    positive_share: float | None = None,
    expected_changed_positive: float | None = None,
    max_changed: float | None = None,
    max_changed_per_call: float | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    expected_loss: float | None = None,
    max_loss: float | None = None,
    power: float = POWER,
    looks: int = 1,
) -> Planned:
    """Say how many patients `accept` needs: to rescan, or to label where slides cannot be rescanned.

    Parameters
    ----------
    positive_share : of consecutive cases; None for a measurement without a cut-off
    expected_changed, expected_changed_positive : for rescans, the share of all calls and of the positive ones that you
        expect to change
    max_changed, max_changed_per_call : for rescans, the margins of `accept`
    sensitivity, specificity : for other, labelled cases, the model's on the reference scanner
    expected_loss, max_loss : for those, the loss that you expect in each of the two, and its margin
    power, looks : the chance of a pass to plan for, and how often the growing data will be tested

    Examples
    --------
    >>> scanshift.plan(expected_changed=0.01, positive_share=0.3).n
    124
    """
    common = _given(positive_share=positive_share, power=power, looks=looks)
    rescans = _given(expected_changed=expected_changed, expected_changed_positive=expected_changed_positive)
    rescans |= _given(max_changed=max_changed, max_changed_per_call=max_changed_per_call)
    labelled = _given(sensitivity=sensitivity, specificity=specificity, expected_loss=expected_loss, max_loss=max_loss)
    if expected_changed is not None and not labelled:
        return _of_rescans(**rescans, **common)
    if None not in (sensitivity, specificity, positive_share) and not rescans:
        return _of_labelled(**labelled, **common)
    raise InputError(
        "Plan one design. For rescans, give --expected-changed and --positive-share. For other, labelled cases, "
        "give --sensitivity, --specificity and --positive-share; --max-loss belongs to that design."
    )

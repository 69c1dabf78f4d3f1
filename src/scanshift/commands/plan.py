"""`scanshift plan`: the size of an acceptance test, in words."""

from collections.abc import Iterator
from typing import Any

from scanshift.base.errors import InputError
from scanshift.stats.calls import MAX_LOSS, Rules
from scanshift.stats.planning import RescanPlan, allowed_changes, plan_labelled, plan_rescans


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


def _rarer_call(plan: RescanPlan, positive_share: float, rules: Rules) -> Iterator[str]:
    call, share = ("positive", positive_share) if positive_share <= 0.5 else ("negative", 1 - positive_share)
    expected = round(plan.n * share)
    allowed = allowed_changes(expected, rules.max_changed_per_call, rules.alpha)
    if 0 <= allowed < plan.allowed_changed:
        yield f"Of the {expected:,} {call} calls to expect, {allowed or 'none'} may change."


def describe_rescans(
    expected_changed: float,
    positive_share: float | None = None,
    expected_changed_positive: float | None = None,
    **options: Any,
) -> list[str]:
    """`options` are those of `plan_rescans`."""
    plan = plan_rescans(
        expected_changed, positive_share, expected_changed_positive=expected_changed_positive, **options
    )
    rules = Rules(**{name: value for name, value in options.items() if name != "power"})
    lines = [
        f"Rescan {plan.n:,} consecutive patients, so that each has a score from both scanners.",
        f"If {_percent(expected_changed)} of calls change, the chance of a pass is {plan.power:.0%}.",
        f"For the margin of {_percent(rules.max_changed)}, {plan.allowed_changed or 'none'} of the calls may change.",
    ]
    if positive_share is None:
        lines.append("This is for a measurement without calls. For a model with a cut-off, give --positive-share.")
        return [*lines, _looks(rules.looks)]
    lines.append(f"Within each call, the margin is {_percent(rules.max_changed_per_call)}.")
    lines += _rarer_call(plan, positive_share, rules)
    if expected_changed_positive is None:
        lines += _if_balanced(expected_changed, positive_share, plan.n, options)
    return [*lines, _looks(rules.looks)]


def describe_labelled(sensitivity: float, specificity: float, positive_share: float, **options: Any) -> list[str]:
    """`options` are those of `plan_labelled`."""
    plan = plan_labelled(sensitivity, specificity, positive_share, **options)
    return [
        f"Label {plan.n:,} patients on each scanner: at least {plan.positives:,} positive and {plan.negatives:,} "
        "negative.",
        f"If the new scanner loses {100 * options.get('expected_loss', 0):g} points, the chance of a pass is "
        f"{plan.power:.0%}. The margin is {100 * options.get('max_loss', MAX_LOSS):g} points, for sensitivity and for "
        "specificity.",
        "It assumes a like mix of cases on both scanners. Rescans usually need far fewer, and no labels.",
        _looks(options.get("looks", 1)),
    ]

"""`scanshift plan`: the size of an acceptance test, in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scanshift.base.acceptance_terms import Decision
from scanshift.base.errors import InputError
from scanshift.commands.judging import open_scores
from scanshift.report.drawn_words import beyond_margin, too_rare
from scanshift.scores.idle_keys import idle_for
from scanshift.stats.calls import MAX_LOSS, Cutoff, Rules, is_major
from scanshift.stats.drawing import BATCH
from scanshift.stats.planning import POWER, changes_by_call, margins_by_call, plan_calls, plan_labelled, plan_rescans
from scanshift.stats.sequential import DrawnTest, require_batch
from scanshift.stats.simulation import MAX_CONSECUTIVE, consecutive_size, consecutive_trials, drawn_trials, with_noise
from scanshift.study.protocol import Protocol, ProtocolSource, settle
from scanshift.validation.cases import Cases
from scanshift.validation.drawn_walk import archive_of, archived_cases

MAX_SIMULATED_ARCHIVE = 10_000  # patients; more make a draw no cheaper
TRIALS = 200
NEEDS_ARCHIVE = ("require", "must_pass", "max_loss")
ONE_DESIGN = (
    "Plan one design. For rescans, give --expected-changed and --positive-share. For other, labelled cases, "
    "give --sensitivity, --specificity and --positive-share; --max-loss and --other-cases belong to that design."
)


@dataclass(frozen=True, repr=False)
class Planned:
    """What `plan` found. Printing it gives the size, with what it assumes."""

    n: int | None  # consecutive patients on each scanner; None if no feasible number passes
    power: float  # the chance of a pass with that many
    lines: list[str]
    drawn_slides: float | None = None  # with an archive, the mean number of drawn rescans until the end
    drawn_power: float | None = None  # and the chance that it is a pass

    def __repr__(self) -> str:
        return "\n".join(self.lines)


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _looks(looks: int) -> str:
    if looks == 1:
        return "This is for one look. If you may add cases after an undecided result, plan and test with --looks 2."
    return f"This is for the last of {looks} looks. Give --looks {looks} to `scanshift accept` at each of them."


def _on_topping_up(rules: Rules) -> str:
    if rules.sequential:
        return "Give --sequential to `scanshift accept`. You may then judge the series as often as cases are added."
    if rules.looks > 1:
        return _looks(rules.looks)
    return "This is for judging them once. If you may add cases later, plan and test with --sequential."


def _shares_of(positive_share: float | None, grade_shares: Sequence[float], rules: Rules) -> list[float]:
    if positive_share is not None and (len(grade_shares) or len(rules.grades) > 2):
        raise InputError("--positive-share is for two calls. For grades, give --grade-shares instead.")
    if positive_share is not None:
        if not 0 < positive_share < 1:
            raise InputError(f"positive_share is {positive_share:g}. It must be a share, such as 0.3 for 30%.")
        return [1 - positive_share, positive_share]
    n_calls = len(rules.grades) or len(rules.cutoffs) + 1
    if not len(grade_shares):
        if n_calls > 1:
            flag = "--positive-share" if n_calls == 2 else f"--grade-shares, for each of the {n_calls} calls"
            raise InputError(f"The number depends on how rare each call is. Give {flag}, or your scores as --archive.")
        return [1.0]
    if n_calls not in (1, len(grade_shares)) or len(grade_shares) < 2:
        raise InputError(f"--grade-shares needs one share for each grade, and has {len(grade_shares)}.")
    if not min(grade_shares) > 0 or not abs(sum(grade_shares) - 1) <= 0.02:
        raise InputError("The --grade-shares must be above 0 and add up to 1, as in 0.5 0.3 0.2.")
    return [share / sum(grade_shares) for share in grade_shares]


def _major_share(expected_changed: float, rules: Rules) -> float:
    """Of changes by one grade, spread evenly over the boundaries."""
    steps = np.arange(len(rules.grades) - 1)
    return expected_changed * float(is_major(steps, steps + 1, rules).mean())


def _beyond(what: str, share: float, margin: float) -> str:
    return f"{_percent(share)} of {what}, and the margin is {_percent(margin)}. So no feasible number passes."


def _of_rescans(
    expected_changed: float,
    shares: Sequence[float],
    rules: Rules,
    power: float,
    *,
    in_positives: float | None = None,
    expected_major: float | None = None,
) -> Planned:
    overall, n_calls = rules.max_any_grade if rules.grades else rules.max_changed, len(shares)
    if not 0 <= expected_changed < overall:
        raise InputError(
            f"The expected share of changed calls is {expected_changed:g}. It must be from 0 to below the margin of "
            f"{overall:g}: no number of rescans passes a scanner that is at it."
        )
    names = list(rules.grades) or (
        ["negative", "positive"] if n_calls == 2 else [f"grade {n + 1}" for n in range(n_calls)]
    )
    changed = changes_by_call(shares, expected_changed) if n_calls > 1 else np.array([expected_changed])
    assumed = ["It assumes that as many slides change in each direction, as noise has it."] if n_calls > 1 else []
    if in_positives is not None:
        if n_calls != 2 or not 0 <= in_positives * shares[1] <= expected_changed + 1e-12:
            raise InputError(
                "--expected-changed-positive needs --positive-share, and must fit within --expected-changed."
            )
        changed, assumed = np.array([max(expected_changed - in_positives * shares[1], 0) / shares[0], in_positives]), []
    major = np.zeros(n_calls)
    if rules.grades:
        share = _major_share(expected_changed, rules) if expected_major is None else expected_major
        if not 0 <= share <= expected_changed:
            raise InputError("--expected-major is a part of --expected-changed, so it must be from 0 to that.")
        major = changed * share / (expected_changed or 1)
        assumed.append(f"It takes {_percent(share)} of all grades to have a major change (--expected-major).")
        if share >= rules.max_major:
            return Planned(None, 0.0, [*assumed, _beyond("grades have a major change", share, rules.max_major)])
    elif expected_major is not None:
        raise InputError("--expected-major needs the grades' names: give --grades, or a --protocol that has them.")
    counted, margins = major if rules.grades else changed, margins_by_call(n_calls, rules)
    if n_calls > 1 and (beyond := np.flatnonzero((counted >= margins) | (changed > 1))).size:
        call = beyond[0]
        found = "Then " + _beyond(f"the '{names[call]}' calls change", min(changed[call], 1), margins[call])
        advice = "If you expect fewer changes in that call, say so with --expected-changed-positive."
        return Planned(None, 0.0, [*assumed, found, *([advice] if n_calls == 2 else [])])

    if n_calls == 2 and not rules.grades:
        moving = changed * shares
        arrived = moving[::-1] / (shares - moving + moving[::-1])
        if arrived.max() >= rules.max_changed_per_call:
            what = f"the new scanner's '{names[arrived.argmax()]}' calls were the other call before"
            return Planned(None, 0.0, ["Then " + _beyond(what, arrived.max(), rules.max_changed_per_call)])

    if n_calls > 2 or rules.grades or rules.sequential or rules.max_to_positive or rules.max_to_negative:
        plan = plan_calls(shares, changed, major, rules, power)
    else:
        options = {key: getattr(rules, key) for key in ("max_changed", "max_changed_per_call", "looks")}
        options |= {"positive_share": shares[1], "expected_changed_positive": changed[1]} if n_calls == 2 else {}
        plan = plan_rescans(expected_changed, power=power, **options)
    lines = [
        f"Rescan {plan.n:,} consecutive patients, so that each has a score from both scanners.",
        f"If {_percent(expected_changed)} of calls change, the chance of a pass is {plan.power:.0%}.",
        f"For the margin of {_percent(overall)}, {plan.allowed_changed or 'none'} of the calls may change.",
        *assumed,
    ]
    if n_calls == 1:
        lines.append("This is for a measurement without calls. For a model with a cut-off, give --positive-share.")
    else:
        rare, what = int(np.argmin(shares)), "have a major change" if rules.grades else "change"
        lines.append(
            f"About {plan.n * shares[rare]:,.0f} of them are '{names[rare]}'. Of those, {_percent(counted[rare])} are "
            f"expected to {what}, and the margin is {_percent(margins[rare])}."
        )
        lines.append("Drawn rescans usually need fewer. To see how many, give your old scores as --archive.")
    return Planned(plan.n, plan.power, [*lines, _on_topping_up(rules)])


def _simulated(cases: Cases, rules: Rules, expected_changed: float, power: float, batch: int, seed: int) -> Planned:
    patients, rng = pd.Index(pd.unique(cases.units)), np.random.default_rng(seed)
    archive = archive_of(cases, replace(rules, looks=1, sequential=False), patients)
    test = with_noise(archive, expected_changed, rng)
    lines = [
        f"The archive has {len(cases.units):,} slides of {len(patients):,} patients.",
        f"A scanner was imitated by adding noise to their scores, until {_percent(expected_changed)} of calls changed.",
        *too_rare(DrawnTest(archive), cases.classes),
    ]
    if unmet := beyond_margin(test, cases.classes):
        return Planned(None, 0.0, [*lines, *unmet, "So no feasible number passes, drawn or consecutive."], None, 0.0)
    drawn = drawn_trials(test, min(len(patients), MAX_SIMULATED_ARCHIVE), batch, TRIALS, rng)
    lines += [
        "",
        f"Drawn rescans: {drawn.slides.mean():,.0f} slides on average, in {drawn.rounds.mean():.0f} rounds of {batch}. "
        f"Nine times in ten, {np.quantile(drawn.slides, 0.9, method='higher'):,} or fewer.",
        f"  The chance of a pass is {drawn.share(Decision.PASS):.0%}.",
    ]
    if drawn.share(Decision.PASS) >= power:
        lines[-1] += " Start with `scanshift draw`."
    if used_up := drawn.share(Decision.UNDECIDED):
        lines.append(f"  In {used_up:.0%} of the trials the archive ran out first. A longer period would help.")
    test.archive = replace(test.archive, rules=rules)
    if (n := consecutive_size(test, power, 10 * TRIALS, rng)) is None:
        passes = 0.0
        lines.append(f"Consecutive rescans: more than {MAX_CONSECUTIVE:,} patients.")
    else:
        consecutive = consecutive_trials(test, n, TRIALS, rng)
        passes = consecutive.share(Decision.PASS)
        lines.append(f"Consecutive rescans: {n:,} patients, with about {consecutive.slides.mean():,.0f} slides.")
        lines.append(f"  The chance of a pass is {passes:.0%}. {_on_topping_up(rules)}")
    lines += ["", f"Each chance is from {TRIALS} simulated validations, and may be off by about 5 points."]
    return Planned(n, passes, lines, float(drawn.slides.mean()), drawn.share(Decision.PASS))


def _of_archive(
    archive: str | Path | pd.DataFrame, protocol: Protocol, scoring: dict[str, Any], *options: Any
) -> Planned:
    """Several models share one list, so the figures are those of the one that needs the most."""
    if protocol.beyond_repeats:
        raise InputError("An imitated scanner has no repeats, so --beyond-repeats cannot be planned for.")
    scored, found = open_scores(archive, protocol, **scoring, sides="reference"), {}
    for model, table in scored.models.items():
        rules = scored.rules_of(model)
        found[model] = _simulated(archived_cases(table, scored.reference, rules), rules, *options)
    warnings = [f"Warning: {row['text']}" for row in scored.notes.get("notes", []) if row["level"] == "warning"]
    lines = [line for model, own in found.items() for line in ([f"\n{model}:"] if len(found) > 1 else []) + own.lines]
    if len(found) > 1:
        lines.append("\nThe models share their rescans. Together they need somewhat more than the one that needs most.")
    return replace(max(found.values(), key=lambda own: own.n or np.inf), lines=warnings + lines)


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
    power, rules = options.pop("power", POWER), Rules(**options)
    shares = _shares_of(positive_share, (), rules)
    return _of_rescans(expected_changed, shares, rules, power, in_positives=expected_changed_positive).lines


def describe_labelled(sensitivity: float, specificity: float, positive_share: float, **options: Any) -> list[str]:
    """`options` are those of `plan_labelled`."""
    return _of_labelled(sensitivity, specificity, positive_share, **options).lines


def _left_out(rules: Rules, *, paired: bool) -> Iterator[str]:
    """The criteria that a plan without an archive does not count."""
    if further := [f"`{key}`" for key in NEEDS_ARCHIVE if getattr(rules, key) and (paired or key != "max_loss")]:
        advice = " --archive plans for these too." if paired and not rules.beyond_repeats else ""
        yield f"This leaves out {', '.join(further)}, which may take more.{advice}"
    if rules.beyond_repeats:
        yield "This leaves out `beyond_repeats`, which may take more and cannot be planned for."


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
    looks: int | None = None,
    sequential: bool = False,
    protocol: ProtocolSource = None,
    grades: Sequence[str] | None = None,
    grade_shares: Sequence[float] = (),
    expected_major: float | None = None,
    archive: str | Path | pd.DataFrame | None = None,
    reference: str | None = None,
    cutoff: Cutoff = None,
    tolerance: float | None = None,
    aggregate: str | None = None,
    batch: int = BATCH,
    seed: int = 0,
    model: str | Path | None = None,
    factory: str | None = None,
    output: str = "auto",
    classes: str | Sequence[str] = (),
) -> Planned:
    """Say how many patients `accept` needs: to rescan, or to label where slides cannot be rescanned.

    Parameters
    ----------
    positive_share : of consecutive cases; None for a measurement without a cut-off
    expected_changed, expected_changed_positive : for rescans, the share of all calls and of the positive ones that you
        expect to change. By default as many slides change in each direction
    max_changed, max_changed_per_call : for rescans, the margins of `accept`
    sensitivity, specificity : for other, labelled cases, the model's on the reference scanner
    expected_loss, max_loss : for those, the loss that you expect in each of the two, and its margin
    power, looks : the chance of a pass to plan for, and how often the growing data will be tested
    sequential : plan for the test that may be repeated as often as cases are added
    protocol : a protocol's file, or its keys
    grades, grade_shares, expected_major : the grades' names, the share of cases in each, and the share of all that you
        expect to have a major change
    archive : the reference's scores of consecutive cases. Drawn and consecutive rescans are then simulated on them
    reference, cutoff, tolerance, aggregate, model, factory, output, classes : for the archive, as in `accept`
    batch, seed : the slides of a drawn round, and the seed of the simulation

    Examples
    --------
    >>> scanshift.plan(expected_changed=0.01, positive_share=0.3).n
    124
    """
    settled, labelled = (
        settle(**locals()),
        _given(sensitivity=sensitivity, specificity=specificity, expected_loss=expected_loss),
    )
    described = _given(
        positive_share=positive_share, in_positives=expected_changed_positive, expected_major=expected_major
    )
    if settled.other_cases and (archive is not None or expected_changed is not None):
        raise InputError(ONE_DESIGN)
    if archive is not None:
        if labelled or described or len(grade_shares) or expected_changed is None or not 0 <= expected_changed < 1:
            raise InputError(
                "With --archive, give --expected-changed, such as 0.02. The archive tells the other shares."
            )
        if not 0 < power < 1:
            raise InputError(f"power is {power:g}. It must be a share above 0 and below 1, such as 0.8 for 80%.")
        require_batch(batch)
        scoring = {"model": model, "factory": factory, "output": output, "classes": classes}
        return _of_archive(archive, settled, scoring, expected_changed, power, batch, abs(seed))
    if settled.models and not settled.name:
        raise InputError("The protocol has several models. Choose one with --name, or give an --archive.")
    rules = settled.rules(settled.name or "")
    flagged = not settled.file and {"max_changed", "max_changed_per_call", "sequential"} & settled.given().keys()
    for_rescans = flagged or expected_changed is not None or len(described) > 1 or len(grade_shares)
    if expected_changed is not None and not labelled and (settled.file or rules.max_loss is None):
        shares = _shares_of(described.pop("positive_share", None), grade_shares, rules)
        found = _of_rescans(expected_changed, shares, rules, power, **described)
    elif None not in (sensitivity, specificity, positive_share) and not for_rescans:
        found = _of_labelled(**labelled, **described, **_given(max_loss=rules.max_loss, looks=rules.looks, power=power))
    else:
        raise InputError(ONE_DESIGN)
    of_archive: dict[str, object] = {"model": model, "factory": factory, "classes": classes, "output": output != "auto"}
    of_archive |= {"batch": batch != BATCH, "seed": seed}
    unused = [f"--{flag} has no effect without --archive." for flag, given in of_archive.items() if given]
    unused += idle_for(settled.of_model(settled.name or ""), paired=not labelled).values()
    found.lines.extend([*_left_out(rules, paired=not labelled), *(f"Warning: {text}" for text in unused)])
    return found

"""May a model go live on a new scanner? A test that picks the slides to rescan, round by round, until it can tell."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scanshift.base.acceptance_terms import Decision, Design, Kind, Step
from scanshift.base.errors import InputError
from scanshift.stats.acceptance import (
    MAX_MORE,
    PROBABLY,
    AcceptanceResult,
    Criterion,
    cohort_of,
    described,
    step_if_failed,
)
from scanshift.stats.betting import log_mean
from scanshift.stats.calls import ALPHA, Cutoff, Rules, as_scores, calls_of, failed_scans
from scanshift.stats.design import Rng
from scanshift.stats.drawing import BATCH, GOAL, MAX_STAKE, STAKES, Game, next_round, play_round
from scanshift.stats.questions import Question, questions
from scanshift.stats.stakes import Archive, Bets, Changes


class DrawnTest:
    """One model on one new scanner. A caller fills in each round's scans, in the rows of the archive's slides."""

    def __init__(self, archive: Archive, repeat: np.ndarray | None = None) -> None:
        if archive.rules.looks > 1:
            raise InputError("Drawn rescans may be judged after every round. Leave out --looks.")
        old = archive.cases.scores
        self.archive, self.new, self.not_found = archive, old.copy(), np.zeros(len(old), bool)
        self.repeat = np.full_like(old, np.nan) if repeat is None else repeat.copy()
        self.new_repeats = np.full((2, *old.shape), np.nan, old.dtype)
        self.asked = self._questions()
        self.bets = Bets.of(self.asked)
        self.game = Game(self.bets, archive.outlook(self.asked, self.bets))

    def _questions(self) -> list[Question]:
        cases, rules = self.archive.cases, self.archive.rules
        after = replace(cases, scores=self.new, calls=calls_of(self.new, rules.cutoff))
        repeat = self.repeat if rules.beyond_repeats else None
        return questions(cases, after, repeat, rules, new_repeats=self.new_repeats)

    def changes(self) -> Changes:
        return self.archive.changes(self._questions(), self.bets, self.new, self.not_found)

    @property
    def weights(self) -> np.ndarray:
        """For each slide, how many of the archive's it stands for, or 0 if it was not rescanned."""
        game, of_patients = self.game, np.zeros(self.archive.n_patients)
        of_patients[game.rows] = game.weights * self.archive.n_patients / max(game.walked, 1)
        return of_patients[self.archive.patients] * ~self.not_found

    def too_rare(self) -> list[tuple[Question, int, int]]:
        """The criteria that this archive cannot meet even with no change, with the patients that they have and need."""
        have = self.game.outlook.covered.sum(axis=0)
        need = np.ceil(GOAL / np.log1p(MAX_STAKE * self.bets.margin))
        short = np.flatnonzero(self.bets.needed & self.bets.covers_known & (have < need))
        once = {self.bets.question[bet]: bet for bet in short}
        return [(self.asked[number], int(have[bet]), int(need[bet])) for number, bet in once.items()]

    def _means(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return self.game.weights @ values / (self.game.weights @ self.game.seen.covered)

    def _criteria(self) -> list[Criterion]:
        bets, found = self.bets, []
        estimates, (lows, highs) = self._means(self.game.seen.worst), self.game.limits()
        for number in np.unique(bets.question):
            question, own = self.asked[number], np.flatnonzero(bets.question == number)
            n_units = float(self.game.seen.covered[:, own[0]].sum())
            estimate, low, high = (float(values[own].max()) * question.bound for values in (estimates, lows, highs))
            levels = [1 - ALPHA / int(bets.fail_odds[own[0]]), 1 - ALPHA]
            if question.kind == Kind.BIAS and estimates[own[0]] < 0:
                estimate, low, high, levels = -estimate, -high, -low, levels[::-1]
            elif len(own) > 1 and question.kind != Kind.BIAS:
                low = max(low, 0.0)  # the size of a change in either direction
            about: dict[str, Any] = described(question) | {"low_level": levels[0], "high_level": levels[1]}
            if n_units or not question.is_check:
                found.append(
                    Criterion(question.kind, question.call, estimate, low, high, question.margin, n_units, **about)
                )
        return found

    def _more_for(self, bet: int, to_fail: bool) -> float:
        """The further patients, all rescanned, with which a bet is won about four times in five."""
        game, margin = self.game, self.bets.margin[bet]
        covered, shares = game.seen.covered[:, bet], game.weights / game.weights.sum()
        if to_fail:
            deficit = GOAL + np.log(self.bets.fail_odds[bet]) - log_mean(game.for_fail[bet])
            gains = (game.seen.best[:, bet] - margin * covered) / (margin + self.bets.signed[bet]) / 2
        else:
            deficit, gains = GOAL - game.for_pass[bet], margin * covered - game.seen.worst[:, bet]
        if not covered.any():  # taken to be as rare as it could be
            return deficit / np.log1p(MAX_STAKE * margin) * (game.walked + 2)
        growth = np.log1p(gains[:, None] * STAKES)
        mean = shares @ growth
        reach, mean = PROBABLY * np.sqrt(shares @ (growth - mean) ** 2)[mean > 0], mean[mean > 0]
        roots = (reach + np.sqrt(reach**2 + 4 * mean * max(deficit, 0))) / (2 * mean)
        return float((roots**2).min(initial=np.inf))

    def _more_needed(self) -> int | None:
        """Towards a fail if some estimate is beyond its margin, and otherwise towards a pass."""
        beyond = self.game.open & (self._means(self.game.seen.best) > self.bets.margin)
        if beyond.any():
            more = min(self._more_for(bet, True) for bet in np.flatnonzero(beyond).tolist())
        else:
            more = max(self._more_for(bet, False) for bet in np.flatnonzero(self.game.open).tolist())
        return max(1, ceil(more)) if more < MAX_MORE else None

    def result(self, *, used_up: bool) -> AcceptanceResult:
        """`used_up` is true if the archive has no more patients to draw."""
        verdict, criteria, more = self.game.verdict, self._criteria(), None
        cases, rules = self.archive.cases, self.archive.rules
        if verdict == Decision.FAIL:
            repeat = None if failed_scans(self.repeat).all() else self.repeat
            step = step_if_failed(criteria, cases, repeat, rules)
        elif verdict == Decision.PASS:
            step = Step.SIGN_OFF
        else:
            step, more = (Step.ARCHIVE_USED_UP, self._more_needed()) if used_up else (Step.NEXT_ROUND, None)
        changed = (criteria[0].estimate, criteria[0].low, criteria[0].high)
        if rules.beyond_repeats:  # no bet is on the plain share, so it has no limits
            plain = DrawnTest(replace(self.archive, rules=replace(rules, beyond_repeats=False)))
            plain.new, plain.not_found = self.new, self.not_found
            seen, weights = plain.changes().take(self.game.rows), self.game.weights
            changed = (weights @ seen.worst[:, 0] / max(weights @ seen.covered[:, 0], 1e-12), np.nan, np.nan)
        full, checks = (tuple(own for own in criteria if own.is_check == wanted) for wanted in (False, True))
        n_units = len(np.unique(self.archive.patients[self.weights > 0]))
        return AcceptanceResult(verdict, Design.DRAWN, full, n_units, *changed, more, step, checks)


@dataclass(frozen=True)
class SequentialResult:
    """The limits are computed when they are first asked for, so that a simulation need not wait for them."""

    verdict: Decision
    n_rescanned: int  # slides, with those that were not found
    n_rounds: int
    n_walked: int  # the archive's patients that had their chance to be drawn
    rows: np.ndarray = field(repr=False)  # of the slides rescanned, in the order of the rounds
    test: DrawnTest = field(repr=False)

    @cached_property
    def acceptance(self) -> AcceptanceResult:
        """As `acceptance_test` gives it, with estimates that are weighted back to the archive."""
        return self.test.result(used_up=True)

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        return self.acceptance.criteria

    @property
    def checks(self) -> tuple[Criterion, ...]:
        return self.acceptance.checks

    @property
    def more_needed(self) -> int | None:
        """If the archive was used up, the further patients that would probably settle it."""
        return self.acceptance.more_needed


def require_batch(batch: int) -> None:
    if not isinstance(batch, Integral) or batch < 1:
        raise InputError(f"A round (--batch) is {batch}. It must be a whole number of slides, at least 1.")


def sequential_acceptance(
    reference: ArrayLike,
    rescan: Callable[[np.ndarray], ArrayLike],
    *,
    cutoff: Cutoff = None,
    tolerance: float | None = None,
    groups: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    repeat: ArrayLike | None = None,
    subgroups: Mapping[str, ArrayLike] | None = None,
    batch: int = BATCH,
    rng: Rng = None,
    **rules: Any,
) -> SequentialResult:
    """Draw slides from an archive for rescanning until harm is ruled out, harm is shown, or the archive is used up.

    Slides that a shift could carry across a cut-off are drawn more often, and weighted back. A scanner at its margin
    passes at most 5% of the time, and a harmless one fails at most as often, wherever the changes fall.

    Parameters
    ----------
    reference : shape (n,), or (n, classes) for class probabilities
        The old scores of consecutive cases, in any order.
    rescan : takes the rows of one round, and gives their new scores
        NaN is a failed scan. A slide that is not found is masked, in a `numpy.ma` array.
    cutoff, tolerance, groups, labels, repeat, subgroups : as in `acceptance_test`
    batch : the slides of one round. A patient's slides are never parted, so a round may have a few more
    rng : a seed or generator, for the order of the patients and their random numbers
    **rules : margins such as `max_changed`, and further fields of `scanshift.stats.calls.Rules`

    Examples
    --------
    >>> old = np.linspace(0, 1, 2000)
    >>> result = sequential_acceptance(old, lambda rows: old[rows] + 0.001, cutoff=0.31, batch=10, rng=0)
    >>> result.verdict.value, result.n_rescanned < 100
    ('pass', True)
    """
    require_batch(batch)
    settled, random = Rules(cutoff, tolerance, **rules), np.random.default_rng(rng)
    cases = cohort_of(reference, groups, labels, settled)
    if failed_scans(cases.scores).any():
        raise InputError("Some reference scores are missing. Leave those cases out: they have no call to keep.")
    again = None if repeat is None else as_scores(repeat)
    if (settled.beyond_repeats and again is None) or (again is not None and again.shape != cases.scores.shape):
        raise InputError(f"`repeat` needs a second scan on the reference, of the shape {cases.scores.shape}.")
    places, coins = random.permutation(cases.n_units)[cases.units], random.random(cases.n_units)
    members = {name: np.asarray(among, bool) for name, among in (subgroups or {}).items()}
    test = DrawnTest(Archive.of(replace(cases, subgroups=members), settled, places, len(coins)), again)

    listed: list[np.ndarray] = []
    while drawn := next_round([test.game], coins, np.bincount(places), batch, len(coins)):
        if len(rows := np.flatnonzero(np.isin(places, drawn.rows))):
            _enter(test, rows, rescan(rows))
            listed.append(rows)
        play_round([test.game], drawn, [test.changes()])
    rows = np.concatenate(listed)
    return SequentialResult(test.game.verdict, len(rows), len(listed), test.game.walked, rows, test)


def _enter(test: DrawnTest, rows: np.ndarray, scans: ArrayLike) -> None:
    masked: Any = np.ma.asarray(scans)
    scores = as_scores(masked.filled(0))
    if scores.shape != test.new[rows].shape or np.isinf(scores).any():
        raise InputError(
            f"`rescan` must give finite scores or NaN, of shape {test.new[rows].shape}, not {scores.shape}."
        )
    found = ~np.ma.getmaskarray(masked).reshape(len(rows), -1).any(axis=1)
    test.new[rows[found]], test.not_found[rows] = scores[found], ~found

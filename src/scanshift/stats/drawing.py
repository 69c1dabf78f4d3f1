"""Drawn rescans: a walk through an archive that rescans the patients at risk more often, and weights them back.

Every chance and stake of a round follows from the patients before it, and a patient's chance also from their own old
scores. That keeps each bet fair, whatever the constants below are. They decide only the cost, but a stored draw is
replayed with them, so a change needs a new format of its folder.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log

import numpy as np

from scanshift.base.acceptance_terms import Decision
from scanshift.stats.betting import last_rejected, log_mean, looks_harmful
from scanshift.stats.calls import ALPHA
from scanshift.stats.stakes import Bets, Changes, Outlook

BATCH = 30  # slides a round
GOAL = -log(ALPHA)
BEYOND = 1e-12  # keeps a limit on its own side of the margin, whatever the rounding
BOOST = 4  # a patient at risk is rescanned this many times as often as the others
REACH = 0.97  # of the shifts seen in each direction, the share that marks who is at risk
MAX_AT_RISK = 0.4  # where more patients are, the old scores tell too little
MAX_STAKE = 0.95  # of the least chance
MIN_CHANCE = 0.01
MIN_GAP = 0.2  # of the margin: a scanner that looks nearer to it is planned for as if it were this far
PRIOR_CHANGES = 0.25  # imagined, among as many patients as would have one at the margin
SPARE = 3  # the rest of the archive should hold this many times the patients that a pass is expected to need
TIGHT = 18  # an archive that would hold fewer changes than this at the margin has none to spare
STAKES = np.linspace(0.05, MAX_STAKE, 19)
FAIL_STAKES = np.array([0.02, 0.08, 0.3])  # on a small, a middling and a large excess, over the margin
FAIL_CAPS = np.array([0.2, 0.5, 0.9])  # of the wealth, the most that each may lose on one patient


@dataclass(frozen=True)
class Wish:
    """What one model on one scanner asks of the next round. Arrays have an entry for each bet, except `chances`."""

    chances: np.ndarray  # for each patient
    least: np.ndarray  # among the patients whom the bet covers
    tight: np.ndarray  # the rest of the archive may be too short


@dataclass(frozen=True)
class Played:
    """One round of a game. Arrays are the patients walked past x bets, with a rescan divided by its chance."""

    covered: np.ndarray
    worst: np.ndarray
    best: np.ndarray
    stake: np.ndarray  # on a pass, for each bet
    least: np.ndarray  # the least chance of those whom it covers. At 0, the bet rests

    def for_pass(self, mean: np.ndarray) -> np.ndarray:
        """After each patient, the log wealth of the bets against a true `mean` or more."""
        return np.log1p(self.stake * (mean * self.covered - self.worst)).cumsum(axis=0)

    def for_fail(self, mean: np.ndarray, bets: Bets) -> np.ndarray:
        """The same against a true `mean` or less, with a last axis for the `FAIL_STAKES`."""
        deepest = abs(mean) + (bets.signed + abs(mean) * ~bets.covers_known) / np.maximum(self.least, MIN_CHANCE)
        wanted = (np.minimum(BOOST * self.least, 1) / bets.margin)[..., None] * FAIL_STAKES
        stakes = np.minimum(wanted, FAIL_CAPS / np.maximum(deepest, 1e-9)[..., None])
        return np.log1p((self.best - mean * self.covered)[..., None] * stakes).cumsum(axis=0)


class Game:
    """The bets on one model and one new scanner, with the patients in the order of the walk."""

    def __init__(self, bets: Bets, outlook: Outlook) -> None:
        self.bets, self.outlook = bets, outlook
        n_patients, n_bets = outlook.covered.shape
        self.rounds: list[Played] = []
        self.walked = 0
        self.rows = np.zeros(0, int)  # of the patients rescanned
        nobody = np.zeros((0, n_bets))
        self.seen = Changes(nobody, nobody, nobody, np.zeros((0, 2)))
        self.exposure = np.zeros(n_patients)  # how many rescans each would have had, at every place walked so far
        self.for_pass, self.for_fail = np.zeros(n_bets), np.zeros((n_bets, len(FAIL_STAKES)))  # log wealth
        self.passed, self.failed, self.suspect = np.zeros((3, n_bets), bool)
        self._n_covered = np.zeros(n_bets)  # among those walked past, by the archive
        # In columns, since each round reduces over the few bets of many patients.
        self._reached = np.asfortranarray((outlook.covered > 0) | ~bets.covers_known)
        self._rise, self._fall = np.asfortranarray(outlook.rise), np.asfortranarray(outlook.fall)
        self._of_everyone = self._reached.all(axis=0)
        self._has_calls = np.isfinite(np.minimum(outlook.rise, outlook.fall)).any()

    @property
    def open(self) -> np.ndarray:
        return (self.bets.needed & ~self.passed) | self.suspect

    @property
    def verdict(self) -> Decision:
        if self.failed.any():
            return Decision.FAIL
        return Decision.UNDECIDED if self.open.any() else Decision.PASS

    @property
    def weights(self) -> np.ndarray:
        """For each patient rescanned, how many of those walked past they stand for."""
        return self.walked / self.exposure[self.rows]

    def _at_risk(self) -> np.ndarray:
        shifts = np.sort(self.seen.shifts[~np.isnan(self.seen.shifts[:, 0])], axis=0)
        if not len(shifts):
            return np.zeros(self._reached.shape, bool)
        spared = int((1 - REACH) * len(shifts))
        return (self._rise <= shifts[-1 - spared, 1]) | (self._fall < -shifts[spared, 0])

    def _prospects(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The share of patients that each bet covers, their number with the imagined ones, and its expected gain."""
        margin, covered = self.bets.margin, self.weights @ self.seen.covered
        count = covered + 1 / margin
        rate = (self.weights @ self.seen.worst + PRIOR_CHANGES) / count
        share = (np.where(self.bets.covers_known, self._n_covered, covered) + 1) / (self.walked + 1)
        return share, count, np.maximum(margin - rate, MIN_GAP * margin)

    def wish(self, left: int) -> Wish:
        """Chances at which all open criteria would finish together, well within the `left` patients."""
        margin, wanted = self.bets.margin, self.bets.needed & ~self.passed
        at_risk, (share, _, gap) = self._at_risk(), self._prospects()
        walked = self._reached[: self.walked]
        few_at_risk = (at_risk[: self.walked] & walked).sum(axis=0) <= MAX_AT_RISK * walked.sum(axis=0)
        boost = np.where(few_at_risk, BOOST, 1)
        need = wanted * (np.maximum(GOAL - self.for_pass, 0) + 0.5) / gap / share  # patients, if all were rescanned
        far = need / max(min(left / SPARE, (boost * need).max()), 1)
        tight = wanted & ((need >= left / SPARE) | ((self.walked + left) * share * margin < TIGHT))
        blind = not (self.walked and self._has_calls)
        far = np.where(tight | self.suspect | blind, 1, wanted * far.clip(MIN_CHANCE, 1))
        near, asking = np.minimum(boost * far, 1), far > 0
        chances = (self._reached[:, asking] * np.where(at_risk[:, asking], near[asking], far[asking])).max(axis=1)
        return Wish(chances, np.maximum(far, far[self._of_everyone].max(initial=0)), tight)

    def _stakes(self, wish: Wish, chances: np.ndarray, left: int) -> np.ndarray:
        """Near Kelly's, from the changes seen. In a short archive, the stake that lets the most changes still pass."""
        margin, least, worst = self.bets.margin, np.maximum(wish.least, MIN_CHANCE), self.seen.worst
        share, count, gap = self._prospects()
        squares = self.weights @ (worst**2 / np.maximum(chances[self.rows, None], least)) + PRIOR_CHANGES / least
        size = squares / (self.weights @ abs(worst) + PRIOR_CHANGES)  # of a change, once divided by its chance
        kelly = gap / (gap * size + squares / count)

        deficit, ahead = np.maximum(GOAL - self.for_pass, 0), np.maximum(left * share, 1)
        stakes = STAKES[:, None] * least
        gain = np.log1p(stakes * margin)
        allowed = (ahead * gain - deficit) / (gain - np.log1p(stakes * (margin - size)))
        to_the_end = STAKES[allowed.argmax(axis=0)] * least
        to_the_end = np.minimum(to_the_end, np.sqrt(2 * deficit * count / (ahead * squares)) + STAKES[0] * least)
        aimed = wish.tight & (self._of_everyone | (self.walked > 0))  # at first, a call's share is unknown
        stake = np.where(aimed, to_the_end, np.maximum(kelly, to_the_end))
        return np.minimum(stake, MAX_STAKE * wish.least)

    def play(self, wish: Wish, chances: np.ndarray, stop: int, rows: np.ndarray, changes: Changes, left: int) -> None:
        """Settle the bets on the patients up to `stop`. Those at `rows` were rescanned, with these `changes`."""
        margin, at, odds = self.bets.margin, rows - self.walked, 1 / chances[rows, None]
        covered = self.outlook.covered[self.walked : stop].copy()
        worst, best = np.zeros((2, *covered.shape))
        covered[at] += (changes.covered - covered[at]) * odds
        worst[at], best[at] = changes.worst * odds, changes.best * odds
        played = Played(covered, worst, best, self._stakes(wish, chances, left), wish.least)

        for_pass, for_fail = played.for_pass(margin), played.for_fail(margin, self.bets)
        self.passed |= self.for_pass + for_pass.max(axis=0) >= GOAL
        self.failed |= log_mean(self.for_fail + for_fail).max(axis=0) >= GOAL + np.log(self.bets.fail_odds)
        self.for_pass, self.for_fail = self.for_pass + for_pass[-1], self.for_fail + for_fail[-1]

        self.rounds.append(played)
        self._n_covered += self.outlook.covered[self.walked : stop].sum(axis=0)
        self.exposure += (stop - self.walked) * chances
        self.walked, self.rows = stop, np.concatenate([self.rows, rows])
        self.seen = Changes(*map(np.concatenate, zip(vars(self.seen).values(), vars(changes).values(), strict=True)))
        excess = self.weights[:, None] * (self.seen.best - margin * self.seen.covered)
        self.suspect = ~self.bets.needed & looks_harmful(excess)

    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """For each bet, the true means up to which the fail would have been won, and from which the pass."""
        margin, lengths = self.bets.margin, [len(played.covered) for played in self.rounds]
        lowest = np.where(self.bets.signed, -1.0, 0.0)
        if not self.rounds:
            return lowest, np.ones(len(margin))
        covered, worst, best, stake, least = zip(*(vars(played).values() for played in self.rounds), strict=True)
        stakes = (np.repeat(own, lengths, axis=0) for own in (stake, least))
        whole = Played(np.vstack(covered), np.vstack(worst), np.vstack(best), *stakes)
        goal, passed = GOAL + np.log(self.bets.fail_odds), self.passed & ~self.failed
        low = last_rejected(
            lambda mean: log_mean(whole.for_fail(mean, self.bets)).max(axis=0) >= goal,
            np.where(self.failed, margin + BEYOND, lowest),
            np.where(self.failed, 1, margin - BEYOND),
        )
        high = last_rejected(
            lambda mean: whole.for_pass(mean).max(axis=0) >= GOAL,
            np.where(passed, margin - BEYOND, 1),
            np.where(passed, 0, margin + BEYOND),
        )
        return low, np.maximum(low, high)


@dataclass(frozen=True)
class Round:
    """The patients from `start` up to `stop` are walked past, and those at `rows` are rescanned."""

    start: int
    stop: int
    rows: np.ndarray
    chances: np.ndarray  # of all patients
    wishes: dict[int, Wish]  # of the games that are still open, by their number
    left: int


def next_round(games: Sequence[Game], coins: np.ndarray, slides: np.ndarray, batch: int, end: int) -> Round | None:
    """None once every game is decided, or the archive, which ends at `end`, is used up.

    `coins` has each patient's random number, and `slides` their number of slides.
    """
    playing = {number: game for number, game in enumerate(games) if game.verdict == Decision.UNDECIDED}
    start = max(game.walked for game in games)
    if not playing or start >= end:
        return None
    wishes = {number: game.wish(end - start) for number, game in playing.items()}
    chances = np.max([wish.chances for wish in wishes.values()], axis=0)
    rows = start + np.flatnonzero(coins[start:end] < chances[start:end])
    count = int(np.searchsorted(slides[rows].cumsum(), batch)) + 1
    stop = int(rows[count - 1]) + 1 if count < len(rows) else end
    return Round(start, stop, rows[:count], chances, wishes, end - start)


def play_round(games: Sequence[Game], drawn: Round, changes: Sequence[Changes]) -> None:
    """`changes` has all patients of each game. Only those that the round lists are read."""
    for number, wish in drawn.wishes.items():
        games[number].play(wish, drawn.chances, drawn.stop, drawn.rows, changes[number].take(drawn.rows), drawn.left)

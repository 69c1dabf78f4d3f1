"""What a validation would cost, found by playing it many times on an archive's own scores."""

from bisect import bisect_left
from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy.special import betainc, expit, softmax

from scanshift.base.acceptance_terms import Decision, Kind
from scanshift.base.errors import InputError
from scanshift.stats.acceptance import acceptance_test
from scanshift.stats.betting import BetSeries
from scanshift.stats.calls import changed_calls
from scanshift.stats.criteria import ScannerCases
from scanshift.stats.drawing import Game, next_round, play_round
from scanshift.stats.limits import Mean, PairedDifference
from scanshift.stats.sequential import DrawnTest
from scanshift.stats.stakes import TINY, Archive

POPULATION = 20_000  # slides; a smaller archive is repeated, each time with other noise
MAX_CONSECUTIVE = 20_000  # patients
SIZE_STEP = 1.04  # between the numbers of consecutive patients that are tried


@dataclass(frozen=True)
class SimulatedDraws:
    """Each array has an entry for each simulated validation."""

    verdicts: np.ndarray
    slides: np.ndarray  # rescanned
    rounds: np.ndarray

    def share(self, verdict: Decision) -> float:
        return float(np.mean(self.verdicts == verdict))


def _repeated(archive: Archive) -> Archive:
    cases, times = archive.cases, ceil(POPULATION / len(archive.patients))
    rows = np.tile(np.arange(len(archive.patients)), times)
    units = cases.units[rows] + cases.n_units * np.repeat(np.arange(times), len(archive.patients))
    subgroups = {name: among[rows] for name, among in cases.subgroups.items()}
    many = ScannerCases(cases.scores[rows], cases.calls[rows], units, cases.labels[rows], False, subgroups)
    return Archive.of(many, archive.rules, units, many.n_units)


def with_noise(archive: Archive, expected_changed: float, rng: np.random.Generator) -> DrawnTest:
    """A scanner that adds normal noise to the scores, just enough to change that share of the calls.

    Of probabilities, it adds it to their logits.
    """
    archive = _repeated(archive)
    old, rules = archive.cases.scores.astype(float), archive.rules
    noise = rng.standard_normal(old.shape) * (np.ptp(old) if old.ndim == 1 and not archive.is_probability else 1)
    rounded = bool(rules.grades) and old.ndim == 1 and np.isin(old, range(len(rules.grades))).all()

    def rescans(size: float) -> np.ndarray:
        if old.ndim == 2:
            return softmax(np.log(old.clip(TINY)) + size * noise, axis=1)
        if archive.is_probability:
            return expit(archive.to_scale(old) + size * noise)
        new = np.clip(old + size * noise, *(rules.value_range or (-np.inf, np.inf)))
        return new.round().clip(0, len(rules.grades) - 1) if rounded else new

    def share(size: float) -> float:
        return archive.cases.share(changed_calls(old, rescans(size), rules), archive.cases.everything).estimate

    test = DrawnTest(archive)
    if expected_changed:
        sizes = np.geomspace(1e-6, 100, 2**14)
        found = bisect_left(sizes, expected_changed, key=share)
        if found == len(sizes):
            raise InputError(f"No noise changes {expected_changed:.1%} of the calls. Is the cut-off on their scale?")
        test.new = rescans(sizes[found]).astype(test.new.dtype)
    return test


def drawn_trials(test: DrawnTest, n_patients: int, batch: int, trials: int, rng: np.random.Generator) -> SimulatedDraws:
    """Each trial's archive has `n_patients`, taken with replacement from a test whose scans are all filled in."""
    changes, slides, found = test.changes(), np.bincount(test.archive.patients), []
    for _ in range(trials):
        rows, coins = rng.integers(len(slides), size=n_patients), rng.random(n_patients)
        game, own = Game(test.bets, test.game.outlook.take(rows)), changes.take(rows)
        rounds = 0
        while drawn := next_round([game], coins, slides[rows], batch, n_patients):
            play_round([game], drawn, [own])
            rounds += len(drawn.rows) > 0
        found.append((game.verdict, slides[rows[game.rows]].sum(), rounds))
    return SimulatedDraws(*map(np.array, zip(*found, strict=True)))


def consecutive_trials(test: DrawnTest, n_patients: int, trials: int, rng: np.random.Generator) -> SimulatedDraws:
    """The same for one look at `n_patients` consecutive ones, by `acceptance_test`."""
    cases, rules, found = test.archive.cases, test.archive.rules, []
    sizes, in_order = np.bincount(cases.units), np.argsort(cases.units, kind="stable")
    for _ in range(trials):
        patients = rng.integers(len(sizes), size=n_patients)
        units = np.repeat(np.arange(n_patients), sizes[patients])
        rows = in_order[np.arange(len(units)) + (sizes.cumsum()[patients] - sizes[patients].cumsum())[units]]
        subgroups = {name: among[rows] for name, among in cases.subgroups.items()}
        about = {"groups": units, "labels": cases.labels[rows], "subgroups": subgroups} | vars(rules)
        found.append((acceptance_test(cases.scores[rows], test.new[rows], **about).verdict, len(rows), 1))
    return SimulatedDraws(*map(np.array, zip(*found, strict=True)))


def consecutive_size(test: DrawnTest, power: float, trials: int, rng: np.random.Generator) -> int | None:
    """About the fewest consecutive patients who meet all criteria with the chance `power`, if any number does."""
    changes, bets, rules = test.changes(), test.bets, test.archive.rules
    values, covered = changes.worst[:, bets.needed], changes.covered[:, bets.needed]
    terms = np.hstack([covered, values.clip(0), -values.clip(None, 0), values**2])
    kinds, counts = np.unique(terms, axis=0, return_counts=True)

    def met(bet: int, n: np.ndarray, up: np.ndarray, down: np.ndarray, squares: np.ndarray) -> np.ndarray:
        margin, alpha = bets.margin[bet], rules.alpha
        if rules.sequential:
            values = np.array([-1.0, 0.0, 1.0])  # with fractions spread to the ends, which asks for slightly more
            series = [BetSeries(values, np.array(own), -1, 1) for own in zip(down, n - up - down, up, strict=True)]
            return np.array([tally.within(margin, alpha) for tally in series])
        if not bets.signed[bet]:
            return betainc(up + 1, np.maximum(n - up, TINY), margin) >= 1 - alpha
        if test.asked[bets.question[bet]].kind == Kind.BIAS:
            means = (up - down) / np.maximum(n, 1)
            tallies = [Mean(*own, 2 * margin) for own in zip(means, squares - n * means**2, n, strict=True)]
            return np.array([tally.within(margin, alpha) for tally in tallies])
        return np.array([PairedDifference(*own).within(margin, alpha) for own in zip(up, down, n, strict=True)])

    def enough(size: int) -> bool:
        sums = (rng.multinomial(size, counts / counts.sum(), trials) @ kinds).reshape(trials, 4, -1).T
        each = [met(bet, *own) for bet, own in zip(np.flatnonzero(bets.needed).tolist(), sums, strict=True)]
        return bool(np.all(each, axis=0).mean() >= power)

    sizes = np.unique(np.ceil(SIZE_STEP ** np.arange(np.log(MAX_CONSECUTIVE) / np.log(SIZE_STEP)))).astype(int)
    found = bisect_left(sizes, True, key=enough)
    return int(sizes[found]) if found < len(sizes) else None


def rescanned_as(archive: Archive, new: np.ndarray, not_found: np.ndarray | None = None) -> DrawnTest:
    """A test whose scans are all known."""
    test = DrawnTest(archive)
    test.not_found = test.not_found if not_found is None else not_found
    test.new[~test.not_found] = new[~test.not_found]
    return test

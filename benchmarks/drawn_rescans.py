"""What drawn rescans cost on real scores: python benchmarks/drawn_rescans.py update.csv [TRIALS]

The table holds one model's scores on the scanners `before` and `after`. The milder scanners keep what a straight line
leaves of that real change, scaled down until a given share of calls changes. Each trial's archive is taken from the
cases with replacement, so its true share is that of the whole table.
"""

import sys

import numpy as np
from scipy.special import expit, logit

from scanshift.scores.tables import read_scores
from scanshift.stats import Decision
from scanshift.stats.acceptance import cohort_of
from scanshift.stats.calls import Rules
from scanshift.stats.planning import is_met
from scanshift.stats.sequential import DrawnTest
from scanshift.stats.simulation import consecutive_size, consecutive_trials, drawn_trials, rescanned_as
from scanshift.stats.stakes import Archive
from scanshift.validation.cases import cases_of

CUTOFF, ARCHIVE, SMALL_ARCHIVES, BATCHES = 0.192, 3000, (150, 300), (10, 30)
FIRST_LOOKS = (0, 59, 124, 300)  # patients; 0 is --sequential from the start


def milder(old: np.ndarray, new: np.ndarray, share: float, cutoff: float, among: np.ndarray) -> np.ndarray:
    """Scores at which just that share of the calls `among` changes, or the least share above it."""
    before, after = logit(old), logit(new)
    residual = (after - after.mean()) * before.std() / after.std() + before.mean() - before
    needed = ((logit(cutoff) - before) / residual)[among]
    return expit(before + residual * np.sort(needed[needed > 0])[int(np.ceil(share * among.sum())) - 1] * (1 + 1e-6))


def flipped(old: np.ndarray, share: float, among: np.ndarray) -> np.ndarray:
    """That share of all scores, picked at random `among` some, is mirrored in the cut-off."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(among))[: int(np.ceil(share * len(old)))]
    return np.where(np.isin(np.arange(len(old)), rows), expit(2 * logit(CUTOFF) - logit(old)), old)


def scanners(old: np.ndarray, new: np.ndarray) -> dict[str, DrawnTest]:
    def scanner(scores: np.ndarray, cutoff: float = CUTOFF) -> DrawnTest:
        rules = Rules(cutoff)
        return rescanned_as(Archive.of(cohort_of(old, None, None, rules), rules, np.arange(len(old)), len(old)), scores)

    everyone, rare = np.ones(len(old), bool), float(np.quantile(old, 0.95)) + 1e-9
    distance = abs(logit(old) - logit(CUTOFF))
    found = {f"{share:.0%} change": scanner(milder(old, new, share, CUTOFF, everyone)) for share in (0.01, 0.02, 0.03)}
    return found | {
        "3% of 5% positives change": scanner(milder(old, new, 0.03, rare, old >= rare), rare),
        "1% change, unrelated to the score": scanner(flipped(old, 0.01, everyone)),
        "at the margin: 5% change": scanner(milder(old, new, 0.05, CUTOFF, everyone)),
        "at the margin: 5% change, all far": scanner(flipped(old, 0.05, distance > np.median(distance))),
        "at the margin: 15% of 5% positives": scanner(milder(old, new, 0.15, rare, old >= rare), rare),
        "the real update": scanner(new),
    }


def drawn(test: DrawnTest, archive: int, batch: int, trials: int) -> str:
    found = drawn_trials(test, archive, batch, trials, np.random.default_rng(0))
    shares = f"{found.share(Decision.PASS):.1%} pass, {found.share(Decision.FAIL):.1%} fail"
    return f"  archive of {archive}, rounds of {batch}: {shares}, after {found.slides.mean():.0f} rescans on average"


def topped_up(first: int) -> float:
    """The exact chance that 5% changed calls pass, if the series is judged sequentially after every later patient."""
    chances, passed = np.ones(1), 0.0
    for n in range(1, ARCHIVE + 1):
        chances = np.convolve(chances, [0.95, 0.05])[: ARCHIVE // 20]
        if n >= first:
            hits = np.arange(len(chances))
            met = is_met(hits, np.full(len(hits), n), 0.05, Rules(sequential=n > first))
            passed, chances = passed + chances[met].sum(), chances * ~met
    return float(passed)


if __name__ == "__main__":
    cases = cases_of(read_scores(sys.argv[1], aggregate="mean"), "before", "after")
    trials, rng = int(sys.argv[2]) if sys.argv[2:] else 1000, np.random.default_rng(0)
    for name, test in scanners(cases.reference, cases.new).items():
        batches = BATCHES[1:] if name.startswith("at the margin") else BATCHES  # these use up the archive, and are slow
        print(name, *(drawn(test, ARCHIVE, batch, trials) for batch in batches), sep="\n", flush=True)
        if not name.startswith(("at the margin", "the real")):
            print(f"  consecutive patients for 80% power: {consecutive_size(test, 0.8, 10 * trials, rng)}")
        if name.startswith("at the margin: 5%"):  # long rounds are quick, and so allow more trials
            passes = drawn_trials(test, ARCHIVE, 300, 5 * trials, np.random.default_rng(1)).share(Decision.PASS)
            print(f"  rounds of 300, {5 * trials} trials: {passes:.1%} pass")
        for size in SMALL_ARCHIVES if name in ("1% change", "2% change", "at the margin: 5% change") else ():
            print(*(drawn(test, size, batch, trials) for batch in BATCHES), sep="\n")
            passes = consecutive_trials(test, size, trials, rng).share(Decision.PASS)
            print(f"  all {size} rescanned, and judged once: {passes:.1%} pass", flush=True)
    for first in FIRST_LOOKS:
        print(f"a series at the margin, first judged at {first} without --sequential: {topped_up(first):.1%} pass")

"""Corrections of real scores, and false passes in simulation: python benchmarks/score_corrections.py DATA

docs/results.md says what DATA holds. A case's score is the mean of its images'.
"""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from scanshift.correction.candidates import Candidate
from scanshift.correction.registry import CORRECTIONS
from scanshift.correction.selection import Attempt
from scanshift.correction.trial import try_corrections
from scanshift.stats import acceptance_test
from scanshift.stats.calls import Rules
from scanshift.transforms.base import Level
from scanshift.validation.cases import Cases

CUTOFF = 0.192
DRAWS = 200
SIMULATIONS = 1000


def by_case(path: Path) -> dict[str, pd.DataFrame]:
    cases = pd.read_csv(path).groupby(["scanner", "specimen"]).agg({"score": "mean", "label": "max"})
    return {scanner: cases.loc[scanner] for scanner in cases.index.unique("scanner")}


def accuracy(scores: np.ndarray, labels: np.ndarray) -> pd.Series:
    calls = scores >= CUTOFF
    return pd.Series({"sensitivity": calls[labels == 1].mean(), "specificity": 1 - calls[labels == 0].mean()})


def summarise(title: str, rows: list[dict[str, float]], winners: Counter[str]) -> None:
    print(f"\n{title}. Chosen: {dict(winners)}")
    print(pd.DataFrame(rows).describe(percentiles=[0.95]).loc[["mean", "95%"]].round(3).T)


def update(data: Path, rescans: int) -> None:
    scans = by_case(data / "scores" / "update.csv")
    before, after, labels = (
        scans[name][key].to_numpy() for name, key in (("before", "score"), ("after", "score"), ("before", "label"))
    )
    rows, winners = [], Counter[str]()
    for seed in range(DRAWS):
        own, rest = np.split(np.random.default_rng(seed).permutation(len(before)), [rescans])
        trial = try_corrections(Cases(before[own], after[own], own, own), Rules(CUTOFF))
        winners[trial.winner.name] += 1
        row = {"changed, as cross-fitting estimates it": trial.loss(trial.winner.name)}
        for name, scores in (("before", after[rest]), ("after", trial.winner.transform(after[rest]))):
            row[f"changed {name}"] = np.mean((scores >= CUTOFF) != (before[rest] >= CUTOFF))
            gaps = accuracy(scores, labels[rest]) - accuracy(before[rest], labels[rest])
            row |= gaps.abs().add_suffix(f" distance {name}").to_dict() | gaps.add_suffix(f" change {name}").to_dict()
        rows.append(row)
    summarise(f"The update, from {rescans} rescans", rows, winners)


def vendors(data: Path, unlabelled: int) -> None:
    scans = by_case(data / "scores" / "vendors.csv")
    (a, a_labels), (b, b_labels) = ((scans[name]["score"].to_numpy(), scans[name]["label"].to_numpy()) for name in "AB")
    rows, winners = [], Counter[str]()
    for seed in range(DRAWS):
        rng = np.random.default_rng(seed)
        on_a, (on_b, rest) = rng.permutation(len(a))[:unlabelled], np.split(rng.permutation(len(b)), [unlabelled])
        cases = Cases(a[on_a], b[on_b], on_a, on_a, paired=False, new_specimens=-1 - on_b, new_units=-1 - on_b)
        winner = try_corrections(cases, Rules(CUTOFF)).winner
        winners[winner.name] += 1
        row = {}
        for name, scores in (("before", b[rest]), ("after", winner.transform(b[rest]))):
            gaps = accuracy(scores, b_labels[rest]) - accuracy(a, a_labels)
            row |= gaps.abs().add_suffix(f" distance {name}").to_dict() | gaps.add_suffix(f" change {name}").to_dict()
        rows.append(row)
    prevalence = f"{a_labels.mean():.1%} of {len(a)} and {b_labels.mean():.1%} of {len(b)} positive"
    summarise(f"Vendor B, from {unlabelled} unlabelled cases a side ({prevalence})", rows, winners)


def simulate(patients: int, shift: float, changed: float) -> None:
    """The new scanner adds `shift`, and noise that changes the share `changed` of calls behind the best map."""
    rng, ids, passes, winners = np.random.default_rng(0), np.arange(patients), 0, Counter[str]()
    for _ in range(SIMULATIONS):
        logits = rng.normal(size=patients)
        new = logits + shift + np.tan(changed * np.pi) * rng.normal(size=patients)
        trial = try_corrections(Cases(expit(logits), expit(new), ids, ids), Rules(0.5))
        passes += trial.verdict == "pass"
        winners[trial.winner.name] += 1
    design = f"{patients} patients, shift {shift}, {changed:.0%} changed at best"
    print(f"{design}: {passes / SIMULATIONS:.1%} pass, {dict(winners)}")


def simulate_rivals(patients: int) -> None:
    """The worst case: every correction of features and pixels changes just 5% of calls, each by noise of its own."""
    rng, ids, passes, naive = np.random.default_rng(0), np.arange(patients), 0, 0
    rivals = [Candidate(kind()) for kind in CORRECTIONS.values() if kind.level != Level.SCORES]
    for _ in range(SIMULATIONS):
        logits = rng.normal(size=patients)
        behind = {own.name: logits + np.tan(0.05 * np.pi) * rng.normal(size=patients) for own in rivals}

        def rescore(attempts: Sequence[Attempt], behind: dict[str, np.ndarray] = behind) -> list[np.ndarray]:
            return [behind[fit.name][rows] for fit, rows in attempts]

        cases = Cases(logits, logits + 2, ids, ids)
        passes += try_corrections(cases, Rules(0), rivals, rescore=rescore, methods=list(behind)).verdict == "pass"
        best = min(behind.values(), key=lambda scores: np.sum(scores * logits < 0))
        naive += acceptance_test(logits, best, cutoff=0).verdict == "pass"
    shares = f"{passes / SIMULATIONS:.1%} pass, and {naive / SIMULATIONS:.1%} if the best is simply taken"
    print(f"{patients} patients, {len(rivals)} rivals at the margin: {shares}")


if __name__ == "__main__":
    update(Path(sys.argv[1]), 60)
    vendors(Path(sys.argv[1]), 1000)
    for count in (60, 240):
        simulate(count, 1, 0.05)
        simulate_rivals(count)
    simulate(60, 0, 0.05)

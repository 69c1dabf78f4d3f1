"""False alarms and delays of `scanshift monitor`: python benchmarks/monitoring.py [--trials N] [--update update.csv]

The data is generated, but for update.csv: real scores before and after a software update, with generated dates.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scanshift.demo.scores import START, OfDay, routine
from scanshift.monitoring.scans import DatedScans
from scanshift.monitoring.watching import Promise, Watched, watch

BASELINE, HORIZON, A_DAY = 500, 1000, 5
DAYS = BASELINE // A_DAY


def after(size: float) -> OfDay:
    return lambda days: size * (days >= DAYS)


def rarer(days: np.ndarray) -> np.ndarray:
    return np.where(days < DAYS, 0.35, 0.2)


STEADY = {
    "5 cases a day": {},
    "1 case a day": {"a_day": 1},
    "50 cases a day": {"a_day": 50, "day_effect": 0.7},
    "5 a day, then 25": {"later": 25, "day_effect": 0.7},
    "rounded to 0 and 1": {"digits": 0},
    "day effect": {"day_effect": 0.7},
    "weekly batches, named": {"batch_effect": 0.7, "named": True},
    "weekly batches, not named": {"batch_effect": 0.7},
    "weak weekly batches, not named": {"batch_effect": 0.35},
    "3-day batches, not named": {"batch_effect": 0.7, "batch_days": 3},
    "4 controls daily": {"controls": 4},
    "4 controls weekly, day effect": {"controls": 4, "control_every": 7, "day_effect": 0.3},
    "64 features": {"features": 64},
    "64 features, day effect, 4 controls": {"features": 64, "day_effect": 0.4, "controls": 4},
    "64 features, 5-day batches, not named": {"features": 64, "batch_effect": 0.4, "batch_days": 5},
}
CHANGED = {
    "jump of 1.5": {"drift": after(1.5)},
    "jump of 1.5, day effect": {"drift": after(1.5), "day_effect": 0.7},
    "jump of 0.5, 4 controls weekly": {"drift": after(0.5), "controls": 4, "control_every": 7},
    "drift of 2 in 1,000 cases": {"drift": lambda days: np.maximum(days - DAYS, 0) / 100},
    "64 features, jump of 0.25 in each": {"drift": after(2), "features": 64},
    "prevalence 35% to 20%": {"prevalence": rarer},
    "prevalence 35% to 20%, 4 controls weekly": {"prevalence": rarer, "controls": 4, "control_every": 7},
    "64 features, prevalence 35% to 5%, 4 controls weekly": {
        "prevalence": lambda days: np.where(days < DAYS, 0.35, 0.05),
        "controls": 4,
        "control_every": 7,
        "features": 64,
    },
}


def generated(
    rng: np.random.Generator, a_day: int = A_DAY, later: int = 0, named: bool = False, digits: int = 6, **options: Any
) -> Watched:
    before, later = BASELINE // a_day, later or a_day
    scans = routine(rng, np.repeat([a_day, later], [before, HORIZON // later]), **options)
    scans = replace(scans, values=scans.values.round(digits))
    if not named:
        scans = replace(scans, batches=np.full(len(scans), ""))
    return watch(scans, START + before - 1, Promise(), are_features="features" in options)


def real(rng: np.random.Generator, scores: pd.DataFrame, then: str) -> Watched:
    """Other cases before and after the baseline's end, in random order."""
    drawn = scores.iloc[rng.permutation(len(scores))[: BASELINE + HORIZON]]
    values = np.concatenate([drawn["before"][:BASELINE], drawn[then][BASELINE:]])
    days = START + np.arange(len(drawn)) // A_DAY
    scans = DatedScans(days, drawn.index.to_numpy(object), np.full(len(drawn), ""), values[:, None])
    return watch(scans, START + DAYS - 1, Promise())


def report(name: str, trials: list[Watched]) -> None:
    dates = [np.datetime64(trial.alarms[0]["date"]).astype(int) if trial.alarms else np.inf for trial in trials]
    delay = np.quantile(A_DAY * (np.array(dates, float) - START - DAYS + 1), 0.5, method="higher")
    findings = Counter(str(trial.summary["finding"]) for trial in trials)
    alarms = np.isfinite(dates).mean()
    print(f"{name}: alarms in {alarms:.1%} of {len(trials)}, median {delay:.0f} cases; {dict(findings)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--update", type=Path)
    parser.add_argument("--only", default="", help="designs whose name holds this")
    args = parser.parse_args()
    for designs, count in ((STEADY, args.trials), (CHANGED, args.trials // 5)):
        for name, options in designs.items():
            if args.only in name:
                rng, n = np.random.default_rng(0), count // 5 if "features" in options else count
                report(name, [generated(rng, **options) for _ in range(n)])
    if args.update:
        scores = pd.read_csv(args.update).pivot_table("score", "specimen", "scanner", "mean")
        for then in ("before", "after"):
            rng = np.random.default_rng(0)
            report(f"real scores, then {then} the update", [real(rng, scores, then) for _ in range(args.trials)])

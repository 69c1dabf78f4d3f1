"""False alarms and delays of `scanshift monitor`: python benchmarks/monitoring.py [--update update.csv] [--trials N]

update.csv holds real scores before and after a software update. They are drawn into generated laboratories, whose
dates, odd days, failed scans and control slides are made up. The other designs are generated throughout.
"""

import argparse
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from scanshift.base.monitoring_terms import State
from scanshift.demo.scores import START, OfDay, routine
from scanshift.demo.working_days import Laboratory
from scanshift.monitoring.calls import Calls
from scanshift.monitoring.charting import Promise
from scanshift.monitoring.history import Baseline, ScanSeries, follow

DAYS = 100  # of a baseline at five cases a day
REAL_CUTOFF = 0.192
Draw = Callable[[np.random.Generator], tuple[ScanSeries, int]]  # a scanner's scans, and its baseline's last day


def after(size: float) -> OfDay:
    return lambda days: size * (days >= DAYS)


WEEKLY_CONTROLS = {"controls": 4, "control_every": 7}
GENERATED = {
    "steady: 1 case a day": {"a_day": 1},
    "steady: 5 a day, then 25": {"later": 25, "day_effect": 0.7},
    "steady: rounded to 0 and 1": {"digits": 0},
    "steady: weekly batches, named": {"batch_effect": 0.7, "named": True},
    "steady: weekly batches, not named": {"batch_effect": 0.7},
    "steady: weak weekly batches, not named": {"batch_effect": 0.35},
    "steady: 3-day batches, not named": {"batch_effect": 0.7, "batch_days": 3},
    "steady: 25 a day, weekly batches, not named": {"a_day": 25, "batch_effect": 0.7},
    "steady: 25 a day, weekly batches, not named, 10 weeks": {"a_day": 25, "batch_effect": 0.7, "days": 70},
    "steady: 4 controls weekly, day effect": {"day_effect": 0.3, **WEEKLY_CONTROLS},
    "steady: 64 features, day effect, 4 controls": {"features": 64, "day_effect": 0.4, "controls": 4},
    "steady: 64 features, 5-day batches, not named": {"features": 64, "batch_effect": 0.4, "batch_days": 5},
    "changed: jump of 1.5": {"drift": after(1.5)},
    "changed: jump of 0.5, 4 controls weekly": {"drift": after(0.5), **WEEKLY_CONTROLS},
    "changed: drift of 2 in 1,000 cases": {"drift": lambda days: np.maximum(days - DAYS, 0) / 100},
    "changed: 64 features, jump of 0.25 in each": {"drift": after(2), "features": 64},
    "changed: prevalence 35% to 20%, 4 controls weekly": {
        "prevalence": lambda days: np.where(days < DAYS, 0.35, 0.2),
        **WEEKLY_CONTROLS,
    },
    "changed: 10% of scans fail": {"failing": 0.1},
    "changed: half as many scans": {"a_day": 10, "later": 5},
}


def generated(
    rng: np.random.Generator,
    a_day: int = 5,
    later: int = 0,
    days: int = 0,
    named: bool = False,
    digits: int = 6,
    failing: float = 0,
    **options: Any,
) -> tuple[ScanSeries, int]:
    before, later = days or 500 // a_day, later or a_day
    scans = routine(rng, np.repeat([a_day, later], [before, max(90, 1000 // later)]), **options)
    scans = replace(scans, values=scans.values.round(digits))
    if not named:
        scans = replace(scans, batches=np.full(len(scans), ""))
    failed = (rng.random(len(scans)) < failing) & (scans.days >= START + before)
    are_features = "features" in options
    series = ScanSeries(scans[~failed], scans.days[failed], Calls(() if are_features else [0.5]), (), are_features)
    return series, START + before - 1


def real(rng: np.random.Generator, laboratory: Laboratory, logits: np.ndarray) -> tuple[ScanSeries, int]:
    scans, failed, until = laboratory.scans(rng, logits)
    return ScanSeries(scans, failed, Calls([REAL_CUTOFF])), until


def trial(series: ScanSeries, until: int) -> dict[str, Any]:
    found, _ = follow(series, Baseline(0, until), int(series.scans.days[-1]), Promise())
    row = {"finding": str(found.summary["finding"]), "cases": np.inf, "days": np.inf, "signal": None}
    if found.alarms:
        since = series.scans.between(until + 1, int(np.datetime64(found.alarms[0]["date"]).astype(int)))
        is_case = ~np.isin(since.specimens, series.scans.between(0, until).specimens)
        row |= {"cases": is_case.sum(), "days": len(np.unique(since.days)), "signal": found.alarms[0]["signal"]}
    return row


def report(name: str, draw: Draw, count: int) -> None:
    """The delay is the median, in routine cases and in days with scans."""
    rng = np.random.default_rng(list(name.encode()))
    trials = pd.DataFrame([trial(*draw(rng)) for _ in range(count)])
    text = f"{name}: alarms in {trials['signal'].notna().mean():.1%} of {count}"
    if name.startswith("changed"):
        cases, days = (np.quantile(trials[column], 0.5, method="higher") for column in ("cases", "days"))
        text += f", after {cases:.0f} cases and {days:.0f} days; {dict(Counter(trials['finding']))}"
    else:
        unwatched = (trials["finding"] == State.NOT_WATCHED).sum()
        text += f", {unwatched} not watched; {dict(Counter(trials['signal'].dropna()))}"
    print(text, flush=True)


def designs(update: Path | None) -> dict[str, Draw]:
    found: dict[str, Draw] = {name: partial(generated, **options) for name, options in GENERATED.items()}
    if update:
        scores = pd.read_csv(update).pivot_table("score", "specimen", "scanner", "mean")
        for kind, then in (("steady", "before"), ("changed", "after")):
            logits = logit(scores[["before", then]].to_numpy())
            for settings in product((5, 25, 200), *[(False, True)] * 3):
                laboratory = Laboratory(*settings)
                traits = "".join(f", {name}" for name, value in vars(laboratory).items() if value is True)
                name = f"{kind}: real, {laboratory.a_day} a day{traits}"
                found[name] = partial(real, laboratory=laboratory, logits=logits)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--update", type=Path)
    parser.add_argument("--only", default="", help="a regular expression for the designs' names")
    args = parser.parse_args()
    for name, draw in designs(args.update).items():
        if re.search(args.only, name):
            report(name, draw, args.trials // 5 if "features" in name else args.trials)

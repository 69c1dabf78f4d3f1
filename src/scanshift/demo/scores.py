"""Generated score tables: rescans, and a laboratory's dated routine with its control slides.

`python -m scanshift.demo.scores examples` writes those in `examples/` again.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from scanshift.demo.laboratory import EXPORTS
from scanshift.monitoring.scans import DatedScans

START = int(np.datetime64("2026-01-05", "D").astype(int))  # a Monday
OfDay = Callable[[np.ndarray], np.ndarray | float]
PATIENTS = 200
POSITIVE_SHARE = 0.3
SECOND_SLIDE_SHARE = 0.25
RESCAN_NOISE = 0.08  # on the logit scale, as are the gain and the offset
UPDATE_DAY = 126
TABLES = {"rescans.csv": (1.0, 0.0), "rescans_shifted.csv": (0.8, 1.0)}  # the new scanner's gain and offset


def routine(
    rng: np.random.Generator,
    per_day: np.ndarray,
    *,
    drift: OfDay = lambda days: 0.0,
    prevalence: OfDay = lambda days: 0.35,
    day_effect: float = 0.0,
    batch_effect: float = 0.0,
    batch_days: int = 7,
    controls: int = 0,
    control_every: int = 1,
    features: int = 0,
) -> DatedScans:
    """Scores from 0 to 1, or with `features` embeddings, for `per_day` cases on each day from `START`.

    Negative and positive cases have logits of -2 and 2, with a standard deviation of 1.2. `drift` is added to them
    by the scanner, on each day counted from 0. The effects are standard deviations on that scale too. Staining does not
    touch a control slide, which is stained once; the day's effect does.
    """
    n_days, width = len(per_day), max(features, 1)
    control_days = np.repeat(np.arange(0, n_days, control_every), controls)
    slides = np.arange(len(control_days)) % max(controls, 1)
    days = np.concatenate([np.repeat(np.arange(n_days), per_day), control_days])
    n = len(days) - len(slides)
    batches = (days[:n] + rng.integers(batch_days)) // batch_days

    values = rng.normal(0, 1.2, (len(days), width))
    values[:n, 0] += np.where(rng.random(n) < prevalence(days[:n]), 2, -2)
    values[:n] += rng.normal(0, batch_effect, (n_days + 1, width))[batches]
    glass = np.column_stack([np.linspace(-2.5, 2.5, controls), rng.normal(0, 1.2, (controls, width - 1))])
    values[n:] = glass[slides] + values[n:] / 8
    values += rng.normal(0, day_effect, (n_days, width))[days]
    values += np.reshape(drift(days), (-1, 1)) / np.sqrt(width)

    specimens = np.array([f"S{i:05}" for i in range(n)] + [f"control {i + 1}" for i in slides], dtype=object)
    named = np.array([f"B{batch}" for batch in batches] + [""] * len(slides), dtype=object)
    scans = DatedScans(START + days, specimens, named, values if features else 1 / (1 + np.exp(-values)))
    return scans[np.argsort(days, kind="stable")]


def as_table(scans: DatedScans, scanner: str) -> pd.DataFrame:
    """As `scanshift monitor` reads it."""
    dates = scans.days.astype("datetime64[D]").astype(str)
    about = pd.DataFrame({"scanner": scanner, "specimen": scans.specimens, "date": dates})
    values = pd.DataFrame(scans.values.round(4))
    return about.join(values.add_prefix("f") if values.shape[1] > 1 else values[0].rename("score"))


def rescans(gain: float, offset: float, seed: int = 0) -> pd.DataFrame:
    """The same slides on the scanners `old` and `new`, scored by a model whose cut-off is 0.31."""
    rng = np.random.default_rng(seed)
    labels = rng.random(PATIENTS) < POSITIVE_SHARE
    logits = rng.normal(np.where(labels, 1.8, -3.0), 1.5)
    patients = np.repeat(np.arange(PATIENTS), 1 + (rng.random(PATIENTS) < SECOND_SLIDE_SHARE))
    slides = logits[patients] + rng.normal(0, 0.5, len(patients))
    about = pd.DataFrame(
        {
            "specimen": [f"S{number:03}" for number in range(1, len(patients) + 1)],
            "patient": [f"P{number + 1:03}" for number in patients],
            "label": labels[patients].astype(int),
        }
    )
    scans = {"old": slides, "new": gain * slides + offset}
    frame = pd.concat(
        about.assign(scanner=name, score=expit(own + rng.normal(0, RESCAN_NOISE, len(own))).round(4))
        for name, own in scans.items()
    )
    return frame[["scanner", "specimen", "patient", "label", "score"]]


def routine_scores(seed: int = 0) -> pd.DataFrame:
    """Half a year of five cases each working day, and four control slides each week. `west` changes on 11 May."""
    rng, per_day = np.random.default_rng(seed), np.tile([5, 5, 5, 5, 5, 0, 0], 25)
    east = routine(rng, per_day, controls=4, control_every=7)
    west = routine(rng, per_day, controls=4, control_every=7, drift=lambda days: 1.5 * (days >= UPDATE_DAY))
    return pd.concat([as_table(east, "east"), as_table(west, "west")])


def write_examples(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, (gain, offset) in TABLES.items():
        rescans(gain, offset).to_csv(folder / name, index=False, lineterminator="\n")
    for name, export in EXPORTS.items():
        export().to_csv(folder / name, index=False, lineterminator="\n")
    routine_scores().to_csv(folder / "routine.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    write_examples(Path(sys.argv[1]))

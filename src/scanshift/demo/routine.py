"""A laboratory's routine, generated: dated cases and control slides of one scanner."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from scanshift.monitoring.scans import DatedScans

START = int(np.datetime64("2026-01-05", "D").astype(int))  # a Monday
OfDay = Callable[[np.ndarray], np.ndarray | float]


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

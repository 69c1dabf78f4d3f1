"""Warnings that follow from a study's results: on its inputs, its hardware, and tests that reached no verdict."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations

import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.base.rows.attachments import OWN_PRECISION, DeviceRow
from scanshift.base.tables import Tables, select
from scanshift.base.terms import ShiftVerdict
from scanshift.stats.design import smallest_p

UNEQUAL_AREA = 1.25
FAR_TEMPLATE = 0.75
MAX_SEAM, MAX_GLASS_DARKENING = 3, 25  # grey levels
DESIGN = ["n_paired", "n_source_only", "n_target_only"]


def require_one_precision(jobs: Iterable[DeviceRow]) -> None:
    """Of the jobs that computed one scanner's side of a comparison. Those are the ones that name a scanner."""
    examples = {job["precision"]: job["job"] for job in jobs if job.get("scanner")}
    examples.pop(OWN_PRECISION, None)
    if len(examples) > 1:
        told = " and ".join(f"{job} in {precision}" for precision, job in examples.items())
        raise InputError(
            f"Results of two precisions cannot be compared: {told}. Set `compute.precision` to one of them, and the "
            "networks run again."
        )


def device_warnings(jobs: Iterable[DeviceRow]) -> Iterator[str]:
    devices = defaultdict(set)
    for job in jobs:
        if job.get("scanner"):
            devices[job["scanner"]].add(job["device"])
    if len({frozenset(own) for own in devices.values()}) > 1:
        told = "; ".join(f"{scanner} on {listing(sorted(own))}" for scanner, own in sorted(devices.items()))
        yield (
            f"The kind of device goes with the scanner: {told}. Kinds round differently, which a test can take for a "
            "small shift. Set `cluster.gpu_type`, delete results/cache, and run with --forceall."
        )


def _unequal_shares(slides: pd.DataFrame) -> Iterator[str]:
    """The same specimens should give about as many patches on every scanner."""
    usable = slides.assign(usable=slides["kept"] + slides["over_cap"])
    counts = usable.pivot_table(index="specimen", columns="scanner", values="usable", aggfunc="sum")
    for a, b in combinations(counts.columns, 2):
        shared = counts[[a, b]].dropna()
        low, high = sorted(shared.sum())
        if high > UNEQUAL_AREA * low:
            yield (
                f"The {len(shared)} specimens that {a} and {b} share gave {shared[a].sum():.0f} and "
                f"{shared[b].sum():.0f} patches. Tissue detection, annotations or µm/px differ between them, "
                "which can look like scanner shift."
            )


def _calibration(tables: Tables) -> Iterator[str]:
    for row in select(tables["template_check"], nearer=False).itertuples():
        yield (
            f"The template is no nearer to {row.target} in colour ({row.template_distance:.3f}) than the source is "
            f"({row.source_distance:.3f}). Calibration may not help: use slides stained and scanned as the "
            "test slides are."
        )
    for row in select(tables["template_check"], nearer=True).itertuples():
        if row.template_distance > FAR_TEMPLATE * row.source_distance:
            yield (
                f"The template is only a little nearer to {row.target} in colour ({row.template_distance:.3f}) "
                f"than the source is ({row.source_distance:.3f}), so most of the difference may remain."
            )
    for row in tables["calibration_translators"].itertuples():
        name = f"The CycleGAN of {row.arm} for {row.target}"
        if not row.converged:
            yield f"{name} had not converged after {row.steps} steps. Raise `calibration.gan.max_steps`."
        if row.seam > MAX_SEAM:
            yield f"{name} colours overlapping tiles {row.seam:.1f} grey levels apart. Try `norm: none`."
        if row.glass_darkening > MAX_GLASS_DARKENING:
            yield f"{name} darkens empty glass by {row.glass_darkening:.0f} grey levels."
    if len(lost := select(tables["calibration_filter"], kept=0)):
        yield f"No usable tissue was found in the test slides {listing(lost['path'])}."


def warnings(tables: Tables) -> Iterator[str]:
    yield from _calibration(tables)
    yield from _unequal_shares(tables["slides"])
    for flag, rows in tables["quality"].groupby("flag"):
        yield f"Slides flagged as {flag} ({len(rows)}): {listing(rows['path'])}."
    for model, rows in select(tables["bbsd"], unfit=True).groupby("model"):
        yield (
            f"{model} trained on {listing(rows['source'].unique())} is unfit for BBSD: its confusion matrix on its own "
            "scanner is singular, so its outputs can miss a shift."
        )
    registrations = tables["registration"]
    if len(failed := registrations[registrations["status"] != "registered"]):
        yield (
            f"{len(failed)} of {len(registrations)} pairs of scans could not be registered, and have no "
            "matched patches."
        )


def pairs_needed(family_size: int, alpha: float) -> int:
    """The fewest paired specimens with which a verdict of shift is possible."""
    return math.ceil(math.log2(2 * max(family_size, 1) / alpha))


def lacks_resamples(tests: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Of one family of tests, those without a verdict whose specimens would have been enough."""
    thin = select(tests, verdict=ShiftVerdict.TOO_FEW)
    floors = [smallest_p(*map(int, design)) for design in thin[DESIGN].to_numpy()]
    return thin.loc[[floor * len(tests) <= alpha for floor in floors]]


def out_of_reach(tests: pd.DataFrame, alpha: float, n_resamples: int) -> str | None:
    """The reason in words, for one family of tests, or None if each has its verdict."""
    thin, cut_short = select(tests, verdict=ShiftVerdict.TOO_FEW), lacks_resamples(tests, alpha)
    reasons = []
    if len(cut_short):
        enough = math.ceil(10 * len(tests) / alpha)
        reasons.append(
            f"{len(cut_short)} of {len(tests)} tests have no verdict for lack of permutations, not of specimens: "
            f"{n_resamples} cannot reach a level of {alpha:g}. Set --n-resamples to {enough}."
        )
    if len(few := thin.drop(index=cut_short.index)):
        units = few["n_paired"] + few[["n_source_only", "n_target_only"]].min(axis=1)
        reasons.append(
            f"{len(few)} of {len(tests)} tests have no verdict, since they count at most {units.max():.0f} a side. "
            "They count patients where these are named, else specimens, and of probabilities only the test split. "
            f"{pairs_needed(len(tests), alpha)} scanned on both scanners would do."
        )
    return " ".join(reasons) or None

"""Warnings that follow from a study's results."""

from collections.abc import Iterator
from itertools import combinations

import pandas as pd

from scanshift.errors import listing
from scanshift.tables import Tables, select

UNEQUAL_AREA = 1.25


def _unequal_shares(slides: pd.DataFrame) -> Iterator[str]:
    """The same specimens should give about as many patches on every scanner."""
    usable = slides.assign(usable=slides["kept"] + slides["over_cap"])
    counts = usable.pivot_table(index="specimen", columns="scanner", values="usable", aggfunc="sum")
    for a, b in combinations(counts.columns, 2):
        shared = counts[[a, b]].dropna()
        low, high = sorted(shared.sum())
        if high > UNEQUAL_AREA * low:
            yield (
                f"The {len(shared)} specimens that {a} and {b} share gave {shared[a].sum():.0f} and {shared[b].sum():.0f} "
                "patches. Tissue detection, annotations or µm/px differ between them, which can look like scanner shift."
            )


def warnings(tables: Tables) -> Iterator[str]:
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
        yield f"{len(failed)} of {len(registrations)} pairs of scans could not be registered, and have no matched patches."

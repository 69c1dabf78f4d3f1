"""Are the rescans more clear-cut than the reference's other cases? Calls change near a cut-off, so they would pass."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scanshift.base.errors import InputError
from scanshift.scores.scans import ScoreTable
from scanshift.scores.tables import read_scores
from scanshift.stats.acceptance import cohort_of
from scanshift.stats.calls import Rules, count_calls
from scanshift.stats.limits import Difference
from scanshift.study.protocol import Protocol
from scanshift.validation.cases import Cases, held_out

NEAREST = (0.25, 0.1, 0.05)  # of each call's cases, the shares nearest to a cut-off that count as borderline
CLEARLY_FEWER = 0.75  # of the other cases' share
MOST_TIED = 1.5
ALPHA = 0.01  # the chance that consecutive cases are taken for clear-cut ones


@dataclass(frozen=True)
class Borderline:
    """The shares of borderline cases in the first comparison that shows a lack, or else of the nearest quarter."""

    rescanned: float
    elsewhere: float
    too_few: bool


def read_archive(source: str | Path | pd.DataFrame, protocol: Protocol) -> ScoreTable:
    """The reference's scores alone."""
    reading: dict[str, Any] = protocol.reading() | {
        "scanners": [protocol.reference],
        "missing": "not-scanned",
        "labels": False,
    }
    reading["protocol"] = protocol.without_subgroups()
    return read_scores(source, **reading)


def with_archive(cases: Cases, archive: ScoreTable, model: str, reference: str) -> Cases:
    """The archive's slides that were not rescanned take the place of the table's."""
    models = archive.by_model()
    if len(models) > 1 and model not in models:
        raise InputError(f"{archive.name} has several models, and none is '{model}'.")
    archive = models.get(model, archive)
    rows = held_out(archive, reference)
    rows = rows[~archive.failed[rows["at"]] & ~rows["specimen"].isin(cases.specimens)]
    if rows.empty or archive.scores.shape[1:] != cases.reference.shape[1:] or archive.classes != cases.classes:
        raise InputError(f"{archive.name} needs other cases of '{reference}', with the same scores as the rescans.")
    if not cases.paired:
        return cases
    return replace(cases, others=archive.scores[rows["at"]], other_units=rows["unit"].to_numpy(object))


def _distances(scores: np.ndarray, rules: Rules) -> np.ndarray:
    if not len(rules.cutoffs):
        return np.diff(np.sort(scores, axis=1)[:, -2:], axis=1)[:, 0]
    score = scores if scores.ndim == 1 else scores[:, 1]
    return abs(score[:, None] - rules.cutoffs).min(axis=1)


def borderline_of(cases: Cases, rules: Rules) -> Borderline | None:
    """None where there are no other cases, or no calls. Distances are ranked within each call, so any scale will do."""
    n_calls = count_calls(cases.reference, rules.cutoff)
    if cases.others is None or cases.other_units is None or n_calls == 1:
        return None
    scores, units = np.concatenate([cases.reference, cases.others]), np.concatenate([cases.units, cases.other_units])
    everyone, distances = cohort_of(scores, units, None, rules), _distances(scores, rules)
    rescanned = np.arange(len(scores)) < len(cases.reference)
    calls = [everyone.calls == call for call in np.unique(everyone.calls)]
    found = []
    for nearest in NEAREST:
        near, everywhere = ~everyone.everything, ~everyone.everything
        for own in calls:
            near |= own & (distances <= np.quantile(distances[own], nearest))
            # Ties can give one call far more than its share, and then the mix of calls would pass for a lack.
            everywhere |= own & (near[own].mean() <= MOST_TIED * nearest)
        for among in (everywhere, *calls):
            found.append(Difference(everyone.share(near, among & rescanned), everyone.share(near, among & ~rescanned)))
    lacking = [
        own
        for own in found
        if own.n and own.first.estimate < CLEARLY_FEWER * own.second.estimate and own.within(0, ALPHA / len(found))
    ]
    shown = next((own for own in lacking or found if own.n), None)
    return Borderline(shown.first.estimate, shown.second.estimate, bool(lacking)) if shown else None

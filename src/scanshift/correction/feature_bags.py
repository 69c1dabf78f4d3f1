"""Trying corrections where slides come as bags of features, and not as matched patches."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from scanshift.base.sampling import subset
from scanshift.correction.candidates import Candidate, Sample, candidates_for
from scanshift.correction.features import MAX_ROWS
from scanshift.correction.rescoring import BagOutputs
from scanshift.correction.selection import Attempt, Rescorer
from scanshift.models.device import CPU
from scanshift.models.slide_level.bags import Bags, read_feature_file
from scanshift.scores.feature_files import read_features
from scanshift.scores.scans import scan_ids
from scanshift.scores.tables import read_scores
from scanshift.study.sheet import Slide
from scanshift.transforms.base import Level
from scanshift.validation.cases import Cases, cases_of, held_out
from scanshift.validation.model_scores import ScoredSheet

MIN_MATCHED = 3  # patches, to judge whether two bags show the same tissue row by row
MIN_CORRELATION = 0.5

Bag = tuple[np.ndarray, np.ndarray | None]  # patches x features, and each patch's x and y if they are known
BagOf = Callable[[str], Bag]  # a specimen's


def _same_places(new: Bag, reference: Bag) -> tuple[np.ndarray, np.ndarray]:
    """Rows of each bag that lie at the same coordinates, or without those, in the same position."""
    (features, places), (other_features, other_places) = new, reference
    if places is None or other_places is None or np.isnan(places).any() or np.isnan(other_places).any():
        rows = np.arange(len(features) if len(features) == len(other_features) else 0)
        return rows, rows
    own, other = (points[:, 0] + 1j * points[:, 1] for points in (places, other_places))
    _, rows, other_rows = np.intersect1d(own, other, return_indices=True)
    return rows, other_rows


def _vary_together(new: np.ndarray, reference: np.ndarray) -> bool:
    """Two scans can share a grid and still have other tissue in its cells."""
    if len(new) < MIN_MATCHED:
        return False
    own, other = new - new.mean(axis=0), reference - reference.mean(axis=0)
    return bool(np.vdot(own, other) > MIN_CORRELATION * np.linalg.norm(own) * np.linalg.norm(other))


def paired_rows(new: Bag, reference: Bag, cap: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `cap` matched patches of two scans. If they have none, each scan's mean, which is matched too."""
    rows, other_rows = (subset(own, max(cap, MIN_MATCHED)) for own in _same_places(new, reference))
    if _vary_together(new[0][rows], reference[0][other_rows]):
        return new[0][rows], reference[0][other_rows]
    return new[0].mean(axis=0, keepdims=True), reference[0].mean(axis=0, keepdims=True)


def _means(specimens: np.ndarray, units: np.ndarray, bag_of: BagOf) -> tuple[np.ndarray, np.ndarray]:
    means, kept = [], []
    for row, specimen in enumerate(specimens):
        features, _ = bag_of(specimen)
        if len(features):
            means.append(features.mean(axis=0))
            kept.append(row)
    return np.array(means), units[kept]


def feature_sample(cases: Cases, new: BagOf, reference: BagOf) -> Sample | None:
    """Of slide-level cases, with one slide's features in memory at a time. None if no scan holds tissue."""
    if not cases.paired:
        assert cases.new_specimens is not None and cases.new_units is not None
        own, units = _means(cases.new_specimens, cases.new_units, new)
        wanted, reference_units = _means(cases.specimens, cases.units, reference)
        return Sample(own, wanted, units, reference_units) if len(own) and len(wanted) else None
    pairs, patients = [], []
    for specimen, unit in zip(cases.specimens, cases.units, strict=True):
        bags = new(specimen), reference(specimen)
        if all(len(features) for features, _ in bags):
            pairs.append(paired_rows(*bags, cap=MAX_ROWS // len(cases.specimens)))
            patients += [unit] * len(pairs[-1][0])
    if not pairs:
        return None
    own, wanted = (np.concatenate(side) for side in zip(*pairs, strict=True))
    return Sample(own, wanted, np.array(patients, dtype=object))


def features_and_places(bags: Bags, specimen: str) -> Bag:
    bag = bags[bags.row_of(specimen)]
    return bag.features, bag.cells[["x", "y"]].to_numpy(float) if bag.cells["path"].nunique() == 1 else None


def bag_candidates(cases: Cases, new: Bags, reference: Bags) -> list[Candidate]:
    sample = feature_sample(cases, partial(features_and_places, new), partial(features_and_places, reference))
    return candidates_for({Level.FEATURES: sample}) if sample else []


def _bags(files: pd.DataFrame) -> Bags:
    rows = files[["path", "file", "scanner", "specimen", "unit", "split"]].itertuples(index=False)
    return Bags([Slide(*row) for row in rows], read_feature_file)


class FeatureSheet:
    """A sheet that has been scored. One slide's features are in memory at a time."""

    def __init__(self, sheet: ScoredSheet) -> None:
        self.scorer, self.reading, self.values, self.scores = sheet.scorer, sheet.reading, sheet.values, sheet.table()
        self.rows = sheet.scorer.rows.reset_index(drop=True)

    def encoder(self) -> dict[str, Any]:
        """What a stored correction says of the features that it takes."""
        named = (read_features(file, cap=1).encoder for file in self.rows["file"])
        return {"encoder": next(filter(None, named), None), "n_features": self.scorer.model.n_features}

    def _first_scans(self, scanner: str) -> pd.DataFrame:
        """The files of the scans that are judged."""
        scans = scan_ids(self.scorer.table(self.values))
        return self.rows[np.isin(scans, scans[held_out(self.scores, scanner)["row"] - 1])]

    def candidates(self, cases: Cases, reference: str, target: str) -> list[Candidate]:
        return bag_candidates(cases, _bags(self._first_scans(target)), _bags(self._first_scans(reference)))

    def rescorer(self, cases: Cases, reference: str, target: str) -> Rescorer:
        """Each file is scored alone, and the scores become cases as the uncorrected ones did."""
        specimens = cases.specimens if cases.new_specimens is None else cases.new_specimens
        files, model = self._first_scans(target), self.scorer.model
        outputs = BagOutputs({model.name: model}, _bags(files.assign(specimen=files["path"])), None, CPU)
        score_files = outputs.rescorer(model.name, self.rows["path"].to_numpy(object), model.as_scores)

        def rescore(attempts: Sequence[Attempt]) -> list[np.ndarray]:
            of_files = [(fit, files.index[files["specimen"].isin(specimens[at])].to_numpy()) for fit, at in attempts]
            found = []
            for (_, at), (_, rows), scores in zip(attempts, of_files, score_files(of_files), strict=True):
                values = self.values.copy()
                values[rows] = scores
                table = read_scores(self.scorer.table(values), **self.reading)
                found.append(cases_of(table, reference, target, other_cases=not cases.paired).new[at])
            return found

        return rescore

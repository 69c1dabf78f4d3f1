"""Trying corrections on a sheet of feature files, with the slide-level model that reads them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from scanshift.base.logs import progress
from scanshift.correction.bag_samples import Bag, BagOf, feature_sample
from scanshift.correction.candidates import Candidate, candidates_for
from scanshift.correction.selection import Attempt, Rescorer
from scanshift.scores.feature_files import read_features
from scanshift.scores.tables import read_scores
from scanshift.transforms.base import Level
from scanshift.validation.cases import Cases, cases_of
from scanshift.validation.model_scores import ScoredSheet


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
        about = self.scores.about
        first = self.rows.iloc[about["row"][(about["scanner"] == scanner) & (about["scan"] == 0)] - 1]
        keys = [key for key in ("scanner", "specimen", "scan") if key in self.rows]
        return self.rows[self.rows.set_index(keys).index.isin(first.set_index(keys).index)]

    def _bags(self, scanner: str) -> BagOf:
        files = self._first_scans(scanner).groupby("specimen")["file"].agg(list)

        def bag_of(specimen: str) -> Bag:
            parts = [read_features(file) for file in files[specimen]]
            filled = [part for part in parts if part.n_patches] or parts[:1]
            return np.concatenate([part.features for part in filled]), filled[0].coords if len(filled) == 1 else None

        return bag_of

    def candidates(self, cases: Cases, reference: str, target: str) -> list[Candidate]:
        sample = feature_sample(cases, self._bags(target), self._bags(reference))
        return candidates_for({Level.FEATURES: sample}) if sample else []

    def rescorer(self, cases: Cases, reference: str, target: str) -> Rescorer:
        specimens = cases.specimens if cases.new_specimens is None else cases.new_specimens
        files = self._first_scans(target)

        def rescore(attempts: Sequence[Attempt]) -> list[np.ndarray]:
            values = [self.values.copy() for _ in attempts]
            wanted = [set(specimens[rows]) for _, rows in attempts]
            judged = files[files["specimen"].isin(set().union(*wanted))]
            for row in progress(list(judged.index), f"corrected features of {target}"):
                features = read_features(self.rows["file"][row]).features
                for (correction, _), own, names in zip(attempts, values, wanted, strict=True):
                    if self.rows["specimen"][row] in names:
                        own[row] = self.scorer.model.scores([correction.transform(features)])[0]
            tables = (read_scores(self.scorer.table(own), **self.reading) for own in values)
            return [
                cases_of(table, reference, target, other_cases=not cases.paired).new[rows]
                for table, (_, rows) in zip(tables, attempts, strict=True)
            ]

        return rescore

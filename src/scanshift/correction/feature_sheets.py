"""Trying corrections on a sheet of feature files, with the slide-level model that reads them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from scanshift.correction.bag_samples import bag_candidates
from scanshift.correction.candidates import Candidate
from scanshift.correction.rescoring import BagOutputs
from scanshift.correction.selection import Attempt, Rescorer
from scanshift.models.device import CPU
from scanshift.models.slide_level.bags import Bags, read_feature_file
from scanshift.scores.feature_files import read_features
from scanshift.scores.scans import scan_ids
from scanshift.scores.tables import read_scores
from scanshift.study.sheet import Slide
from scanshift.validation.cases import Cases, cases_of, held_out
from scanshift.validation.model_scores import ScoredSheet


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
            of_files = [
                (fit, files.index[files["specimen"].isin(specimens[rows])].to_numpy()) for fit, rows in attempts
            ]
            values = [self.values.copy() for _ in attempts]
            for own, (_, rows), scores in zip(values, of_files, score_files(of_files), strict=True):
                own[rows] = scores
            tables = (read_scores(self.scorer.table(own), **self.reading) for own in values)
            return [
                cases_of(table, reference, target, other_cases=not cases.paired).new[rows]
                for table, (_, rows) in zip(tables, attempts, strict=True)
            ]

        return rescore

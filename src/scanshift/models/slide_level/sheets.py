"""A slide-level model on a sheet of feature files, without a workflow."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.base.logs import progress
from scanshift.models.device import CPU, Device
from scanshift.models.slide_level.models import SlideModel, open_model
from scanshift.models.slide_level.outputs import TAKEN_FOR_SIGMOIDS, Output
from scanshift.scores.feature_files import read_features
from scanshift.scores.feature_kinds import read_headers
from scanshift.scores.feature_sheets import read_feature_sheet
from scanshift.scores.score_columns import position
from scanshift.study.networks import module_file, split_factory
from scanshift.study.settings import FACTORY

ABOUT_A_SCAN = ("scanner", "specimen", "patient", "label", "split", "scan", "date", "batch")


@dataclass(frozen=True)
class SheetScorer:
    rows: pd.DataFrame  # as `read_feature_sheet` gives them, one for each file, with its `n_patches`
    model: SlideModel
    warnings: list[str]
    classes: list[str]  # in the order of the scores. Empty for one score of an unnamed class

    def scores(
        self,
        rows: pd.DataFrame | None = None,
        transform: Callable[[np.ndarray], np.ndarray] | None = None,
        device: Device = CPU,
    ) -> np.ndarray:
        """The model's score for each of `rows`, or of all. `transform` changes a file's features on their way to it."""
        values = []
        for file in progress(list((self.rows if rows is None else rows)["file"]), "scoring slides"):
            features = read_features(file).features
            if transform and len(features):
                features = transform(features)
            values.append(self.model.read(features, device, file).values)
        return self.model.as_scores(np.reshape(values, (-1, self.model.n_outputs)))

    def table(self, scores: np.ndarray) -> pd.DataFrame:
        """A score table for `read_scores`, from the scores of all rows."""
        about = self.rows.filter(ABOUT_A_SCAN).reset_index(drop=True)
        if not self.classes:
            return about.assign(score=scores)
        probabilities = np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores
        return about.join(pd.DataFrame(probabilities, columns=[f"p_{name}" for name in self.classes]))


def in_this_folder(factory: str | None) -> str | None:
    """A module in the current folder wins over an installed one, as one beside a study does."""
    if factory and not FACTORY.fullmatch(factory):
        raise InputError(f"Write --factory as package.module:function; found '{factory}'.")
    folder, module, _ = split_factory(factory or "")
    return os.path.abspath(factory) if factory and module_file(module, os.path.abspath(folder)) else factory


def _classes(model: SlideModel, named: Sequence[str]) -> list[str]:
    count = max(2, model.n_outputs)
    if named and model.classes:
        raise InputError(f"{model.name} names its own classes, {listing(model.classes)}. Leave out --classes.")
    if named and (len(named) != count or len({name.casefold() for name in named}) != count):
        raise InputError(f"{model.name} tells {count} classes apart, and --classes names {listing(named)}.")
    if model.output == Output.SCORE:
        if named:
            raise InputError(f"{model.name} gives a score and no probability. Leave out --classes, or set --output.")
        return []
    return list(named) or model.classes or ([] if count == 2 else [str(number) for number in range(count)])


def _scored_class_last(model: SlideModel, classes: list[str], positive: str | None) -> list[str]:
    """With a sigmoid for each class, one class's score does not follow from another's."""
    if positive and len(classes) > 2:
        raise InputError(
            f"{model.name} has a sigmoid for each of {len(classes)} classes. Leave out --positive to compare the "
            f"likeliest class, or export a model that gives only the output of '{positive}'."
        )
    if not positive or position(positive, classes) != 0:
        return classes
    model.description["order"] = model.description.get("order", [0, 1])[::-1]
    return classes[::-1]


def open_sheet(
    sheet: Path,
    model: str | Path,
    *,
    factory: str | None = None,
    output: str = "auto",
    classes: Sequence[str] = (),
    positive: str | None = None,
) -> SheetScorer:
    """Check that a sheet's feature files agree with each other and with a model.

    Parameters
    ----------
    sheet
        A table with `path`, `scanner` and `specimen`, or a folder with a subfolder for each scanner.
    model, factory, output
        As for `open_model`.
    classes
        The names of the model's outputs, in their order.
    positive
        The class that a cut-off applies to, if it is not the second.

    Examples
    --------
    >>> scorer = open_sheet(Path("examples/features"), "examples/model.onnx")
    >>> scorer.table(scorer.scores()).columns.tolist()
    ['scanner', 'specimen', 'patient', 'label', 'split', 'score']
    """
    rows, warnings = read_feature_sheet(sheet)
    headers, doubts = read_headers(rows[["file", "scanner", "specimen"]].to_numpy())
    warnings += doubts
    filled = [header for header in headers if header.n_patches]
    if not filled:
        raise InputError(f"None of the feature files in {sheet} holds a patch.")
    opened = open_model(model, filled[0].features.shape[1], factory=in_this_folder(factory), output=output)
    rows = rows.assign(n_patches=[header.n_patches for header in headers])
    named = _classes(opened, classes)
    if opened.output == Output.SIGMOIDS:
        named = _scored_class_last(opened, named, positive)
        if output == "auto" and not opened.classes:
            warnings.append(
                f"{Path(opened.name).name} {TAKEN_FOR_SIGMOIDS} Confirm it with --output probabilities, or say logits."
            )
    return SheetScorer(rows, opened, warnings, named)

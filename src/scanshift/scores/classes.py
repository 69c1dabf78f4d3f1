"""The classes behind a table's probabilities, and the class that each label names."""

import numpy as np
import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.scores.score_columns import (
    CLASS_PREFIX,
    TRUTH_VALUES,
    class_labels,
    given_labels,
    position,
    rows_sum_to_one,
)

Classified = tuple[np.ndarray, list[str], pd.Series]  # a column of probabilities for each class, the classes, labels


def _named(codes: pd.Series, classes: list[str]) -> pd.Series:
    return codes.map(dict(enumerate(classes))).astype("string")


def _of_one_score(score: np.ndarray, column: str, labels: pd.Series, positive: str | None, path: str) -> Classified:
    """The score is of the class that `positive` names, or else its column."""
    name = positive or CLASS_PREFIX.sub("", column)
    codes = {"0": 0, "1": 1} | {text: int(code) for text, code in TRUTH_VALUES.items()} | {name.casefold(): 1}
    given = given_labels(labels)
    others = [label for label in given if label.casefold() not in codes]
    if others == given != [] and name == column and not positive:
        raise InputError(f"{path}: the labels are {listing(given)}. Name the one that is scored with --positive NAME.")
    if len(others) > 1:
        raise InputError(
            f"{path}: '{column}' tells '{name}' from one other class, and the labels are {listing(given)}."
        )
    classes = [others[0] if others else f"not {name}", name]
    codes.setdefault(classes[0].casefold(), 0)
    return np.column_stack([1 - score, score]), classes, _named(labels.str.casefold().map(codes), classes)


def classified(
    values: np.ndarray, columns: list[str], labels: pd.Series, positive: str | None, path: str
) -> Classified:
    """Of two classes, `positive` comes second. A label is a class's name in any letter case, or its number from 0."""
    if len(columns) == 1:
        values, classes, labels = _of_one_score(values[:, 0], columns[0], labels, positive, path)
    else:
        classes = [CLASS_PREFIX.sub("", name) for name in columns]
    if not (rows_sum_to_one(values) | np.isnan(values).any(axis=1)).all():
        raise InputError(
            f"The columns {listing(columns)} are not probabilities that sum to 1. Choose them with --columns."
        )
    if len(columns) == 1:
        return values, classes, labels
    labels = _named(class_labels(labels, classes, path), classes)
    if positive is None:
        return values, classes, labels
    if len(classes) > 2 or position(positive, classes) is None:
        raise InputError(f"--positive names one of two classes, and the classes are {listing(classes)}.")
    return (values, classes, labels) if position(positive, classes) else (values[:, ::-1], classes[::-1], labels)

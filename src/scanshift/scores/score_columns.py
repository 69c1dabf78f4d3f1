"""Which columns of a table hold its scores, the classes behind them, and what its labels mean."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import takewhile

import numpy as np
import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.scores.identities import LIKE_PATIENT
from scanshift.scores.table_files import KNOWN, as_numbers, numbers
from scanshift.stats.criteria import UNLABELLED
from scanshift.study.stored_features import is_feature_file

CLASS_PREFIX = re.compile(r"^(p|prob|probability|score)[_ ]", re.I)
SUM_TOLERANCE = 0.02  # probabilities are often saved with two or three digits
UNNAMED = re.compile(r"Unnamed: \d+|index")  # a saved row number
# Numbers that describe a row of a register, such as REDCap's, and are no scanner's scores.
ABOUT_A_RECORD = re.compile(
    r"(.*[ _])?(id|nr|complete|timestamp)|redcap_.*|.*___\w+|#|no\.?|row|record|age|year|block|accession", re.I
)
NO_LABEL = ("na", "n/a", "nan", "#n/a")
TRUTH_VALUES = {"false": "0", "true": "1"}
Classified = tuple[np.ndarray, list[str], pd.Series]  # a column of probabilities for each class, the classes, labels


def exact_numbers(frame: pd.DataFrame, columns: Sequence[str], path: str) -> np.ndarray:
    """Shape (rows, columns). Single precision is read as it prints, so that a score at the cut-off stays there."""
    single = [name for name in columns if str(frame[name].dtype).lower() in ("float32", "float16")]
    frame = frame.assign(**{name: frame[name].astype("string") for name in single})
    return np.column_stack([numbers(frame, name, path) for name in columns])


def numeric_columns(frame: pd.DataFrame) -> list[str]:
    """Columns with some number in them, other than those that describe a row."""
    others = [name for name in frame if name not in KNOWN and not UNNAMED.fullmatch(name)]
    flat = [name for name in others if not isinstance(frame[name].iloc[0], np.ndarray | list)]
    return [name for name in flat if not LIKE_PATIENT.fullmatch(name) and np.isfinite(as_numbers(frame[name])).any()]


def rows_sum_to_one(values: np.ndarray) -> np.ndarray:
    """For each row, whether it could be class probabilities."""
    return (values.shape[1] > 1) & (values.min(axis=1) >= 0) & (abs(values.sum(axis=1) - 1) <= SUM_TOLERANCE)


def _sum_to_one(frame: pd.DataFrame, columns: Sequence[str]) -> bool:
    if len(columns) < 2:
        return False
    values = np.column_stack([as_numbers(frame[name]) for name in columns])
    values = values[~np.isnan(values).any(axis=1)]
    return bool(len(values) and rows_sum_to_one(values).all())


def score_columns(frame: pd.DataFrame, score: str | None, path: str) -> list[str]:
    """Of a long table: one column of scores, or a column of probabilities for each class."""
    if score is not None:
        if score in frame:
            return [score]
        chosen = [name for name in frame if fnmatchcase(name.lower(), score.lower())]
        if not chosen:
            raise InputError(f"{path} has no column '{score}'; found {listing(frame.columns)}.")
        if len(chosen) > 1 and not _sum_to_one(frame, chosen):
            raise InputError(f"{path}: the columns {listing(chosen)} are not class probabilities that sum to 1.")
        return chosen
    if "score" in frame:
        return ["score"]
    numeric = numeric_columns(frame)
    for chosen in ([name for name in numeric if CLASS_PREFIX.match(name)], numeric):
        if _sum_to_one(frame, chosen):
            return chosen
    if "path" in frame and is_feature_file(str(frame["path"].iloc[0])):
        raise InputError(f"{path} lists feature files, and has no column `score`. Give the model with --model FILE.")
    raise InputError(
        f"{path} has no column `score`, and no class probabilities that sum to 1. Name the scores with --score COLUMN, "
        f"or the probabilities with a pattern such as --score 'p_*'. The columns with numbers are {listing(numeric)}."
    )


def scanner_columns(frame: pd.DataFrame, scanners: Sequence[str] | None, path: str) -> list[str]:
    """Of a wide table: those named, or else every column with numbers that is not known to describe the row."""
    chosen = list(dict.fromkeys(scanners or ()))
    chosen = chosen or [name for name in numeric_columns(frame) if not ABOUT_A_RECORD.fullmatch(name)]
    if absent := [name for name in chosen if name not in frame]:
        raise InputError(f"{path} has no column `scanner`, and none named {listing(absent)}; found {listing(frame)}.")
    if not chosen or ("score" in frame and not scanners):
        raise InputError(
            f"{path} needs a column `scanner`, or a column of scores named after each scanner; found {listing(frame)}."
        )
    return chosen


def _shared_start(texts: Sequence[str]) -> str:
    places = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in places)


def _without_shared_words(classes: Sequence[str]) -> list[str]:
    """STAMP names the classes `high` and `low` of the target `status` as `status_high` and `status_low`."""
    start = re.sub(r"[^_ .:-]*$", "", _shared_start(classes))
    end = re.sub(r"[^_ .:-]*$", "", _shared_start([own[::-1] for own in classes]))[::-1]
    return [own.removeprefix(start).removesuffix(end) for own in classes]


def position(name: str, classes: Sequence[str]) -> int | None:
    """Of a class, by its name in any letter case, its column's name, or its number from 0."""
    folded = [own.casefold() for own in classes]
    bare = _without_shared_words(folded)
    for names, spelling in ((folded, name), (folded, CLASS_PREFIX.sub("", name)), (bare, name)):
        if spelling.casefold() in names:
            return names.index(spelling.casefold())
    numbered = any(own.isdecimal() for own in bare)  # then a number is a name, never a position
    return int(name) if name.isdecimal() and int(name) < len(classes) and not numbered else None


def given_labels(labels: pd.Series) -> list[str]:
    return sorted(label for label in labels.dropna().unique() if label.lower() not in NO_LABEL)


def _coded(labels: pd.Series, codes: dict[str, int]) -> pd.Series:
    return labels.astype(object).map(codes).astype(float).fillna(UNLABELLED).astype(int)


def class_labels(labels: pd.Series, classes: Sequence[str], path: str) -> pd.Series:
    codes = {label: position(label, classes) for label in given_labels(labels)}
    if unknown := [label for label, code in codes.items() if code is None]:
        raise InputError(
            f"{path}: the labels {listing(unknown)} are neither the classes {listing(classes)} "
            "nor their numbers from 0."
        )
    return _coded(labels, {label: code for label, code in codes.items() if code is not None})


def score_labels(labels: pd.Series, positive: str | None, path: str) -> tuple[pd.Series, list[str]]:
    """Labels beside one score: 0 and 1, the grades' numbers, or names with the positive one given. With notes."""
    given = given_labels(labels)
    if positive is None:
        spelt = {label: TRUTH_VALUES.get(label.lower(), label) for label in given}
        if not all(re.fullmatch(r"[0-9]{1,3}", text) for text in spelt.values()):
            raise InputError(
                f"{path}: the labels are {listing(given)}, not 0 and 1. Name the positive one with --positive NAME."
            )
        return _coded(labels, {label: int(text) for label, text in spelt.items()}), []
    codes = {label: int(label.casefold() == positive.casefold()) for label in given}
    if given and not any(codes.values()):
        raise InputError(f"{path}: no label is '{positive}'; found {listing(given)}.")
    negative = [label for label, code in codes.items() if not code]
    notes = [f"The label '{positive}' counts as positive, and {listing(negative)} as negative."] if given else []
    return _coded(labels, codes), notes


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

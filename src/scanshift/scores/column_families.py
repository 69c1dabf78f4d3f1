"""Which of a table's columns hold its features or probabilities.

No list of names could tell every stray column from a feature, so columns are taken by family: one column of vectors,
columns that share a stem and differ in a number, or columns that sum to 1.
"""

import glob
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.scores.identities import ABOUT
from scanshift.scores.score_columns import rows_sum_to_one
from scanshift.scores.table_files import KNOWN, as_numbers

EMBEDDINGS, PROBABILITIES = "embeddings", "probabilities"
# Numbers that describe a patch's place. They differ between scanners, and would pass for a shift.
BOOKKEEPING = r"|x|y|[xy]_?coord|coords?(_?[xy])?|extent|width|height|level|mpp|index|id|.*_id|patch|tile|row|col|slide"
SAVED_INDEX = re.compile(r"Unnamed: [\d.]+|__index_level_\d+__")
PLACE = re.compile(rf"{BOOKKEEPING[1:]}|loc(ation)?s?|pos(ition)?s?|coordinates|b?box|bounds", re.I)
LAST_NUMBER = re.compile(r"(.*?)\d+(\D*)", re.S)
SEPARATOR = re.compile(r"[_ .:-]")
BRACKETED = re.compile(r"[\[({]\s*[-+.\d].*[\])}]", re.S)
NARROW = 4  # as many numbers as a position or a box has
MOST_ROWS = 0.9  # that sum to 1 make a family. The others are then faults, and are named
MAX_SEARCHED = 200  # columns without a common name, among which some may sum to 1


@dataclass(frozen=True)
class Family:
    columns: list[str]
    pattern: str  # that chooses it with --columns
    width: int  # numbers in a row
    sums_to_one: bool = False


@dataclass(frozen=True)
class ColumnChoice:
    columns: list[str]
    sums_to_one: bool = False
    warning: str | None = None


def is_vector_column(column: pd.Series) -> bool:
    """Lists of numbers, or in a CSV file their text in brackets."""
    if pd.api.types.is_numeric_dtype(column):
        return False
    for cell in column:
        if isinstance(cell, np.ndarray | list | tuple):
            if len(cell):
                return np.asarray(cell[0]).dtype.kind in "fiu"
        elif isinstance(cell, str) and cell.strip():
            return bool(BRACKETED.fullmatch(cell.strip()))
    return False


def _vector(cell: object) -> np.ndarray:
    if isinstance(cell, str):
        return np.array(cell.strip().strip("[](){}").replace(",", " ").split(), dtype=float)
    if not isinstance(cell, np.ndarray | list | tuple):
        return np.zeros(0)
    vector = np.asarray(cell)
    return np.hstack(list(vector)) if vector.dtype == object and len(vector) else vector.ravel()  # as of 1 x D


def _length(cell: object) -> int:
    return len(cell.replace(",", " ").split()) if isinstance(cell, str) else len(_vector(cell))


def stacked_vectors(column: pd.Series, path: Path | str, width: int | None = None) -> np.ndarray:
    """A column of vectors as rows by numbers. All must have `width` numbers, or as many as the first."""
    rows = []
    for row, cell in column.items():
        where = f"{path}, row {row}: the vector in '{column.name}'"
        try:
            vector = _vector(cell)
        except ValueError:
            cause = "was saved shortened, with '...'" if "..." in str(cell) else "is not a list of numbers"
            raise InputError(f"{where} {cause}. Save the table as Parquet, or with a column for each number.") from None
        width = width or len(vector)
        if not len(vector):
            raise InputError(f"{where} is empty.")
        if len(vector) != width:
            raise InputError(f"{where} has {len(vector)} numbers, and the first has {width}: they differ in length.")
        rows.append(vector)
    return np.stack(rows)


def _are_probabilities(values: np.ndarray) -> bool:
    """Constants, such as 0.5 µm/px in x and in y, and one-hot labels sum to 1 too."""
    values = values[np.isfinite(values).all(axis=1)]
    if not len(values) or np.isin(values, (0, 1)).all() or (values == values[0]).all():
        return False
    return bool(rows_sum_to_one(values).mean() >= MOST_ROWS)


class Columns:
    """What the first rows of a table show of its columns."""

    def __init__(self, sample: pd.DataFrame, path: Path | str) -> None:
        self.sample, self.path = sample, path
        self.names = [name for name in sample.columns if name not in ABOUT]
        self.vectors = [name for name in self.names if is_vector_column(sample[name])]
        flat = (name for name in self.names if name not in self.vectors and not holds_lists(sample[name]))
        converted = {name: as_numbers(sample[name]) for name in flat}
        self.numbers = {name: values for name, values in converted.items() if np.isfinite(values).any()}
        self.candidates = [name for name in self.numbers if name not in KNOWN or name == "score"]
        self.candidates = [name for name in self.candidates if not SAVED_INDEX.fullmatch(name)]
        self.families = self._vector_families() + self._numbered_families()
        self.families += self._summing_families()

    def _sum_to_one(self, names: Iterable[str]) -> bool:
        return _are_probabilities(np.column_stack([self.numbers[name] for name in names]))

    def _vector_families(self) -> list[Family]:
        found = []
        for name in self.vectors:
            try:
                values = stacked_vectors(self.sample[name], self.path)
            except InputError:  # its fault is told if it is chosen
                found.append(Family([name], glob.escape(name), max(map(_length, self.sample[name]))))
            else:
                found.append(Family([name], glob.escape(name), values.shape[1], _are_probabilities(values)))
        return found

    def _numbered_families(self) -> list[Family]:
        """A member that holds no number stays in its family, so that its fault is told."""
        members: dict[tuple[str, str], list[str]] = defaultdict(list)
        for name in self.names:
            if (match := LAST_NUMBER.fullmatch(name)) and name not in self.vectors and not SAVED_INDEX.fullmatch(name):
                members[match[1], match[2]].append(name)
        found = []
        for (stem, ending), names in members.items():
            if len(numeric := [name for name in names if name in self.numbers]) > 1:
                pattern = f"{glob.escape(stem)}[0-9]*{glob.escape(ending)}"
                found.append(Family(names, pattern, len(names), self._sum_to_one(numeric)))
        return found

    def _summing_families(self) -> list[Family]:
        """Columns with a first or last word in common come first. Among the rest, least squares finds the sum."""
        taken = {name for own in self.families if own.sums_to_one or own.width > NARROW for name in own.columns}
        free = [name for name in self.candidates if name not in taken]
        free = [name for name in free if not ((self.numbers[name] < 0) | (self.numbers[name] > 1)).any()]
        found = []
        for word in (0, -1):
            groups = defaultdict(list)
            for name in free:
                groups[SEPARATOR.split(name)[word]].append(name)
            for names in groups.values():
                if self._sum_to_one(names):
                    found.append(self._summing(names))
                    free = [name for name in free if name not in names]
        if len(free) > 1 and self._sum_to_one(free):
            return [*found, self._summing(free)]
        varied = [name for name in free if len(pd.Series(self.numbers[name]).dropna().unique()) > 2]
        if 1 < len(varied) <= MAX_SEARCHED:
            values = np.column_stack([self.numbers[name] for name in varied])
            values = values[np.isfinite(values).all(axis=1)]
            weights = np.linalg.lstsq(values, np.ones(len(values)))[0]
            names = [name for name, weight in zip(varied, weights, strict=True) if weight > 0.75]
            if names and self._sum_to_one(names):
                found.append(self._summing(names))
        return found

    @staticmethod
    def _summing(names: list[str]) -> Family:
        return Family(names, ",".join(map(glob.escape, names)), len(names), sums_to_one=True)

    @property
    def plain(self) -> list[str]:
        """Columns of numbers, without those that are known to describe a patch's place."""
        return [name for name in self.candidates if not re.fullmatch(BOOKKEEPING, name, re.I)]

    @property
    def embeddings(self) -> list[Family]:
        """A family as narrow as a position counts only where it is not named like one, nor outnumbered."""
        found = [family for family in self.families if not family.sums_to_one]
        if wide := [family for family in found if family.width > NARROW]:
            return wide
        if self.probabilities:
            return []
        found = [family for family in found if not PLACE.fullmatch(family.columns[0].rstrip("0123456789_ .-"))]
        in_families = {name for family in found for name in family.columns}
        return [family for family in found if family.width >= len(set(self.plain) - in_families)]

    @property
    def probabilities(self) -> list[Family]:
        return [family for family in self.families if family.sums_to_one]

    def _only(self, families: list[Family]) -> ColumnChoice:
        if len(families) > 1:
            options = " or ".join(f"--columns '{own.pattern}' ({own.width} numbers)" for own in families[:6])
            raise InputError(f"{self.path} has {len(families)} families of columns. Choose one: {options}.")
        [family] = families
        others = [name for name in self.plain if name not in family.columns]
        warning = None
        if not family.sums_to_one and len(others) >= family.width:
            warning = f"More columns of numbers were left out than tested: {listing(others)}. Choose with --columns."
        return ColumnChoice(family.columns, family.sums_to_one, warning)

    def _matching(self, pattern: str) -> ColumnChoice:
        usable = [name for name in self.names if name in self.numbers or name in self.vectors]
        if chosen := [name for name in usable if name == pattern or fnmatchcase(name, pattern)]:
            return ColumnChoice(chosen)
        for part in map(str.strip, pattern.split(",")):
            if not (matched := [name for name in usable if fnmatchcase(name, part)]):
                raise InputError(f"{self.path} has no column of numbers like {part}; found {listing(self.sample)}.")
            chosen += matched
        return ColumnChoice(list(dict.fromkeys(chosen)))

    def _without_family(self, kind: str) -> ColumnChoice:
        names = self.plain or self.vectors or self.candidates
        if not names:
            raise InputError(f"{self.path} has no column of numbers; found {listing(self.sample)}.")
        if kind == PROBABILITIES and ("score" in names or len(names) == 1):
            return ColumnChoice(["score"] if "score" in names else names)
        every = ", ".join(f"'{name}'" for name in names)
        advice = " For one score, say --kind probabilities." if "score" in names else ""
        warning = (
            f"No family of columns was found, so these were tested: {every}. One that is no feature, such as a "
            f"magnification or a counter, can turn the verdict. Choose with --columns.{advice}"
        )
        return ColumnChoice(names, warning=warning)

    def choose(self, pattern: str | None = None, kind: str = "auto") -> ColumnChoice:
        """`pattern` is the user's own choice. Without it or a `kind`, embeddings come before probabilities."""
        if pattern:
            return self._matching(pattern)
        families = self.probabilities if kind == PROBABILITIES else self.embeddings or self.probabilities
        return self._only(families) if families else self._without_family(kind)


def holds_lists(column: pd.Series) -> bool:
    return column.dtype == object and any(isinstance(cell, np.ndarray | list | tuple | dict) for cell in column)

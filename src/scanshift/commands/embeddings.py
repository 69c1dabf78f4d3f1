"""Users' own embeddings and scores as plain arrays. `scanshift.scores.vectors` does the reading."""

from pathlib import Path

import numpy as np
import pandas as pd

from scanshift.scores.column_families import BOOKKEEPING
from scanshift.scores.identities import ABOUT
from scanshift.scores.table_files import MAX_CSV_BYTES, REQUIRED
from scanshift.scores.vectors import read_vectors

__all__ = ["ABOUT", "BOOKKEEPING", "MAX_CSV_BYTES", "REQUIRED", "Loaded", "load"]

Loaded = tuple[pd.DataFrame, np.ndarray, list[str]]  # a row about each patch, its numbers, and their names


def load(path: Path, pattern: str | None, cap: int) -> Loaded:
    """`cap` bounds the patches that are read of one feature file."""
    vectors = read_vectors(path, columns=pattern, cap=cap)
    return vectors.about, vectors.values, vectors.names

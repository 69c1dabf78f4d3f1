"""Frames: matrices inside them, and the CSV files that hold the results."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scanshift.base.columns import TABLES, TEXT_COLUMNS, check_columns, columns_of, text_columns
from scanshift.base.spreadsheets import defuse, restore
from scanshift.base.storage import FORMAT, Findings, by_table, whole

Tables = dict[str, pd.DataFrame]
Row = Mapping[str, Any]
Layers = dict[str, dict[str, np.ndarray]]  # pooled activations, by network and then by layer

ALL = "(all)"  # in a `class` column: every class together


def with_matrix(frame: pd.DataFrame, prefix: str, values: np.ndarray) -> pd.DataFrame:
    columns = pd.DataFrame(values, columns=[f"{prefix}_{i}" for i in range(values.shape[1])])
    return pd.concat([frame.reset_index(drop=True), columns], axis=1)


def matrix(frame: pd.DataFrame, prefix: str) -> np.ndarray:
    return frame.filter(regex=rf"^{prefix}_\d+$").to_numpy()


def class_codes(labels: pd.Series, classes: Sequence[str]) -> np.ndarray:
    """Each label's position in `classes`, or -1."""
    return pd.Index(classes, dtype=object).get_indexer(labels.astype(object)).astype(np.int64)


def select(frame: pd.DataFrame, **values: object) -> pd.DataFrame:
    return frame[np.all([(frame[column] == value).to_numpy() for column, value in values.items()], axis=0)]


def by_scanner(frames: Iterable[pd.DataFrame]) -> dict[str, pd.DataFrame]:
    return {frame["scanner"].iloc[0]: frame for frame in frames}


def off_diagonal(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[frame["source"] != frame["target"]]


def both_ways(frame: pd.DataFrame) -> pd.DataFrame:
    """A symmetric measure, which is stored once for each pair, in both directions."""
    return pd.concat([frame, frame.rename(columns={"source": "target", "target": "source"})], ignore_index=True)


def _in_order(name: str, frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.reindex(columns=list(columns_of(name))).reset_index(drop=True)
    return frame.astype({column: object for column in text_columns(name) if frame[column].dtype != object})


@cache
def _empty(name: str) -> pd.DataFrame:
    """Most of a run's tables are empty, and building each anew would take longer than its tests."""
    return _in_order(name, pd.DataFrame())


def as_table(name: str, rows: Iterable[Mapping[str, object]] | pd.DataFrame) -> pd.DataFrame:
    """The table's columns in their order, with those that the rows lack left empty. Any other is an error."""
    frame = pd.DataFrame(rows)
    check_columns(name, frame.columns)
    return _in_order(name, frame) if len(frame) else _empty(name).copy()


def as_tables(findings: Findings, names: Iterable[str]) -> Tables:
    rows = by_table(findings)
    return {name: as_table(name, rows.get(name, [])) for name in names}


def write_tables(tables: Tables, folder: str | Path) -> None:
    """Tables that an earlier study left in `folder` go, so that none can be taken for this one's."""
    for name in TABLES.keys() - tables.keys():
        Path(folder, f"{name}.csv").unlink(missing_ok=True)
    for name, table in tables.items():
        write_table(name, table, Path(folder, f"{name}.csv"))
    Path(folder, "FORMAT").write_text(f"{FORMAT}\n")


def write_table(name: str, table: pd.DataFrame, path: str | Path) -> None:
    table = as_table(name, table)
    for column in text_columns(name) if len(table) else []:
        table[column] = table[column].map(defuse, na_action="ignore")
    with whole(path) as scratch:
        table.to_csv(scratch, index=False, float_format="%.8g")


def read_tables(paths: Iterable[str | Path]) -> Tables:
    """Columns that were added since a table was written come empty."""
    tables = {}
    for path in map(Path, paths):
        name = path.stem
        text = text_columns(name) if name in TABLES else TEXT_COLUMNS
        table = pd.read_csv(path, dtype=dict.fromkeys(text, object), keep_default_na=False, na_values=[""])
        if table.empty and list(table) == TABLES.get(name):
            tables[name] = _empty(name).copy()
            continue
        added = [column for column in TABLES.get(name, []) if column not in table]
        table = table.reindex(columns=[*table.columns, *added])
        for column in table.columns:
            if column in text:
                table[column] = table[column].map(restore, na_action="ignore").astype(object)
            elif table.empty:
                table[column] = table[column].astype(float)
        tables[name] = table
    return tables


def write_layers(path: str | Path, layers: Layers) -> None:
    flat = {f"{network}|{layer}": values for network, stages in layers.items() for layer, values in stages.items()}
    with whole(path) as scratch, scratch.open("wb") as stream:
        np.savez(stream, *flat.values(), names=np.array(list(flat), dtype=str), format=FORMAT)


def read_layers(path: str | Path) -> Layers:
    layers: Layers = {}
    with np.load(path) as stored:
        for number, name in enumerate(stored["names"].tolist()):
            network, _, layer = name.rpartition("|")
            layers.setdefault(network, {})[layer] = stored[f"arr_{number}"]
    return layers

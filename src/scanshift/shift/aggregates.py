"""Summaries over scanners and over seeds, and the thesis's own F1 and KS matrices (Hinke 2025, Tables 6 and 8)."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from scanshift.base.rows.outputs import Correlation
from scanshift.base.tables import Tables, as_table, both_ways, off_diagonal
from scanshift.stats.permutation import SHIFT

COLUMNS = ["metric", "model", "source", "target", "value"]
SCANNERS = ("cs2", "nz20", "nz210", "p1000", "gt450")

# A row for each source and a column for each target, in the order above.
HINKE_2025 = {
    ("f1", "two_layer"): [
        [0.71, 0.61, 0.66, 0.56, 0.47],
        [0.33, 0.65, 0.35, 0.68, 0.35],
        [0.58, 0.58, 0.68, 0.55, 0.58],
        [0.34, 0.61, 0.34, 0.66, 0.36],
        [0.60, 0.56, 0.59, 0.52, 0.66],
    ],
    ("f1", "resnet18"): [
        [0.84, 0.71, 0.83, 0.63, 0.81],
        [0.66, 0.85, 0.55, 0.78, 0.77],
        [0.77, 0.79, 0.85, 0.80, 0.79],
        [0.46, 0.53, 0.39, 0.84, 0.45],
        [0.83, 0.80, 0.79, 0.79, 0.84],
    ],
    ("f1", "dino"): [
        [0.79, 0.56, 0.68, 0.52, 0.72],
        [0.34, 0.75, 0.35, 0.74, 0.34],
        [0.52, 0.69, 0.72, 0.66, 0.58],
        [0.33, 0.69, 0.43, 0.75, 0.35],
        [0.56, 0.63, 0.70, 0.56, 0.73],
    ],
    ("f1", "dinov2"): [
        [0.76, 0.58, 0.66, 0.52, 0.71],
        [0.34, 0.70, 0.39, 0.69, 0.35],
        [0.69, 0.71, 0.75, 0.65, 0.63],
        [0.36, 0.62, 0.46, 0.75, 0.36],
        [0.73, 0.63, 0.65, 0.55, 0.73],
    ],
    ("ks", "two_layer"): [
        [0.000, 0.352, 0.157, 0.496, 0.319],
        [0.593, 0.000, 0.538, 0.140, 0.596],
        [0.228, 0.403, 0.000, 0.558, 0.240],
        [0.494, 0.139, 0.436, 0.000, 0.580],
        [0.388, 0.547, 0.465, 0.678, 0.000],
    ],
    ("ks", "resnet18"): [
        [0.000, 0.332, 0.166, 0.404, 0.221],
        [0.193, 0.000, 0.258, 0.096, 0.125],
        [0.096, 0.257, 0.000, 0.194, 0.140],
        [0.291, 0.246, 0.373, 0.000, 0.281],
        [0.136, 0.179, 0.164, 0.202, 0.000],
    ],
    ("ks", "dino"): [
        [0.000, 0.531, 0.268, 0.662, 0.212],
        [0.733, 0.000, 0.710, 0.207, 0.514],
        [0.284, 0.322, 0.000, 0.430, 0.187],
        [0.614, 0.167, 0.406, 0.000, 0.509],
        [0.515, 0.406, 0.217, 0.590, 0.000],
    ],
    ("ks", "dinov2"): [
        [0.000, 0.396, 0.206, 0.574, 0.149],
        [0.488, 0.000, 0.489, 0.105, 0.371],
        [0.226, 0.161, 0.000, 0.302, 0.189],
        [0.433, 0.225, 0.360, 0.000, 0.442],
        [0.136, 0.427, 0.274, 0.569, 0.000],
    ],
}
# For each table: the column that names the network, further columns that identify a row, and its metrics.
REPEATED = {
    "performance": ("model", [], ["accuracy", "f1", "auc", "f1_drop"]),
    "bbsd": ("model", [], ["distance", "shift"]),
    "pad": ("extractor", ["kind"], ["pad"]),
    "calibration": ("arm", ["tested_on", "level", "class"], ["auc"]),
}
KEYS = ["table", "network", "source", "target", "detail", "metric"]


def matrices(tables: Tables) -> pd.DataFrame:
    """F1, KS and MMD in one long frame. An encoder stands in the `model` column."""
    parts = [
        tables["performance"].assign(metric="f1", value=tables["performance"]["f1"]),
        tables["bbsd"].assign(metric="ks", value=tables["bbsd"]["distance"]),
        both_ways(tables["mmd"].assign(metric="mmd", model=tables["mmd"]["encoder"], value=tables["mmd"]["distance"])),
    ]
    return pd.DataFrame([row for part in parts for row in part[COLUMNS].to_numpy().tolist()], columns=COLUMNS)


def aggregates(cells: pd.DataFrame) -> Tables:
    """F1 includes the diagonal. Distances leave it out, since a scanner is at 0 from itself by definition."""
    cells = cells[(cells["metric"] == "f1") | cells.index.isin(off_diagonal(cells).index)].astype({"value": float})
    tables = {}
    for side in ("source", "target"):
        values = cells.rename(columns={side: "scanner"}).groupby(["metric", "model", "scanner"])["value"]
        mean = values.mean()
        summary = pd.DataFrame({"mean": mean, "cv": values.std(ddof=0) / mean.where(mean > 0, np.nan)})
        tables[f"{side}_centric"] = as_table(f"{side}_centric", summary.reset_index())
    rows: list[Correlation] = []
    for (metric, source), group in cells.groupby(["metric", "source"]):
        wide = group.pivot(index="target", columns="model", values="value")
        # Two points always correlate perfectly.
        pearson, spearman = wide.corr("pearson", min_periods=3), wide.corr("spearman", min_periods=3)
        for a, b in combinations(wide.columns, 2):
            about: Correlation = {"metric": metric, "source": source, "model_a": a, "model_b": b}
            rows.append(about | {"pearson": pearson.loc[a, b], "spearman": spearman.loc[a, b]})
    return tables | {"correlations": as_table("correlations", rows)}


def published_cells() -> pd.DataFrame:
    return pd.DataFrame(
        {"metric": metric, "model": model, "source": source, "target": target, "value": value}
        for (metric, model), rows in HINKE_2025.items()
        for source, row in zip(SCANNERS, rows, strict=True)
        for target, value in zip(SCANNERS, row, strict=True)
    )


def spread(repeats: Sequence[Tables]) -> pd.DataFrame:
    """`shift` is 1 where a seed's verdict is shift, so that its mean is the share of seeds."""
    values = []
    for tables in repeats:
        for name in REPEATED.keys() & tables.keys():
            network, details, metrics = REPEATED[name]
            for row in tables[name].to_dict("records"):
                row["shift"] = float(row.get("verdict") == SHIFT)
                scanners = [row[side] if pd.notna(row.get(side)) else "" for side in ("source", "target")]
                detail = ", ".join(row[column] for column in details)
                values += [[name, row[network], *scanners, detail, metric, row[metric]] for metric in metrics]
    grouped = pd.DataFrame(values, columns=[*KEYS, "value"]).astype({"value": float}).groupby(KEYS)["value"]
    return as_table("spread", grouped.agg(mean="mean", sd="std", min="min", max="max", seeds="count").reset_index())

"""The thesis's summaries of a scanner x scanner matrix."""

from itertools import combinations

import numpy as np
import pandas as pd

from scanshift.base.rows.outputs import Correlation
from scanshift.base.tables import Tables, as_table, both_ways, off_diagonal

COLUMNS = ["metric", "model", "source", "target", "value"]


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

"""The spread of results over seeds."""

from collections.abc import Sequence

import pandas as pd

from scanshift.base.tables import Tables, as_table
from scanshift.stats.verdicts import SHIFT

# For each table: the column that names the network, further columns that identify a row, and its metrics.
REPEATED = {
    "performance": ("model", [], ["accuracy", "f1", "auc", "f1_drop"]),
    "bbsd": ("model", [], ["distance", "shift"]),
    "pad": ("extractor", ["kind"], ["pad"]),
    "calibration": ("arm", ["tested_on", "level", "class"], ["auc"]),
}
KEYS = ["table", "network", "source", "target", "detail", "metric"]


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

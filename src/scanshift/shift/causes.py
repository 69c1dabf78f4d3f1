"""The likely cause of a shift between two scanners."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from scanshift.base.tables import ALL, Tables, select
from scanshift.base.terms import Cause, joined_causes
from scanshift.shift.appearance import colour_distances
from scanshift.stats.permutation import SHIFT

# Rules of thumb. A change that leaves less than MOSTLY of the MMD explains it alone; less than PARTLY, in part.
MOSTLY, PARTLY = 0.25, 0.75
MIN_CLASS_MIX = 0.1
MIN_COLOUR = 0.01
MIN_SHARPNESS_RATIO = 1.2
MIN_ORIENTATION = 0.1


def name_cause(evidence: Mapping[str, Any]) -> str:
    """Comparisons with NaN are false, so evidence that a study does not have names nothing."""
    left_by_mix = evidence["left_at_equal_mix"] if evidence["class_mix_distance"] >= MIN_CLASS_MIX else np.nan
    if left_by_mix < MOSTLY:  # first, because classes also differ in colour and texture
        return Cause.CLASS_MIX
    left_by_colour = evidence["left_after_colour"] if evidence["colour_distance"] >= MIN_COLOUR else np.nan
    if left_by_colour < MOSTLY:
        return Cause.COLOUR
    found = {
        Cause.COLOUR: left_by_colour < PARTLY,
        Cause.SHARPNESS: abs(np.log(evidence["sharpness_ratio"])) >= np.log(MIN_SHARPNESS_RATIO),
        Cause.ORIENTATION: abs(evidence["orientation_difference"]) >= MIN_ORIENTATION,
        Cause.CLASS_MIX: left_by_mix < PARTLY,
    }
    return joined_causes(cause for cause, present in found.items() if present)


def causes(tables: Tables) -> pd.DataFrame:
    """A cause is named only where MMD found a shift."""
    tests = select(tables["appearance_tests"], **{"class": ALL})
    sharpness = select(tables["appearance"], metric="sharpness", **{"class": ALL}).set_index("scanner")["mean"]
    colour, rows = colour_distances(tests), []
    for row in tables["causes"].to_dict("records"):
        pair = {"source": row["source"], "target": row["target"]}
        own = select(tests, **pair).set_index("metric")
        if len(own):
            row["colour_distance"] = colour[row["source"], row["target"]]
            row["sharpness_ratio"] = (sharpness[row["target"]] + 1e-6) / (sharpness[row["source"]] + 1e-6)
            row["orientation_difference"] = own.loc["orientation", "difference"]
        shifted = select(tables["mmd"], encoder=row["encoder"], **pair)["verdict"].iloc[0] == SHIFT
        rows.append(row | {"cause": name_cause(row) if shifted else None})
    return pd.DataFrame(rows)

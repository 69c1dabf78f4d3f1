"""A model's plain accuracy on a scanner without labels, and how well each measure of shift tracks the truth."""

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from scanshift.base.rows.outputs import Estimate, ShiftMeasure
from scanshift.base.storage import Findings
from scanshift.base.tables import Tables, as_table, both_ways, class_codes, matrix, off_diagonal, select
from scanshift.scores.calls import calls_in, centred
from scanshift.shift.appearance import colour_distances
from scanshift.shift.comparison import labelled

CELL = ["model", "source", "target"]
DROPS = {"plain_accuracy_drop": "spearman", "f1_drop": "spearman_f1"}
MIN_CELLS = 4  # for a rank correlation


def _confidence(frame: pd.DataFrame, cutoff: float | None) -> np.ndarray:
    """Negative entropy."""
    log_p = log_softmax(centred(matrix(frame, "logit").astype(np.float64), cutoff), axis=1)
    return (np.exp(log_p) * log_p).sum(axis=1)


def thresholded_confidence(
    validation: pd.DataFrame, home: pd.DataFrame, away: pd.DataFrame, classes: list[str], cutoff: float | None = None
) -> Findings:
    """ATC (Garg et al. 2022): the share of patches above the confidence that validation's errors stay under."""
    validation = labelled(validation)
    if validation.empty:
        return {}
    errors = int((calls_in(validation, cutoff) != class_codes(validation["label"], classes)).sum())
    # Without any error, the least confident validation patch still marks the edge of what was seen to work.
    threshold = np.append(np.sort(_confidence(validation, cutoff)), np.inf)[errors]
    at_home, estimate = ((_confidence(frame, cutoff) >= threshold).mean() for frame in (home, away))
    return {"estimates": [{"method": "confidence", "estimate": estimate, "estimated_drop": at_home - estimate}]}


def _from_agreement(tables: Tables) -> pd.DataFrame:
    rows: list[Estimate] = []
    for (model, source, target), curve in tables["agreement_curve"].groupby(CELL):
        cell: Estimate = {"model": model, "source": source, "target": target, "method": "agreement"}
        for accuracy in select(tables["performance"], model=model, source=source, target=source)["plain_accuracy"]:
            drop = np.interp(accuracy, curve["confidence"], curve["drop"])
            rows.append(cell | {"estimate": accuracy - drop, "estimated_drop": drop})
    return pd.DataFrame(rows)


def all_estimates(tables: Tables) -> pd.DataFrame:
    performance = tables["performance"]
    parts = [off_diagonal(tables["estimates"]), _from_agreement(tables)]
    rows = as_table("estimates", [row for part in parts for row in part.to_dict("records")]).drop(columns="truth")
    rows = rows.merge(performance[[*CELL, "plain_accuracy"]].rename(columns={"plain_accuracy": "truth"}), "left", CELL)
    return rows.assign(error=rows["estimate"] - rows["truth"])


def _measures(tables: Tables) -> dict[str, pd.DataFrame]:
    """Each measure as a `value` for each cell, or for each pair of scanners. Large means shifted."""
    measures = {
        "BBSD, soft": tables["bbsd"].assign(value=tables["bbsd"]["distance"]),
        "BBSD, hard": tables["bbsd_hard"].assign(value=tables["bbsd_hard"]["distance"]),
        "disagreement on matched patches": tables["agreement"].assign(value=1 - tables["agreement"]["agreement"]),
    }
    for method, rows in tables["estimates"].groupby("method"):
        measures[f"drop estimated by {method}"] = rows.assign(value=rows["estimated_drop"])
    last = select(tables["layers"], kind="model").groupby(["network", "source", "target"]).tail(1)
    measures["representation shift, last layer"] = last.assign(model=last["network"], value=last["relative"])
    for encoder, rows in tables["mmd"].groupby("encoder"):
        measures[f"MMD, {encoder}"] = both_ways(rows.assign(value=rows["distance"]))
    for extractor, rows in select(tables["pad"], kind="pairwise").groupby("extractor"):
        measures[f"PAD*, {extractor}"] = both_ways(rows.assign(value=rows["pad"]))
    for encoder, rows in tables["retrieval"].groupby("encoder"):
        measures[f"cosine distance of matched patches, {encoder}"] = both_ways(rows.assign(value=1 - rows["cosine"]))
    measures["colour distance"] = both_ways(colour_distances(tables["appearance_tests"]).reset_index(name="value"))
    return measures


def rank_measures(tables: Tables) -> pd.DataFrame:
    """Spearman's correlation of each measure with the real drops in plain accuracy and F1, over all models' cells."""
    drops = off_diagonal(tables["performance"])[[*CELL, *DROPS]].dropna()
    rows: list[ShiftMeasure] = []
    for name, values in _measures(tables).items():
        keys = [key for key in CELL if key in values]
        both = drops.merge(values[[*keys, "value"]].astype(dict.fromkeys(keys, object)), on=keys).dropna()
        if len(both) >= MIN_CELLS:
            plain, f1 = both[["value", *DROPS]].astype(float).corr("spearman").loc[list(DROPS), "value"]
            rows.append({"measure": name, "spearman": plain, "spearman_f1": f1, "cells": len(both)})
    return as_table("shift_measures", rows).sort_values("spearman", ascending=False, kind="stable")

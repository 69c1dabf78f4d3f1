"""How well a model does on a scanner, and how much it loses there against its own."""

from typing import Any

import numpy as np
import pandas as pd

from scanshift.analysis.comparison import groups, labelled
from scanshift.stats.classification import (
    aucs,
    balanced_scores,
    calibration_error,
    confusion,
    confusions,
    log_odds,
    roc_curve,
)
from scanshift.stats.design import Design
from scanshift.stats.intervals import N_BOOTSTRAP, columns, estimate, resample_units, with_observed
from scanshift.storage import Findings
from scanshift.tables import class_codes, matrix


def _scores(frame: pd.DataFrame, classes: list[str], blocks: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Each score for each row of bootstrap weights."""
    truth, logits = class_codes(frame["label"], classes), matrix(frame, "logit")
    matrices = confusions(truth, logits.argmax(axis=1), len(classes), blocks, weights)
    accuracy, f1 = balanced_scores(matrices)
    odds = log_odds(logits)
    auc = np.mean([aucs(odds[:, k], truth, k, blocks, weights, balanced=True) for k in np.unique(truth)], axis=0)
    with np.errstate(invalid="ignore"):
        plain = np.trace(matrices, axis1=1, axis2=2) / matrices.sum(axis=(1, 2))
    return {"accuracy": accuracy, "f1": f1, "auc": auc, "plain_accuracy": plain}


def _drops(home: pd.DataFrame, away: pd.DataFrame, classes: list[str], rng: np.random.Generator) -> dict[str, float]:
    """Over the classes that both scanners have: a missing class would pass for a change in skill."""
    common = list(set(home["label"]) & set(away["label"]))
    if not common:
        return {}
    home, away = (frame[frame["label"].isin(common)] for frame in (home, away))
    design = Design.of(len(home), len(away), **groups(home, away))
    weights = with_observed(design.bootstrap_weights(N_BOOTSTRAP, rng))
    before = _scores(home, classes, design.blocks[: len(home)], weights)
    after = _scores(away, classes, design.blocks[len(home) :], weights)
    n_units = design.pairs + min(design.only_x, design.only_y)
    drops = [columns(f"{name}_drop", estimate(before[name] - after[name], n_units)) for name in before]
    return {key: value for drop in drops for key, value in drop.items()}


def performance(home: pd.DataFrame, away: pd.DataFrame, classes: list[str], rng: np.random.Generator) -> Findings:
    """`home` and `away` hold one model's logits on the test patches of its source and of a target."""
    predicted = np.bincount(matrix(away, "logit").argmax(axis=1), minlength=len(classes)) / len(away)
    findings: Findings = {
        "predicted_shares": [{"class": c, "share": s} for c, s in zip(classes, predicted, strict=True)]
    }
    away = labelled(away)
    if away.empty:
        return findings
    truth, logits = class_codes(away["label"], classes), matrix(away, "logit")
    present, counts = np.unique(truth), confusion(truth, logits.argmax(axis=1), len(classes))
    blocks, weights = resample_units(away["unit"].to_numpy(object), rng)
    row: dict[str, Any] = {
        "calibration_error": calibration_error(logits, truth),
        "invertible": np.linalg.matrix_rank(counts[np.ix_(present, present)]) == len(present),
        "n_patches": len(away),
        "n_units": weights.shape[1],
        **_drops(labelled(home), away, classes, rng),
    }
    for name, values in _scores(away, classes, blocks, weights).items():
        row |= columns(name, estimate(values, weights.shape[1]))
    findings["performance"] = [row]
    findings["confusion"] = [
        {"true": classes[k], "predicted": name, "patches": count, "share": count / counts[k].sum()}
        for k in present
        for name, count in zip(classes, counts[k], strict=True)
    ]
    odds = log_odds(logits)
    findings["roc"] = [
        {"class": classes[k], "fpr": fpr, "tpr": tpr}
        for k in (present[1:] if len(present) <= 2 else present)
        for fpr, tpr in zip(*roc_curve(odds[:, k], truth, k), strict=True)
    ]
    return findings

"""How well a model does on a scanner, and how much it loses there against its own."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from scanshift.base.rows.outputs import ClassLoss, Performance
from scanshift.base.storage import Findings
from scanshift.base.tables import class_codes, matrix
from scanshift.scores.calls import calls_in
from scanshift.shift.comparison import groups, labelled
from scanshift.stats.classification import (
    aucs,
    balanced_scores,
    calibration_error,
    confusion,
    confusions,
    log_odds,
    roc_curve,
)
from scanshift.stats.design import BlockDesign
from scanshift.stats.intervals import N_BOOTSTRAP, TAIL, estimate, resample_units, with_observed
from scanshift.stats.limits import Difference, PairedDifference, Share

NO_LOSS = (0.0, np.nan, np.nan)  # of a scanner against itself: by definition, and so without an interval


@dataclass(frozen=True)
class Tested:
    """A model's outputs on one scanner's labelled rows."""

    truth: np.ndarray
    calls: np.ndarray
    logits: np.ndarray
    units: np.ndarray

    @classmethod
    def of(cls, frame: pd.DataFrame, classes: list[str], cutoff: float | None) -> Self:
        truth, units = class_codes(frame["label"], classes), frame["unit"].to_numpy(object)
        return cls(truth, calls_in(frame, cutoff), matrix(frame, "logit"), units)

    def matrices(self, blocks: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return confusions(self.truth, self.calls, self.logits.shape[1], blocks, weights)

    def scores(self, blocks: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Each score for each row of bootstrap weights."""
        matrices, odds = self.matrices(blocks, weights), log_odds(self.logits)
        accuracy, f1 = balanced_scores(matrices)
        by_class = [aucs(odds[:, k], self.truth, k, blocks, weights, balanced=True) for k in np.unique(self.truth)]
        with np.errstate(invalid="ignore"):
            plain = np.trace(matrices, axis1=1, axis2=2) / matrices.sum(axis=(1, 2))
        return {"accuracy": accuracy, "f1": f1, "auc": np.mean(by_class, axis=0), "plain": plain}

    def recall_by_unit(self, k: int) -> pd.Series:
        in_class = self.truth == k
        return pd.Series(self.calls[in_class] == k).groupby(self.units[in_class]).mean()


def _loss(before: np.ndarray, after: np.ndarray, n_units: int) -> tuple[float, float, float]:
    """Of a score from 0 to 1, from its replicates on the source and on the target."""
    return estimate(before - after, n_units, (before[0] - 1, before[0]))


def _exact_upper_loss(before: pd.Series, after: pd.Series) -> float:
    """From each unit's share of right calls. A bootstrap is too narrow where few units have an error."""
    if before.index.equals(after.index):
        lost = (before - after).to_numpy()
        return PairedDifference(lost[lost > 0].sum(), abs(lost[lost < 0].sum()), len(lost)).upper(TAIL)
    return Difference(Share(before.sum(), len(before)), Share(after.sum(), len(after))).upper(TAIL)


def _class_losses(sides: list[Tested], matrices: list[np.ndarray], classes: list[str]) -> list[ClassLoss]:
    rows: list[ClassLoss] = []
    for k in np.unique(sides[0].truth):
        with np.errstate(invalid="ignore"):
            before, after = (counts[:, k, k] / counts[:, k].sum(axis=1) for counts in matrices)
        by_unit = [side.recall_by_unit(k) for side in sides]
        n_units = min(map(len, by_unit))
        loss, low, high = _loss(before, after, n_units)
        rows.append(
            {
                "class": classes[k],
                "source_recall": before[0],
                "target_recall": after[0],
                "loss": loss,
                "loss_low": low,
                "loss_high": np.maximum(high, _exact_upper_loss(*by_unit)),
                "n_units": n_units,
            }
        )
    return rows


def _losses(
    source: pd.DataFrame, target: pd.DataFrame, classes: list[str], cutoff: float | None, rng: np.random.Generator
) -> tuple[Performance, list[ClassLoss]]:
    """Over the classes that both scanners have: a missing class would pass for a change in skill."""
    common = list(set(source["label"]) & set(target["label"]))
    if not common:
        return {}, []
    source, target = (frame[frame["label"].isin(common)] for frame in (source, target))
    design = BlockDesign.of(len(source), len(target), **groups(source, target))
    weights = with_observed(design.bootstrap_weights(N_BOOTSTRAP, rng))
    class_losses = []
    if "scanner" in source and source["scanner"].iloc[0] == target["scanner"].iloc[0]:
        drops = dict.fromkeys(("accuracy", "f1", "auc", "plain"), NO_LOSS)
    else:
        sides = [Tested.of(frame, classes, cutoff) for frame in (source, target)]
        blocks = np.split(design.blocks, [len(source)])
        before, after = (side.scores(own, weights) for side, own in zip(sides, blocks, strict=True))
        n_units = design.pairs + min(design.only_x, design.only_y)
        drops = {name: _loss(before[name], after[name], n_units) for name in before}
        matrices = [side.matrices(own, weights) for side, own in zip(sides, blocks, strict=True)]
        class_losses = _class_losses(sides, matrices, classes)
    row: Performance = {}
    row["accuracy_drop"], row["accuracy_drop_low"], row["accuracy_drop_high"] = drops["accuracy"]
    row["f1_drop"], row["f1_drop_low"], row["f1_drop_high"] = drops["f1"]
    row["auc_drop"], row["auc_drop_low"], row["auc_drop_high"] = drops["auc"]
    row["plain_accuracy_drop"], row["plain_accuracy_drop_low"], row["plain_accuracy_drop_high"] = drops["plain"]
    return row, class_losses


def performance(
    home: pd.DataFrame, away: pd.DataFrame, classes: list[str], rng: np.random.Generator, cutoff: float | None = None
) -> Findings:
    """`home` and `away` hold one model's logits on the test patches of its source and of a target."""
    shares = np.bincount(calls_in(away, cutoff), minlength=len(classes)) / len(away)
    findings: Findings = {"predicted_shares": [{"class": c, "share": s} for c, s in zip(classes, shares, strict=True)]}
    target = labelled(away)
    if target.empty:
        return findings
    tested = Tested.of(target, classes, cutoff)
    present, counts = np.unique(tested.truth), confusion(tested.truth, tested.calls, len(classes))
    blocks, weights = resample_units(tested.units, rng)
    row, findings["class_losses"] = _losses(labelled(home), target, classes, cutoff, rng)
    row["calibration_error"] = calibration_error(tested.logits, tested.truth)
    row["invertible"] = np.linalg.matrix_rank(counts[np.ix_(present, present)]) == len(present)
    row["n_patches"], row["n_units"] = len(target), weights.shape[1]
    scores = {name: estimate(values, row["n_units"]) for name, values in tested.scores(blocks, weights).items()}
    row["accuracy"], row["accuracy_low"], row["accuracy_high"] = scores["accuracy"]
    row["f1"], row["f1_low"], row["f1_high"] = scores["f1"]
    row["auc"], row["auc_low"], row["auc_high"] = scores["auc"]
    row["plain_accuracy"], row["plain_accuracy_low"], row["plain_accuracy_high"] = scores["plain"]
    findings["performance"] = [row]
    findings["confusion"] = [
        {"true": classes[k], "predicted": name, "patches": count, "share": count / counts[k].sum()}
        for k in present
        for name, count in zip(classes, counts[k], strict=True)
    ]
    odds = log_odds(tested.logits)
    findings["roc"] = [
        {"class": classes[k], "fpr": fpr, "tpr": tpr}
        for k in (present[1:] if len(present) <= 2 else present)
        for fpr, tpr in zip(*roc_curve(odds[:, k], tested.truth, k), strict=True)
    ]
    return findings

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
from scanshift.stats import classification
from scanshift.stats.design import BlockDesign
from scanshift.stats.intervals import N_BOOTSTRAP, TAIL, estimate, resample_units, with_observed
from scanshift.stats.limits import Difference, PairedDifference, Share, Tally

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
        return classification.confusions(self.truth, self.calls, self.logits.shape[1], blocks, weights)

    def scores(self, blocks: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Each score for each row of bootstrap weights."""
        matrices, odds = self.matrices(blocks, weights), classification.log_odds(self.logits)
        accuracy, f1 = classification.balanced_scores(matrices)
        auc = classification.mean_balanced_auc(odds, self.truth, blocks, weights)
        with np.errstate(invalid="ignore"):
            plain = np.trace(matrices, axis1=1, axis2=2) / matrices.sum(axis=(1, 2))
        return {"accuracy": accuracy, "f1": f1, "auc": auc, "plain": plain}

    def recall_by_unit(self, k: int) -> pd.Series:
        in_class = self.truth == k
        return pd.Series(self.calls[in_class] == k).groupby(self.units[in_class]).mean()


def _tally(before: pd.Series, after: pd.Series) -> Tally:
    """The loss, from each unit's share of right calls."""
    if before.index.equals(after.index):
        lost = (before - after).to_numpy()
        return PairedDifference(lost[lost > 0].sum(), abs(lost[lost < 0].sum()), len(lost))
    return Difference(Share(before.sum(), len(before)), Share(after.sum(), len(after)))


def _class_loss(source: Tested, target: Tested, k: int, name: str) -> ClassLoss:
    """Counted by unit, as an acceptance test does. Where one was made, `pipeline.conclusions` puts its own here."""
    before, after = source.recall_by_unit(k), target.recall_by_unit(k)
    tally = _tally(before, after)
    row: ClassLoss = {"class": name, "source_recall": before.mean(), "target_recall": after.mean()}
    row["loss"], row["loss_low"], row["loss_high"] = tally.estimate, tally.lower(TAIL), tally.upper(TAIL)
    return row | {"n_units": min(len(before), len(after))}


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
        drops = {
            name: estimate(score - after[name], n_units, (score[0] - 1, score[0])) for name, score in before.items()
        }
        class_losses = [_class_loss(sides[0], sides[1], k, classes[k]) for k in np.unique(sides[0].truth)]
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
    present, counts = np.unique(tested.truth), classification.confusion(tested.truth, tested.calls, len(classes))
    blocks, weights = resample_units(tested.units, rng)
    row, findings["class_losses"] = _losses(labelled(home), target, classes, cutoff, rng)
    row["calibration_error"] = classification.calibration_error(tested.logits, tested.truth)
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
    odds = classification.log_odds(tested.logits)
    findings["roc"] = [
        {"class": classes[k], "fpr": fpr, "tpr": tpr}
        for k in (present[1:] if len(present) <= 2 else present)
        for fpr, tpr in zip(*classification.roc_curve(odds[:, k], tested.truth, k), strict=True)
    ]
    return findings

"""Which arm does best: AUCs with intervals, gains over `none`, DeLong's test, and BBSD."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import softmax

from scanshift.base.columns import narrowed
from scanshift.base.rows.calibration import ArmAuc, Delong, Gain, PatientScore, ShiftLeft
from scanshift.base.sampling import cap_per_specimen
from scanshift.base.storage import Findings, merge, tagged
from scanshift.base.tables import ALL, class_codes, matrix, select
from scanshift.shift.bbsd import soft
from scanshift.shift.comparison import labelled
from scanshift.stats import delong_test, holm
from scanshift.stats.classification import aucs, log_odds
from scanshift.stats.intervals import estimate, resample_units
from scanshift.study.arms import ARMS, CEILING, CROSS_ORGAN, NONE, images_name

CHANCE = 0.5  # an AUC
MIN_GAP = 0.01  # of AUC between `none` and the ceiling; a share of less would be noise
MAX_BBSD_PATCHES = 200  # of a specimen


def _replicates(frame: pd.DataFrame, classes: list[str], seed: int) -> dict[str, np.ndarray]:
    """Each class's AUC, and their mean. One seed draws the same patients for every arm, which pairs them."""
    truth, odds = class_codes(frame["label"], classes), log_odds(matrix(frame, "logit"))
    blocks, weights = resample_units(frame["unit"].to_numpy(object), np.random.default_rng(seed))
    found = {classes[k]: aucs(odds[:, k], truth, k, blocks, weights, balanced=False) for k in np.unique(truth)}
    return found | {ALL: np.mean(list(found.values()), axis=0)}


def _gains(means: dict[str, np.ndarray], n_units: int) -> Iterator[Gain]:
    """`means` has each arm's mean AUC on the target, followed by its replicates."""
    gains = {arm: mean - means[NONE.name] for arm, mean in means.items() if arm != NONE.name}
    gap = gains[CEILING.name][0] if CEILING.name in gains else 0
    untouched = means[NONE.name][0]
    room = min(CHANCE - untouched, 0), 1 - untouched
    for arm, gain in gains.items():
        recovered = gain[0] / gap if gap >= MIN_GAP else np.nan
        row: Gain = {"arm": arm, "recovered": recovered}
        row["gain"], row["gain_low"], row["gain_high"] = estimate(gain, n_units, room)
        yield row


def auc_tables(scores: pd.DataFrame, classes: list[str], target: str, seed: int) -> Findings:
    rows: list[ArmAuc] = []
    means = {}
    for (arm, tested_on), frame in labelled(scores).groupby(["arm", "tested_on"], sort=False):
        if frame["label"].nunique() < 2:
            continue
        replicates, n_units = _replicates(frame, classes, seed), frame["unit"].nunique()
        leaks = ARMS[str(arm)].open_to_leakage
        about: ArmAuc = {"arm": arm, "tested_on": tested_on, "n_units": n_units, "open_to_leakage": leaks}
        for name, values in replicates.items():
            auc, low, high = estimate(values, n_units, (CHANCE, 1))
            rows.append({**about, "class": name, "auc": auc, "auc_low": low, "auc_high": high})
        if tested_on == target:
            means[arm], n_tested = replicates[ALL], n_units
    return {"calibration": rows, "calibration_gain": list(_gains(means, n_tested)) if NONE.name in means else []}


def delong_rows(patients: pd.DataFrame, classes: list[str]) -> Iterator[Delong]:
    """Each arm against `none`, and the others against `cross_organ`. Holm runs over one reference's tests."""
    arms = {str(arm): frame.sort_values("unit") for arm, frame in labelled(patients).groupby("arm", sort=False)}
    for reference in [arm for arm in (NONE.name, CROSS_ORGAN.name) if arm in arms]:
        truth = class_codes(arms[reference]["label"], classes)
        rows: list[Delong] = []
        for arm in [arm for arm in arms if arm not in (NONE.name, reference)]:
            odds, reference_odds = (log_odds(matrix(arms[name], "logit")) for name in (arm, reference))
            # With two classes, each one's test is the other's.
            for k in range(len(classes) == 2, len(classes)):
                if 2 <= (truth == k).sum() <= len(truth) - 2:
                    result = delong_test(truth == k, odds[:, k], reference_odds[:, k])
                    about: Delong = {"class": classes[k], "arm": arm, "reference": reference}
                    rows.append(about | {"auc": result.auc_a, "auc_reference": result.auc_b, "p": result.pvalue})
        raw = np.array([row["p"] for row in rows], dtype=float)
        adjusted = np.where(np.isnan(raw), np.nan, holm(np.nan_to_num(raw, nan=1)))
        yield from (row | {"p_adjusted": p} for row, p in zip(rows, adjusted, strict=True))


def _predictions(patients: pd.DataFrame, classes: list[str]) -> Iterator[PatientScore]:
    for row, logits in zip(patients.to_dict("records"), matrix(patients, "logit"), strict=True):
        about: PatientScore = {"arm": row["arm"], "unit": row["unit"], "predicted": classes[logits.argmax()]}
        about["label"] = row["label"] if pd.notna(row["label"]) else None
        yield from (about | {"class": name, "score": p} for name, p in zip(classes, softmax(logits), strict=True))


def evaluate_arms(
    patches: pd.DataFrame,
    patients: pd.DataFrame,
    *,
    source: str,
    target: str,
    arms: list[str],
    classes: list[str],
    draws: int,
    n_resamples: int,
    seed: int,
) -> Findings:
    shifts: list[ShiftLeft] = []
    for arm in [arm for arm in arms if ARMS[arm].trains_on == "source"]:
        sides = [select(patches, arm=arm, tested_on=name) for name in (images_name(source, arm), target)]
        on_source, on_target = (side.iloc[cap_per_specimen(side, MAX_BBSD_PATCHES)] for side in sides)
        row = soft(on_source, on_target, classes, draws, n_resamples, np.random.default_rng(seed))[0]
        shifts.append({"arm": arm, "method": "BBSD", "network": "classifier", **narrowed(ShiftLeft, row)})
    tested = select(patients, tested_on=target)
    parts: list[Findings] = [
        tagged(auc_tables(patches, classes, target, seed), level="patch"),
        tagged(auc_tables(patients, classes, target, seed), level="patient"),
        {
            "calibration_delong": list(delong_rows(tested, classes)),
            "calibration_patients": list(_predictions(tested, classes)),
            "calibration_shift": shifts,
        },
    ]
    return tagged(merge(parts), target=target)

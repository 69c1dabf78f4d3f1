"""From a study's predictions to the cases of an acceptance test. Only test specimens are judged.

A specimen that was scanned on the new scanner and gave no output is a failed scan. Leaving it out would hide the
worst scans: those that are damaged, blank, or too unlike the reference's to be registered.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from scanshift.base.acceptance_terms import LeftOut
from scanshift.base.errors import InputError, listing
from scanshift.base.rows.matched import RegistrationRow
from scanshift.base.sampling import cap_per_specimen
from scanshift.base.tables import class_codes, matrix, select
from scanshift.scores.calls import scores_in, scores_of
from scanshift.stats.criteria import UNLABELLED
from scanshift.study.acceptance import HeldOutSpecimen
from scanshift.validation.cases import Cases

ABOUT = ["specimen", "unit", "label"]
NO_SCANS: Mapping[str, HeldOutSpecimen] = {}


def _labels(frame: pd.DataFrame, classes: Sequence[str]) -> np.ndarray | None:
    codes = class_codes(frame["label"], classes)
    return codes if (codes != UNLABELLED).any() else None


def _cases(about: pd.DataFrame, before: np.ndarray, after: np.ndarray, classes: Sequence[str], patches: bool) -> Cases:
    specimens, units = about["specimen"].to_numpy(object), about["unit"].to_numpy(object)
    return Cases(before, after, specimens, units, _labels(about, classes), patches=patches, classes=list(classes))


def paired_cases(
    reference: pd.DataFrame, new: pd.DataFrame, classes: Sequence[str], cutoff: float | None, *, patches: bool
) -> Cases:
    """One model's outputs on two scanners, where each row of `new` is the rescan of that row of `reference`."""
    return _cases(reference, scores_in(reference, cutoff), scores_in(new, cutoff), classes, patches)


def left_out(on_reference: Iterable[str], on_new: Iterable[str]) -> dict[str, LeftOut]:
    """The specimens that only one of the two scanners has."""
    before, after = set(on_reference), set(on_new)
    not_rescanned = dict.fromkeys(sorted(before - after), LeftOut.NOT_RESCANNED)
    return not_rescanned | dict.fromkeys(sorted(after - before), LeftOut.NOT_ON_REFERENCE)


def _with_failed_scans(
    new: pd.DataFrame, scanned: Mapping[str, HeldOutSpecimen], unknown: Sequence[str | None]
) -> pd.DataFrame:
    """Rows without outputs for the specimens that have none. One without a label gets a row for each of `unknown`."""
    present = set(new["specimen"])
    rows = [
        (specimen, scan.unit, label)
        for specimen, scan in scanned.items()
        if specimen not in present
        for label in ([scan.label] if scan.label else unknown)
    ]
    if not rows:
        return new
    return pd.concat([new.astype(dict.fromkeys(ABOUT, object)), pd.DataFrame(rows, columns=ABOUT, dtype=object)])


def other_cases(
    reference: pd.DataFrame,
    new: pd.DataFrame,
    classes: Sequence[str],
    cutoff: float | None,
    scanned: Mapping[str, HeldOutSpecimen] = NO_SCANS,
    *,
    patches: bool,
) -> Cases:
    """One model's outputs on two scanners, with no row matched to another.

    An annotated slide that failed may have held any class, so it counts against each.
    """
    reference, new = select(reference, split="test"), select(new, split="test")
    annotated = patches and new["label"].notna().any()
    new = _with_failed_scans(new, scanned, classes if annotated else [None])
    cases = paired_cases(reference, new, classes, cutoff, patches=patches)
    cases.paired, cases.new_labels = False, _labels(new, classes)
    cases.new_specimens, cases.new_units = new["specimen"].to_numpy(object), new["unit"].to_numpy(object)
    return cases


def slide_cases(
    reference: pd.DataFrame,
    new: pd.DataFrame,
    classes: Sequence[str],
    cutoff: float | None,
    scanned: Mapping[str, HeldOutSpecimen] = NO_SCANS,
) -> Cases:
    """One model's outputs on two scanners, with a row for each specimen. They are paired if any specimen is shared.

    Parameters
    ----------
    reference, new : frames with `specimen`, `unit`, `split`, `label`, `logit_k`, and optionally `score_0`.
        NaN is a scan without a score
    classes : in the order of the logits
    cutoff : of `score_0`, or else of the second class's probability. Without one, the likeliest class is called
    scanned : the new scanner's test specimens, as `planning.acceptance.scans_of` gives them
    """
    reference, new = select(reference, split="test"), select(new, split="test")
    scored = np.isfinite(matrix(reference, "logit")).any(axis=1)
    if not scored.any():
        raise InputError("No test slide of the reference scanner has a score, so there is no call to keep.")
    unscored = dict.fromkeys(reference["specimen"][~scored], LeftOut.NO_REFERENCE_SCORE)
    reference, on_new = reference[scored], {*new["specimen"], *scanned}
    shared = reference[reference["specimen"].isin(on_new)]
    if shared.empty:
        cases = other_cases(reference, new, classes, cutoff, scanned, patches=False)
    else:
        rescans = new.set_index("specimen").reindex(shared["specimen"])
        cases = paired_cases(shared, rescans, classes, cutoff, patches=False)
        cases.left_out = left_out(reference["specimen"], on_new)
    cases.left_out |= unscored
    return cases


def unmatched_paths(registrations: Iterable[RegistrationRow]) -> set[str]:
    """The slides, of either scanner, that have a partner and gave no matched patch."""
    failed = [row for row in registrations if row.get("target_path") and not row.get("patches")]
    return {row["source_path"] for row in failed} | {row["target_path"] for row in failed}


def patch_cases(
    matched: pd.DataFrame,
    reference: pd.DataFrame,
    classes: Sequence[str],
    cutoff: float | None,
    scanned: Collection[str],
    per_specimen: int,
    failed_paths: Collection[str] = (),
) -> Cases:
    """One model's logits on matched test patches, `source_k` and `target_k`, beside all its outputs on the reference.

    A `scanned` specimen without a matched patch, and a slide among `failed_paths`, count as failed scans. They weigh
    as they would have: by their part of `per_specimen` of the reference's patches.
    """
    reference = select(reference, split="test")
    sampled = reference.iloc[cap_per_specimen(reference, per_specimen)]
    lost = sampled["specimen"].isin({*scanned} - {*matched["specimen"]}) | sampled["path"].isin(failed_paths)
    failed, width = sampled[lost], len(classes)
    before = np.concatenate([matrix(matched, "source")[:, :width], matrix(failed, "logit")[:, :width]])
    after = np.concatenate([matrix(matched, "target")[:, :width], np.full((len(failed), width), np.nan)])
    about = pd.concat([frame[ABOUT].astype(object) for frame in (matched, failed)])
    cases = _cases(about, scores_of(before, cutoff), scores_of(after, cutoff), classes, patches=True)
    cases.left_out = left_out({*reference["specimen"], *matched["specimen"]}, scanned)
    if len(failed):
        cases.warnings.append(
            f"Rescans of {listing(failed['specimen'].unique())} have no patch that matches the other scanner's, so "
            "they count as failed scans. The tables `slides` and `registration` say why."
        )
    return cases

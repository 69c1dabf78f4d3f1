"""A study's predictions as a table of scans. Only test specimens are judged.

A specimen that was scanned on the new scanner and gave no output is a failed scan. Leaving it out would hide the
worst scans: those that are damaged, blank, or too unlike the reference's to be registered.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from scanshift.base.errors import listing
from scanshift.base.rows.matched import RegistrationRow
from scanshift.base.sampling import cap_per_specimen
from scanshift.base.tables import class_codes, matrix, select, with_matrix
from scanshift.scores.calls import scores_in
from scanshift.scores.scans import ScoreTable
from scanshift.study.acceptance import HeldOutSpecimen
from scanshift.validation.cases import Cases, cases_of

ABOUT = ["specimen", "unit", "label"]
SIDES = ("reference", "new")
NO_SCANS: Mapping[str, HeldOutSpecimen] = {}


def table_of(outputs: Mapping[str, pd.DataFrame], classes: Sequence[str], cutoff: float | None) -> ScoreTable:
    """From each scanner's frame of `ABOUT` and `logit_k`, which may have `score_0`, `split`, `scan` and `part`."""
    rows = pd.concat([own.assign(scanner=scanner) for scanner, own in outputs.items()], ignore_index=True)
    about = rows.filter([*ABOUT, "scanner", "part"]).assign(
        model="", split=rows.get("split", "test"), scan=rows.get("scan", 0), label=class_codes(rows["label"], classes)
    )
    return ScoreTable("The study", about.fillna({"split": "test"}), scores_in(rows, cutoff), [], False, list(classes))


def _tested(
    reference: pd.DataFrame, new: pd.DataFrame, scanned: Mapping[str, HeldOutSpecimen], unknown: Sequence[str | None]
) -> dict[str, pd.DataFrame]:
    """A `scanned` specimen without outputs gets an empty row, or if it has no label, one for each of `unknown`."""
    reference, new = select(reference, split="test"), select(new, split="test")
    present = set(new["specimen"])
    rows = [
        (specimen, scan.unit, label)
        for specimen, scan in scanned.items()
        if specimen not in present
        for label in ([scan.label] if scan.label else unknown)
    ]
    if rows:
        new = pd.concat([new.astype(dict.fromkeys(ABOUT, object)), pd.DataFrame(rows, columns=ABOUT, dtype=object)])
    return dict(zip(SIDES, (reference, new), strict=True))


def _in_parts(outputs: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    return {side: rows.assign(part=np.arange(len(rows))) for side, rows in outputs.items()}


def slide_cases(
    reference: pd.DataFrame,
    new: pd.DataFrame,
    classes: Sequence[str],
    cutoff: float | None,
    scanned: Mapping[str, HeldOutSpecimen] = NO_SCANS,
) -> Cases:
    """One model's outputs on two scanners, with a row for each specimen. `scanned` are the new one's test specimens."""
    return cases_of(table_of(_tested(reference, new, scanned, [None]), classes, cutoff), *SIDES)


def other_cases(
    reference: pd.DataFrame,
    new: pd.DataFrame,
    classes: Sequence[str],
    cutoff: float | None,
    scanned: Mapping[str, HeldOutSpecimen] = NO_SCANS,
    *,
    patches: bool,
) -> Cases:
    """No row is matched. An annotated slide that failed may have held any class, and counts against each."""
    annotated = patches and select(new, split="test")["label"].notna().any()
    outputs = _tested(reference, new, scanned, classes if annotated else [None])
    return cases_of(table_of(_in_parts(outputs) if patches else outputs, classes, cutoff), *SIDES, other_cases=True)


def paired_cases(
    reference: pd.DataFrame, new: pd.DataFrame, classes: Sequence[str], cutoff: float | None, *, patches: bool
) -> Cases:
    """Each row of `new` is the rescan of that row of `reference`, where both name the same specimen."""
    outputs = {side: rows.assign(split="test") for side, rows in zip(SIDES, (reference, new), strict=True)}
    return replace(cases_of(table_of(_in_parts(outputs), classes, cutoff), *SIDES), patches=patches)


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
    unmatched = sampled[~sampled["specimen"].isin(matched["specimen"]) | sampled["path"].isin(failed_paths)]

    def outputs(rows: pd.DataFrame, prefix: str) -> pd.DataFrame:
        return with_matrix(rows[ABOUT].astype(object), "logit", matrix(rows, prefix)[:, : len(classes)])

    without_match = pd.DataFrame({"specimen": sorted({*scanned} - {*matched["specimen"]})}, dtype=object)
    before = pd.concat([outputs(matched, "source"), outputs(unmatched, "logit")])
    cases = paired_cases(before, pd.concat([outputs(matched, "target"), without_match]), classes, cutoff, patches=True)
    if len(failed := pd.unique(cases.specimens[len(matched) :])):
        cases.warnings.append(
            f"Rescans of {listing(failed)} have no patch that matches the other scanner's, so they count as failed "
            "scans. The tables `slides` and `registration` say why."
        )
    return cases

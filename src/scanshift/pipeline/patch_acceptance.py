"""May a source's patch models go live on a target? They are judged on matched test patches, with limits by patient."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scanshift.base.digests import derive_seed
from scanshift.base.errors import InputError
from scanshift.base.storage import Findings, merge, tagged
from scanshift.base.tables import matrix, select
from scanshift.scores.calls import scores_of
from scanshift.shift.matched import agreement
from scanshift.study.acceptance import Acceptance, HeldOutSpecimen, Judged
from scanshift.validation.acceptance import acceptance_findings
from scanshift.validation.cases import Cases, in_subgroups
from scanshift.validation.rescans import other_cases, patch_cases


@dataclass(frozen=True)
class PatchOutputs:
    """The logits of one source's models. Each frame has a `model` column, and is padded to the widest model."""

    source: str
    target: str
    on_source: pd.DataFrame
    on_target: pd.DataFrame
    matched: pd.DataFrame | None  # with `source_k` and `target_k`; None if the two scanners were not matched
    scanned: Mapping[str, HeldOutSpecimen]  # the target's test specimens
    failed_paths: Collection[str] = ()

    def matched_of(self, model: str) -> pd.DataFrame:
        if self.matched is None:
            return pd.DataFrame()
        return select(self.matched, model=model, source=self.source)


def _own(frame: pd.DataFrame, model: str, n_classes: int) -> pd.DataFrame:
    unused = [f"logit_{k}" for k in range(n_classes, matrix(frame, "logit").shape[1])]
    return select(frame, model=model).drop(columns=unused)


def cases_of_model(outputs: PatchOutputs, model: str, judged: Judged, per_specimen: int) -> Cases:
    reference, new = (_own(frame, model, len(judged.classes)) for frame in (outputs.on_source, outputs.on_target))
    matched = outputs.matched_of(model)
    if len(matched):
        scanned, failed = outputs.scanned, outputs.failed_paths
        cases = patch_cases(matched, reference, judged.classes, judged.cutoff, scanned, per_specimen, failed)
        if "floor_0" in matched:  # failed scans follow the matched patches, and have none
            cases.floor = np.full_like(cases.reference, np.nan)
            cases.floor[: len(matched)] = scores_of(matrix(matched, "floor")[:, : len(judged.classes)], judged.cutoff)
        return in_subgroups(cases, judged.subgroups)
    cases = other_cases(reference, new, judged.classes, judged.cutoff, outputs.scanned, patches=True)
    if reference["specimen"].isin(list(outputs.scanned)).any():
        why = "`matching.enabled` is false" if outputs.matched is None else "the table `registration` says why"
        pair = " and ".join(sorted([outputs.source, outputs.target]))
        cases.warnings.append(
            f"{pair} share test specimens but no matched patch ({why}). So no changed call can be counted, and the "
            "scans are judged as if they were of other cases."
        )
    return cases


def judge_patch_models(
    outputs: PatchOutputs, models: Mapping[str, Judged], margins: Acceptance, per_specimen: int, seed: int
) -> Findings:
    """The acceptance tables of each model, and its agreement on the matched patches.

    `per_specimen` is the most matched patches of one specimen, which is what a failed scan weighs.
    """
    parts = []
    for model, judged in models.items():
        move = {"model": model, "source": outputs.source, "target": outputs.target}
        cases = cases_of_model(outputs, model, judged, per_specimen)
        try:
            parts.append(acceptance_findings(cases, judged.rules(margins), **move))
        except InputError as error:
            raise InputError(f"{model}, from '{outputs.source}' to '{outputs.target}': {error}") from None
        if len(matched := outputs.matched_of(model)):
            before, after = (matrix(matched, side)[:, : len(judged.classes)] for side in ("source", "target"))
            rng = np.random.default_rng(derive_seed(seed, model))
            parts.append(tagged(agreement(matched, before, after, rng, judged.cutoff), **move))
    return merge(parts)

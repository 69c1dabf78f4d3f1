"""What corrections of pixels do to the tissue: patches before and after, and their nuclei against the reference's."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from scanshift.base.acceptance_terms import Decision
from scanshift.base.rows.attachments import Picture
from scanshift.base.rows.correction import CorrectedNuclei
from scanshift.base.sampling import cap_per_specimen, subset
from scanshift.base.storage import Findings, merge, note
from scanshift.correction.candidates import Candidate
from scanshift.correction.generator import ReverseGenerator
from scanshift.correction.network import PixelNetwork
from scanshift.correction.patch_samples import PatchSide, ScannerPatches
from scanshift.correction.selection import NONE
from scanshift.correction.trial import Trial
from scanshift.slides.nuclei import segment
from scanshift.slides.pictures import mosaic, picture
from scanshift.transforms.base import Level

PATCHES = 6  # in a picture
COUNTED, COUNTED_A_SPECIMEN = 120, 12  # patches
NUCLEI_MARGIN = 0.1
CAN_INVENT = (PixelNetwork.name, ReverseGenerator.name)


def _tested(side: PatchSide) -> np.ndarray:
    return side.tested if len(side.tested) else np.arange(len(side.rows))


def _corrected(candidate: Candidate, side: PatchSide, positions: np.ndarray) -> np.ndarray:
    """Each patch behind a fit that has not seen its patient."""
    patches, units = side.pixels[side.rows[positions]].copy(), side.units[positions]
    for unit in pd.unique(units):
        patches[units == unit] = candidate.fitted_apart_from(frozenset([unit])).transform(patches[units == unit])
    return patches


def _nuclei(patches: np.ndarray, units: np.ndarray) -> pd.DataFrame:
    """Each patient's `count` of nuclei, and their mean `area`."""
    found = [(len(np.unique(own[own > 0])), np.count_nonzero(own)) for own in map(segment, patches)]
    totals = pd.DataFrame(found, columns=["count", "area"]).groupby(units).sum()
    return totals.assign(area=totals["area"] / totals["count"])


def nuclei_against(reference: pd.DataFrame, own: pd.DataFrame) -> Iterator[CorrectedNuclei]:
    """Where all of a patient's nuclei were erased, half a one is counted, so that they still weigh."""
    ratios = own.assign(count=own["count"].clip(lower=0.5)) / reference[reference["count"] > 0]
    for measure in ratios:
        logs = np.log(ratios[measure].dropna().to_numpy())
        if not len(logs):
            continue
        reach = stdtrit(len(logs) - 1, 0.975) * logs.std(ddof=1) / np.sqrt(len(logs)) if len(logs) > 1 else np.nan
        ratio, low, high = np.exp(logs.mean() + np.array([0, -reach, reach])).tolist()
        verdict = Decision.UNDECIDED
        if low >= 1 - NUCLEI_MARGIN and high <= 1 + NUCLEI_MARGIN:
            verdict = Decision.PASS
        elif high < 1 - NUCLEI_MARGIN or low > 1 + NUCLEI_MARGIN:
            verdict = Decision.FAIL
        yield CorrectedNuclei(
            measure=str(measure), ratio=ratio, ratio_low=low, ratio_high=high, n_units=len(logs), verdict=verdict
        )


def nuclei_rows(reference: np.ndarray, by_method: dict[str, np.ndarray], units: np.ndarray) -> list[CorrectedNuclei]:
    """Of matched patches: the reference's, and the new scanner's behind each method."""
    wanted = _nuclei(reference, units)
    return [
        row | CorrectedNuclei(method=method)
        for method, patches in by_method.items()
        for row in nuclei_against(wanted, _nuclei(patches, units))
    ]


def corrected_patches(scans: ScannerPatches, trials: Collection[Trial]) -> list[Picture]:
    """Of each winner, and of what can invent detail. If there is neither, of the candidate that came nearest."""
    candidates = {candidate.name: candidate for candidate in scans.of_pixels}
    if not candidates:
        return []
    winners = [trial.winner.name for trial in trials if trial.winner.level == Level.PIXELS]
    nearest = min(candidates, key=lambda method: sum(trial.loss(method) for trial in trials))
    shown = dict.fromkeys([*winners, *(method for method in CAN_INVENT if method in candidates)]) or [nearest]
    at, reference_at = (subset(_tested(side), PATCHES) for side in (scans.new, scans.reference))
    before = [scans.reference.pixels[scans.reference.rows[reference_at]], scans.new.pixels[scans.new.rows[at]]]
    return [
        picture(
            "corrected",
            mosaic([*before, _corrected(candidates[method], scans.new, at)]),
            title=method if method in winners else f"{method}, not chosen",
        )
        for method in shown
    ]


def inspect_corrections(scans: ScannerPatches, trials: Collection[Trial], target: str) -> Findings:
    """`trials` are those that tried corrections of pixels. Nuclei are counted for what can invent detail."""
    parts: list[Findings] = [{"pictures": corrected_patches(scans, trials)}]
    networks = [candidate for candidate in scans.of_pixels if candidate.name in CAN_INVENT]
    if not scans.paired or not networks:
        return merge(parts)
    new, tested = scans.new, _tested(scans.new)
    at = subset(tested[cap_per_specimen(new.index.iloc[tested], COUNTED_A_SPECIMEN)], COUNTED)
    patches = {NONE: new.pixels[new.rows[at]]} | {own.name: _corrected(own, new, at) for own in networks}
    rows = nuclei_rows(scans.reference.pixels[scans.reference.rows[at]], patches, new.units[at])
    winners = {trial.winner.name for trial in trials} - {NONE}
    for row in rows:
        if row["method"] in winners and row["verdict"] == Decision.FAIL:
            parts.append(
                note(
                    f"Behind the correction `{row['method']}`, nuclei on '{target}' have {row['ratio']:.0%} of the "
                    f"reference's {row['measure']}. Look at its patches, and do not measure or diagnose on them."
                )
            )
    return merge([*parts, {"correction_nuclei": rows}])

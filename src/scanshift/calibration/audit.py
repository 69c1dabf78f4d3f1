"""Colour before and after, the template check, and the leakage audit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scanshift.base.columns import narrowed
from scanshift.base.logs import progress
from scanshift.base.rows.calibration import Leakage
from scanshift.base.sampling import subset
from scanshift.base.storage import Findings, merge, note, tagged
from scanshift.shift.appearance import colour_distance, compare_sets, contrasts, patch_values, summarise
from scanshift.slides.appearance import COLOUR, measure_all
from scanshift.slides.arrays import PixelStore
from scanshift.slides.nuclei import FEATURES, given_nuclei, nuclear_features, segment
from scanshift.slides.pictures import SHOWN, mosaic, picture
from scanshift.study.arms import CROSS_ORGAN, NONE, SAME_ORGAN, images_name, template_name
from scanshift.study.cohort import Cohort

KEYS = ("set_a", "set_b")  # the columns that name two sets


@dataclass(frozen=True)
class AuditedPatches:
    index: pd.DataFrame
    pixels: PixelStore
    cohort: Cohort


def _colours(store: AuditedPatches, rows: np.ndarray) -> pd.DataFrame:
    about = store.index.iloc[rows][["unit", "label"]].reset_index(drop=True)
    return about.join(measure_all(store.pixels.batches(rows)))


def _nuclei(store: AuditedPatches, rows: np.ndarray, given: bool, name: str) -> pd.DataFrame:
    """A row for each patch that has nuclei."""
    cells, size = store.index.iloc[rows], store.pixels.shape[1]
    patches = (patch for batch in store.pixels.batches(rows) for patch in batch)
    masks = given_nuclei(cells, store.cohort.slides, size) if given else None
    values = [
        nuclear_features(patch, next(masks) if masks else segment(patch))
        for _, patch in zip(progress(rows, f"nuclei of {name}"), patches, strict=True)
    ]
    return (
        pd.DataFrame(values, columns=list(FEATURES)).assign(unit=cells["unit"].to_numpy()).dropna().assign(label=None)
    )


def _leakage(sets: Mapping[str, pd.DataFrame], n_resamples: int, seed: int) -> Iterator[Leakage]:
    """`relative` is in standard deviations of the last set, the target's, so that features can be averaged."""
    spread = list(sets.values())[-1][list(FEATURES)].std()
    for a, b, contrast in contrasts(sets, FEATURES, n_resamples, seed):
        sd = spread[contrast["metric"]]
        relative = contrast["wasserstein"] / sd if sd > 0 else np.nan
        yield {**narrowed(Leakage, contrast), "set_a": a, "set_b": b, "relative": relative}


def audit_arms(
    images: Mapping[str, AuditedPatches],
    template: AuditedPatches,
    test: AuditedPatches,
    *,
    cap: int,
    n_resamples: int,
    seed: int,
) -> Findings:
    """`images` holds the source's patches as each arm sees them."""
    source, target = images[NONE.name].cohort.scanner, test.cohort.scanner
    stores = {images_name(source, arm): store for arm, store in images.items()}
    stores |= {template_name(target): template, target: test}
    rows = {name: subset(np.arange(len(store.index)), cap) for name, store in stores.items()}

    colours = {name: _colours(store, rows[name]) for name, store in stores.items()}
    of_source, of_template = (
        colour_distance(colours[name], colours[target]) for name in (source, template_name(target))
    )
    shown = mosaic([template.pixels[subset(rows[template_name(target)], SHOWN)]])
    findings: Findings = {
        "calibration_colour": list(summarise(colours, COLOUR, "set")),
        "calibration_values": [
            {"set": name, **row} for name, frame in colours.items() for _, row in patch_values(frame, COLOUR)
        ],
        "calibration_distances": list(compare_sets(colours, COLOUR, KEYS, n_resamples, seed)),
        "template_check": [
            {"source_distance": of_source, "template_distance": of_template, "nearer": of_template < of_source}
        ],
        "pictures": [picture("before_after", shown, title=template_name(target))],
    }

    five = [*(images_name(source, arm.name) for arm in (NONE, CROSS_ORGAN, SAME_ORGAN)), template_name(target), target]
    given = all(slide.nuclei for store in stores.values() for slide in store.cohort.slides)
    nuclei = {name: _nuclei(stores[name], rows[name], given, name) for name in five if name in stores}
    if empty := [name for name, frame in nuclei.items() if len(frame) < 2]:
        return merge([tagged(findings, target=target), note(f"The leakage audit found no nuclei in {empty[0]}.")])
    segmentation = "the sheet's masks" if given else "stain deconvolution and watershed"
    findings["leakage"] = [row | {"segmentation": segmentation} for row in _leakage(nuclei, n_resamples, seed)]
    return tagged(findings, target=target)

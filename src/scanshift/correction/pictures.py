"""Reference, new and corrected patches, side by side."""

from collections.abc import Collection

import numpy as np

from scanshift.base.rows.attachments import Picture
from scanshift.base.sampling import subset
from scanshift.correction.patch_samples import ScannerPatches
from scanshift.correction.trial import Trial
from scanshift.slides.pictures import mosaic, picture
from scanshift.transforms.base import Level

PATCHES = 6


def corrected_patches(scans: ScannerPatches, trials: Collection[Trial]) -> list[Picture]:
    """`trials` are those that tried corrections of pixels. No fit has seen the test patches if others sufficed."""
    candidates = {candidate.name: candidate for candidate in scans.of_pixels}
    if not candidates:
        return []
    reference, new = (
        side.pixels[side.rows[subset(side.tested if len(side.tested) else np.arange(len(side.rows)), PATCHES)]]
        for side in (scans.reference, scans.new)
    )
    titles = {trial.winner.name: trial.winner.name for trial in trials if trial.winner.level == Level.PIXELS}
    nearest = min(candidates, key=lambda method: sum(trial.loss(method) for trial in trials))
    pictures = []
    for method, title in (titles or {nearest: f"{nearest}, not chosen"}).items():
        corrected = candidates[method].fitted_without(frozenset()).transform(new)
        pictures.append(picture("corrected", mosaic([reference, new, corrected]), title=title))
    return pictures

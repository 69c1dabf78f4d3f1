"""A stored correction in front of a model, as `scanshift predict` runs it."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax
from torch import nn

from scanshift.base.errors import InputError, listing
from scanshift.correction.folder import FittedFor, StoredCorrections, load_corrections, model_digest
from scanshift.correction.marks import require_uncorrected
from scanshift.correction.pixel_module import in_front_of
from scanshift.correction.score_rows import corrected_rows
from scanshift.correction.slide_files import device_of
from scanshift.models.device import Device
from scanshift.scores.feature_files import is_feature_file, read_features
from scanshift.transforms.base import Correction, Level, NoCorrection
from scanshift.transforms.pixels import PixelCorrection

SMALLEST_PROBABILITY = 1e-30
SAME_SCALE = 0.02


@dataclass(frozen=True)
class InUse:
    """Each step changes nothing unless the correction acts there. `InUse()` is no correction at all."""

    correction: Correction = field(default_factory=NoCorrection)
    stored: StoredCorrections | None = None
    scanner: str = ""
    notes: tuple[str, ...] = ()  # for the user

    def check(self, path: Path) -> None:
        """Refuse a slide or feature file that the correction is not for."""
        if self.stored is None:
            return
        require_uncorrected(path)
        if not is_feature_file(path):
            self.stored.check_device(self.scanner, path, device_of(path))
        elif self.correction.level == Level.PIXELS:
            raise InputError(f"{path} holds features, and the correction acts on pixels. Give the slide itself.")
        elif (file := read_features(path, cap=1)).n_patches:
            self.stored.check_encoder(path, file.features.shape[1], file.encoder)

    def before(self, network: nn.Module, device: Device) -> AbstractContextManager[None]:
        """Within the block, `network` sees corrected patches."""
        if self.correction.level != Level.PIXELS:
            return nullcontext()
        return in_front_of(network, self.correction, device.where)

    def features(self, features: np.ndarray) -> np.ndarray:
        if self.correction.level != Level.FEATURES or not len(features):
            return features
        return self.correction.transform(features)

    @property
    def maps_scores(self) -> bool:
        return self.correction.level == Level.SCORES and self.correction.learns

    def scores(self, scores: np.ndarray, classes: list[str]) -> np.ndarray:
        """Of one score for each case, or a probability for each of `classes`."""
        if not self.maps_scores:
            return scores
        assert self.stored is not None
        origin, cases = self.stored.origin, np.arange(len(scores))
        own = origin.classes if origin.classes and set(origin.classes) == set(classes) else classes
        if scores.ndim == 1 and own == classes:
            return corrected_rows(self.correction, origin, scores[:, None], cases)[:, 0]
        if scores.ndim == 1:
            return 1 - corrected_rows(self.correction, origin, 1 - scores[:, None], cases)[:, 0]
        if not origin.classes:
            second = self.scores(scores[:, 1], classes)
            return np.column_stack([1 - second, second])
        order = np.array([classes.index(name) for name in own] or range(scores.shape[1]))
        return corrected_rows(self.correction, origin, scores[:, order], cases)[:, order.argsort()]

    def logits(self, logits: np.ndarray, classes: list[str]) -> np.ndarray:
        if not self.maps_scores:
            return logits
        return np.log(self.scores(softmax(logits.astype(float), axis=1), classes).clip(SMALLEST_PROBABILITY))


def _at_scale(correction: PixelCorrection, origin: FittedFor, patches: Mapping[str, Any], folder: Path) -> Correction:
    if origin.icc_applied != (patches.get("icc") == "apply"):
        raise InputError(f"{folder} was fitted with another `patches.icc` than the model's, and so on other colours.")
    mpp = patches.get("mpp")
    if not correction.margin or not (origin.mpp and mpp) or math.isclose(origin.mpp, mpp, rel_tol=SAME_SCALE):
        return correction
    if not correction.zooms:
        raise InputError(f"{folder} works at {origin.mpp:g} µm per pixel, and the model at {mpp:g}.")
    return correction.zoomed(origin.mpp / mpp)


def _check_scores(stored: StoredCorrections, model: Path, about: Mapping[str, Any]) -> None:
    origin, classes = stored.origin, about.get("classes", [])
    if origin.model_sha256:
        raise InputError(f"{stored.folder} maps the scores of another model, {origin.model}, and not those of {model}.")
    if about.get("level") != "slide":
        raise InputError(
            f"{stored.folder} was fitted on a table of whole scans' scores, and {model} scores patches. "
            "Apply it to such a table, with `scanshift apply`."
        )
    if classes and set(origin.classes or classes[:2]) != set(classes):
        fitted = f"the classes {listing(origin.classes)}" if origin.classes else "one score"
        raise InputError(f"{stored.folder} was fitted on {fitted}, and {model} gives {listing(classes)}.")


def put_in_use(folder: Path | None, scanner: str | None, model: Path, about: Mapping[str, Any]) -> InUse:
    """Open the correction in `folder`, if any, for the model at `model`, whose description is `about`.

    A map of scores holds for its own model alone, and a map of features for its own encoder.
    """
    if folder is None:
        if scanner is not None:
            raise InputError("--scanner says which of a correction's scanners this is. Give --correction too.")
        return InUse()
    stored = load_corrections(folder)
    scanner, origin = stored.scanner(scanner), stored.origin
    correction, notes = stored.corrections[scanner], stored.cautions(scanner)
    if not correction.learns and correction.level == Level.SCORES:
        return InUse(correction, stored, scanner, tuple(notes))
    if origin.model_sha256 != model_digest(model):
        if correction.level == Level.SCORES:
            _check_scores(stored, model, about)
        notes.insert(0, f"The correction was chosen for {origin.model}. Its verdict holds for no other model.")
    if correction.level == Level.FEATURES and origin.inner_features:
        if origin.model_sha256 != model_digest(model):
            raise InputError(f"{folder} maps the features inside {origin.model}, and {model} is another model.")
    elif correction.level == Level.FEATURES:
        own = (about.get("encoder") or {}).get("sha256")
        reads_features = about.get("level") == "slide" or own
        other = own and origin.encoder_sha256 and own != origin.encoder_sha256
        if not reads_features or other or about.get("n_in", origin.n_features) != origin.n_features:
            raise InputError(
                f"{folder} maps the features of {origin.encoder or 'an encoder'}, which {model} does not read."
            )
    if isinstance(correction, PixelCorrection):
        correction = _at_scale(correction, origin, about.get("patches", {}), folder)
    said = f"{scanner} was mapped to {origin.reference} by {correction.description}."
    return InUse(correction, stored, scanner, (said, *notes))

"""Training an arm's classifier, and the experiments that test each arm."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from scanshift.base.errors import InputError, listing
from scanshift.base.storage import Findings, merge, note, tagged
from scanshift.base.tables import with_matrix
from scanshift.calibration import patients
from scanshift.models.classifier import Classifier, load_classifier, save_classifier
from scanshift.models.device import Device
from scanshift.models.inference import run
from scanshift.models.training import fit, labelled_examples, new_classifier, save_trained
from scanshift.slides.arrays import PixelStore
from scanshift.slides.nuclei import STAINS
from scanshift.slides.pictures import heat_map, picture
from scanshift.slides.scanning import Scan
from scanshift.study import calibration
from scanshift.study.arms import ARMS, images_name
from scanshift.study.cohort import Cohort
from scanshift.study.settings import Classes, Patches

HEAT_MAPS = 4


class Augmentation:
    def __init__(self, strength: float, flips: bool, device: Device, seed: int) -> None:
        self.strength, self.flips = strength, flips
        self.stains = torch.tensor(STAINS, dtype=torch.float32, device=device.where)
        self.unmix = torch.linalg.inv(self.stains)[:, :2]
        self.rng = torch.Generator(device.where).manual_seed(seed)

    def _uniform(self, count: int, width: int) -> torch.Tensor:
        """From -1 to 1, for each patch."""
        return 2 * torch.rand(count, 1, 1, width, generator=self.rng, device=self.stains.device) - 1

    def __call__(self, patches: torch.Tensor) -> torch.Tensor:
        count = len(patches)
        if self.flips:
            patches = torch.where(self._uniform(count, 1) > 0, patches.flip(1), patches)
            patches = torch.where(self._uniform(count, 1) > 0, patches.flip(2), patches)
            patches = torch.where(self._uniform(count, 1) > 0, patches.transpose(1, 2), patches).contiguous()
        if not self.strength:
            return patches
        density = -torch.log((patches.float() + 1) / 256)
        change = self.strength * (density @ self.unmix * self._uniform(count, 2) + self._uniform(count, 2))
        return (256 * torch.exp(-density - change @ self.stains[:2]) - 1).clamp(0, 255)


def train_arm(
    index: pd.DataFrame,
    pixels: PixelStore,
    weights: str | None,
    folder: Path,
    device: Device,
    what: str,
    *,
    settings: calibration.ClassifierSettings,
    classes: list[str],
    diagnoses: Mapping[str, int],
    scaling: str,
    patches: Patches,
    seed: int,
) -> None:
    classifier = new_classifier(settings, pixels.shape, classes, scaling, weights, seed)
    augment = Augmentation(settings.stain_augmentation, settings.flips, device, seed)
    examples = labelled_examples(pixels, index, classes, what)
    history = fit(classifier, examples, settings, device, seed, what=what, augment=augment)
    about: dict[str, Any] = {"patches": patches.model_dump(), **device.findings(what)}
    save_trained(classifier, history, folder, **about)
    held_out = index[index["split"] == "val"]
    labels = patients.patient_labels(held_out, classes, diagnoses)
    seen = sorted(set(labels.values()))
    if len(seen) >= 2:
        scores = patients.by_patient(held_out, run(classifier, pixels, device, held_out.index.to_numpy()))
        network = patients.fit_patient_network(scores, labels, classes, seed)
        save_classifier(network, folder / patients.FOLDER, seen=[classes[code] for code in seen])


def experiments(arm: str, images: Mapping[str, object]) -> list[str]:
    """The source's images that an arm is validated on: its own, and `none` and `cross_organ` on each other's."""
    return [name for name in (arm, ARMS[arm].also_validated_on) if name and name in images]


def _patch_rows(index: pd.DataFrame, logits: np.ndarray, **about: str) -> pd.DataFrame:
    columns = index[["path", "specimen", "unit", "x", "y", "extent", "label"]].astype({"label": "string"})
    return with_matrix(columns.assign(**about), "logit", logits)


def _patient_rows(
    logits: Mapping[str, np.ndarray], labels: Mapping[str, int], classes: list[str], **about: str
) -> list[dict[str, Any]]:
    return [
        {**about, "unit": unit, "label": classes[labels[unit]] if unit in labels else None}
        | {f"logit_{k}": value for k, value in enumerate(logits[unit])}
        for unit in sorted(logits)
    ]


def _patient_network(folder: str, arm: str, classes: list[str]) -> tuple[Classifier | None, Findings]:
    if not Path(folder, patients.FOLDER).is_dir():
        return None, note(f"The arm {arm} has no results by patient: its validation patients are not of two classes.")
    network = load_classifier(Path(folder, patients.FOLDER))
    if unseen := [name for name in classes if name not in network.description["seen"]]:
        return network, note(f"No validation patient is of {listing(unseen)}, so no patient is predicted to be.")
    return network, {}


def score_arms(
    index: pd.DataFrame,
    images: Mapping[str, PixelStore],
    folders: Mapping[str, str],
    device: Device,
    *,
    source: str,
    cohort: Cohort,
    patches: Patches,
    classes: Classes,
    limits: calibration.Filter,
    diagnoses: Mapping[str, int],
    seed: int,
) -> tuple[pd.DataFrame, pd.DataFrame, Findings]:
    """Logits by patch and by patient: on the source's validation patches, and on all of the target's test slides."""
    held_out = index[index["split"] == "val"]
    if held_out.empty:
        raise InputError(f"calibration: the `val` slides of '{source}' gave no patch.")
    names, target, rows = list(classes), cohort.scanner, held_out.index.to_numpy()
    models = {arm: load_classifier(folder) for arm, folder in folders.items()}
    scan = Scan(patches, limits, classes, cohort.coco, pictured=HEAT_MAPS)
    tested, on_target = scan.score(cohort.slides, {arm: partial(run, m, device=device) for arm, m in models.items()})
    source_labels = patients.patient_labels(held_out, names, diagnoses)
    target_labels = patients.patient_labels(tested, names, diagnoses)

    by_patch, by_patient = [], []
    findings = [tagged({"calibration_filter": scan.counts}, target=target)]
    for arm, model in models.items():
        on_source = {
            images_name(source, name): run(model, images[name], device, rows) for name in experiments(arm, images)
        }
        by_patch += [_patch_rows(held_out, logits, arm=arm, tested_on=name) for name, logits in on_source.items()]
        by_patch.append(_patch_rows(tested, on_target[arm], arm=arm, tested_on=target))

        network, notes = _patient_network(folders[arm], arm, names)
        findings += [notes, model.findings]
        if network and on_source:
            scores = {name: patients.by_patient(held_out, logits) for name, logits in on_source.items()}
            judged = patients.cross_fitted(scores[images_name(source, arm)], scores, source_labels, names, seed)
            for name, logits in judged.items():
                by_patient += _patient_rows(logits, source_labels, names, arm=arm, tested_on=name)
        if network:
            logits = patients.patient_logits(network, patients.by_patient(tested, on_target[arm]))
            by_patient += _patient_rows(logits, target_labels, names, arm=arm, tested_on=target)

        for path, (thumbnail, area) in scan.thumbnails.items():
            of_slide = (tested["path"] == path).to_numpy()
            image = heat_map(thumbnail, area, tested[of_slide], on_target[arm][of_slide])
            findings.append({"pictures": [picture("heat_map", image, target=target, arm=arm, title=path)]})
    columns = ["arm", "tested_on", "unit", "label", *(f"logit_{k}" for k in range(len(names)))]
    return pd.concat(by_patch), pd.DataFrame(by_patient, columns=columns), merge(findings)

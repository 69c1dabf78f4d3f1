"""What calibration did, as networks see it: MMD, t-SNE, Grad-CAM, and patches before and after."""

from collections.abc import Iterable, Mapping
from typing import Any

import cv2
import numpy as np
import pandas as pd
import torch
from sklearn.manifold import TSNE

from scanshift.base.columns import narrowed
from scanshift.base.rows.calibration import ShiftLeft, Tsne
from scanshift.base.sampling import cap_per_specimen, subset
from scanshift.base.storage import Findings, merge, tagged
from scanshift.base.tables import matrix, with_matrix
from scanshift.models.backbones import Backbone
from scanshift.models.classifier import Classifier
from scanshift.models.device import Device
from scanshift.models.inference import run, to_device
from scanshift.shift.mmd import mmd_row
from scanshift.slides.arrays import PixelStore
from scanshift.slides.pictures import SHOWN, mosaic, picture
from scanshift.stats.mmd import principal_components
from scanshift.study.arms import CROSS_ORGAN, images_name
from scanshift.study.config import Mmd

EMBEDDED = 250  # patches of a set
MIN_CAM_SIDE = 3


def grad_cam(classifier: Classifier, patches: np.ndarray, device: Device) -> np.ndarray | None:
    """Where the evidence for each patch's predicted class lies, from 0 to 1. None for a network without stages."""
    backbone = classifier.body
    if not isinstance(backbone, Backbone):
        return None
    outputs: list[Any] = []
    hooks = [stage.register_forward_hook(lambda *call: outputs.append(call[2])) for stage in backbone.stages().values()]
    logits = to_device(classifier, device).eval()(torch.tensor(patches, device=device.where))[0]
    for hook in hooks:
        hook.remove()
    for output in reversed(outputs):
        output = output[0] if isinstance(output, tuple) else output
        (gradient,) = torch.autograd.grad(logits.max(dim=1).values.sum(), output, retain_graph=True)
        activation, gradient = backbone.as_grid(output), backbone.as_grid(gradient)
        # A transformer's last patch tokens reach no output, and a small patch's last stage is too coarse.
        if activation.shape[-1] >= MIN_CAM_SIDE and gradient.any():
            cam = (gradient.mean(dim=(2, 3), keepdim=True) * activation).sum(dim=1).relu()
            return (cam / cam.amax(dim=(1, 2), keepdim=True).clamp(min=1e-12)).detach().cpu().numpy()
    return None


def _coloured(patch: np.ndarray, cam: np.ndarray) -> np.ndarray:
    levels = cv2.resize((255 * cam).astype(np.uint8), patch.shape[:2], interpolation=cv2.INTER_CUBIC)
    return patch // 2 + cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS)[..., ::-1] // 2


def _examples(index: pd.DataFrame) -> np.ndarray:
    classes = index.groupby("label").indices or {"": np.arange(len(index))}
    return np.concatenate([subset(rows, max(1, SHOWN // len(classes))) for rows in classes.values()])


def _tsne(sets: Mapping[str, pd.DataFrame], seed: int) -> list[Tsne]:
    samples = [frame.iloc[subset(np.arange(len(frame)), EMBEDDED)].assign(set=name) for name, frame in sets.items()]
    points = pd.concat(samples)
    reduced = principal_components(matrix(points, "feature"), 50)
    plane = TSNE(perplexity=min(30, len(points) / 4), init="random", random_state=seed % 2**32).fit_transform(reduced)
    return [
        {"set": name, "label": label if pd.notna(label) else None, "x": x, "y": y}
        for name, label, (x, y) in zip(points["set"], points["label"], plane, strict=True)
    ]


def inspect_arms(
    index: pd.DataFrame,
    images: Mapping[str, PixelStore],
    test: tuple[pd.DataFrame, PixelStore],
    encoders: Iterable[tuple[str, Backbone]],
    models: Iterable[tuple[str, Classifier]],
    device: Device,
    *,
    source: str,
    target: str,
    mmd: Mmd,
    cap: int,
    n_resamples: int,
    seed: int,
) -> Findings:
    """`images` holds the source's patches as each arm sees them, and `index` describes their rows."""
    stores = {images_name(source, arm): (index, pixels) for arm, pixels in images.items()} | {target: test}
    parts: list[Findings] = []
    for network, encoder in encoders:
        sets = {}
        for name, (cells, pixels) in stores.items():
            rows = subset(cap_per_specimen(cells, mmd.max_per_specimen), cap)
            features = run(encoder, pixels, device, rows, f"{network} on {name}")
            sets[name] = with_matrix(cells.iloc[rows][["unit", "label"]], "feature", features)
        tests: list[ShiftLeft] = []
        for arm in images:
            sides = [sets[images_name(source, arm)], sets[target]]
            row, _ = mmd_row(sides, mmd, n_resamples, np.random.default_rng(seed))
            tests.append({"arm": arm, "method": "MMD", **narrowed(ShiftLeft, row)})
        shown = {name: sets[name] for name in (source, images_name(source, CROSS_ORGAN.name), target) if name in sets}
        parts.append(tagged({"calibration_shift": tests, "calibration_tsne": _tsne(shown, seed)}, network=network))

    pictures = [
        picture("before_after", mosaic([pixels[_examples(cells)]]), title=name)
        for name, (cells, pixels) in stores.items()
    ]
    patches = test[1][_examples(test[0])]
    for arm, classifier in models:
        cams = grad_cam(classifier, patches, device)
        if cams is not None:
            pictures.append(picture("grad_cam", mosaic([list(map(_coloured, patches, cams))]), title=arm))
    return tagged(merge([*parts, {"pictures": pictures}]), target=target)

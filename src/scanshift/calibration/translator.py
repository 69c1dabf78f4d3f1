"""Fitting the CycleGAN until it converges, in rounds that a killed job resumes from."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from scanshift.calibration.cyclegan import CycleGan
from scanshift.calibration.networks import Generator, as_images, translate
from scanshift.errors import InputError
from scanshift.logs import log, progress
from scanshift.models.device import Device
from scanshift.models.feeding import Feeder
from scanshift.models.inference import to_device
from scanshift.sampling import subset
from scanshift.slides.pictures import mosaic
from scanshift.slides.pixels import PixelStore
from scanshift.storage import Findings, whole
from scanshift.study.calibration import LOSSES, Gan

Site = tuple[PixelStore, np.ndarray]  # patches, and the rows that training may see

CHECKPOINT, SAMPLES = "checkpoint.pt", "samples"
N_SAMPLES = 6
GLASS = 240


def has_converged(reconstruction: Sequence[float], tolerance: float) -> bool:
    last = np.array(reconstruction[-3:])
    return len(last) == 3 and bool(np.ptp(last) <= tolerance * last.mean())


def _crops(patches: torch.Tensor, side: int, rng: np.random.Generator) -> torch.Tensor:
    corners = rng.integers(patches.shape[1] - side + 1, size=(len(patches), 2)).tolist()
    crops = [patch[y : y + side, x : x + side] for patch, (y, x) in zip(patches, corners, strict=True)]
    return as_images(torch.stack(crops))


def _translated(generator: Generator, patches: np.ndarray, device: Device) -> np.ndarray:
    return np.concatenate(list(translate(generator, patches, device)))


def _resume(folder: Path, fingerprint: str, parts: Sequence[Any]) -> list[dict[str, Any]]:
    """The history so far. A checkpoint of other settings or inputs is thrown away."""
    path = folder / CHECKPOINT
    if path.exists() and (stored := torch.load(path, "cpu", weights_only=True))["fingerprint"] == fingerprint:
        for part, state in zip(parts, stored["states"], strict=True):
            part.load_state_dict(state)
        log.info("Resuming after step %d.", stored["history"][-1]["step"])
        return stored["history"]
    shutil.rmtree(folder, ignore_errors=True)
    (folder / SAMPLES).mkdir(parents=True)
    return []


def fit_translator(
    sites: Sequence[Site], gan: Gan, device: Device, seed: int, folder: Path, fingerprint: str
) -> tuple[Generator, Findings]:
    """From the first site to the second. `folder` takes checkpoints and sample pictures."""
    torch.manual_seed(seed)
    side = min(gan.crop, sites[0][0].shape[1])
    if side < 3 * 2**gan.discriminator_layers:
        raise InputError(f"calibration.gan: crops of {side} px are too small for `discriminator_layers`.")
    networks = CycleGan(gan, side)
    to_device(networks, device)
    optimisers, feeders = networks.optimisers(), [Feeder(pixels, device) for pixels, _ in sites]
    before, template = (pixels[subset(rows, N_SAMPLES)] for pixels, rows in sites)
    parts: list[Any] = [networks, *optimisers]
    history = _resume(folder, fingerprint, parts)

    while (done := history[-1]["step"] if history else 0) < gan.max_steps:
        if history and history[-1]["converged"]:
            break
        rng = np.random.default_rng([seed, done])  # so that a resumed job draws what an unbroken one would
        steps = range(done, min(done + gan.check_every, gan.max_steps))
        batches = [
            feeder.batches(list(rng.choice(rows, (len(steps), gan.batch_size))))
            for feeder, (_, rows) in zip(feeders, sites, strict=True)
        ]
        losses = [
            networks.step([_crops(next(own), side, rng) for own in batches], step, optimisers, device, rng)
            for step in progress(steps, "CycleGAN")
        ]
        row: dict[str, Any] = dict(zip(LOSSES, torch.stack(losses).mean(dim=0).tolist(), strict=True))
        if not np.isfinite(list(row.values())).all():
            raise InputError("The CycleGAN's losses became NaN. Lower `calibration.gan.learning_rate`.")
        settled = has_converged([past["reconstruction"] for past in [*history, row]], gan.tolerance)
        history.append({"step": steps.stop, **row, "converged": settled and steps.stop >= gan.min_steps})
        log.info("CycleGAN step %d of at most %d: reconstruction %.4f", steps.stop, gan.max_steps, row[LOSSES[0]])
        sample = mosaic([before, _translated(networks.averaged, before, device), template], side=128)
        sample.save(folder / SAMPLES / f"step_{steps.stop:06}.png")
        with whole(folder / CHECKPOINT) as scratch:
            states = [part.state_dict() for part in parts]
            torch.save({"fingerprint": fingerprint, "history": history, "states": states}, scratch)

    outcome = {key: history[-1][key] for key in ("converged", "reconstruction")} | {"steps": done}
    outcome |= tile_effects(networks.averaged, before, device)
    return networks.averaged, {"calibration_training": history, "calibration_translators": [outcome]}


def tile_effects(generator: Generator, patches: np.ndarray, device: Device) -> dict[str, float]:
    """In grey levels: how far two overlapping crops disagree on the same pixels, and how much glass darkens."""
    side = patches.shape[1]
    shift = max(1, side // 4 // 2**generator.gan.downsamples) * 2**generator.gan.downsamples
    left, right, glass = (
        _translated(generator, np.ascontiguousarray(crop), device).astype(float)
        for crop in (patches[:, :, :-shift], patches[:, :, shift:], np.full_like(patches[:1], GLASS))
    )
    gaps = np.abs(left[:, :, shift:] - right[:, :, :-shift])
    margin = gaps.shape[2] // 4
    seam = gaps[:, :, margin : gaps.shape[2] - margin].mean()
    return {"seam": float(seam), "glass_darkening": float(GLASS - glass.mean())}

"""Fitting the CycleGAN until it converges, in rounds that a killed job resumes from."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import torch

from scanshift.base.bookkeeping import sound_members
from scanshift.base.errors import InputError
from scanshift.base.logs import log, progress
from scanshift.base.rows.calibration import TrainingStep, TranslatorRow
from scanshift.base.sampling import subset
from scanshift.base.storage import Findings, whole
from scanshift.calibration.cyclegan import CycleGan
from scanshift.models.cyclegan import Generator, as_images, save_generator, translate
from scanshift.models.device import Device
from scanshift.models.feeding import Feeder
from scanshift.models.inference import to_device
from scanshift.slides.pictures import mosaic
from scanshift.study.calibration import LOSSES, Gan
from scanshift.transforms.base import Site

CHECKPOINT, SAMPLES = "checkpoint.pt", "samples"
REVERSE = "reverse"  # inside a translator's folder: the generator from the target to the source
CHECKPOINT_FORMAT = 2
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


def _resume(folder: Path, fingerprint: str, parts: Sequence[Any]) -> list[TrainingStep]:
    """The history so far. A checkpoint that is damaged, or of other settings or inputs, is thrown away."""
    path = folder / CHECKPOINT
    stored = torch.load(path, "cpu", weights_only=True) if sound_members(path) else {}
    if stored.get("format") == CHECKPOINT_FORMAT and stored["fingerprint"] == fingerprint:
        for part, state in zip(parts, stored["states"], strict=True):
            part.load_state_dict(state)
        log.info("Resuming after step %d.", stored["history"][-1]["step"])
        return stored["history"]
    shutil.rmtree(folder, ignore_errors=True)
    (folder / SAMPLES).mkdir(parents=True)
    return []


def _train_round(
    networks: CycleGan,
    optimisers: list[torch.optim.Optimizer],
    feeders: Sequence[tuple[Feeder, np.ndarray]],
    steps: range,
    side: int,
    seed: int,
) -> TrainingStep:
    """The mean of each of the LOSSES over the steps."""
    device = feeders[0][0].device
    rng = np.random.default_rng([seed, steps.start])  # so that a resumed job draws what an unbroken one would
    streams = [
        feeder.batches(list(rng.choice(rows, (len(steps), networks.gan.batch_size)))) for feeder, rows in feeders
    ]
    losses = [
        networks.step([_crops(next(stream), side, rng) for stream in streams], step, optimisers, device, rng)
        for step in progress(steps, "CycleGAN")
    ]
    means = torch.stack(losses).mean(dim=0).tolist()
    if not np.isfinite(means).all():
        raise InputError("The CycleGAN's losses became NaN. Lower `calibration.gan.learning_rate`.")
    return cast(TrainingStep, dict(zip(LOSSES, means, strict=True)))


class Translator:
    """The CycleGAN as a `Translation`. Once fitted it has `generator`, `reverse` and `findings`.

    Parameters
    ----------
    folder
        Takes checkpoints and sample pictures.
    fingerprint
        Stands for the settings and inputs. Only a checkpoint of the same one is resumed.

    Examples
    --------
    >>> translator = Translator(Gan(), CPU, 0, Path("checkpoints"), "first try")  # doctest: +SKIP
    >>> translator.fit((source, rows), (template, template_rows)).transform(patches)  # doctest: +SKIP
    """

    def __init__(self, gan: Gan, device: Device, seed: int, folder: Path, fingerprint: str) -> None:
        self.gan, self.device, self.seed, self.folder, self.fingerprint = gan, device, seed, folder, fingerprint

    def fit(self, source: Site, template: Site) -> Self:
        gan, sites = self.gan, (source, template)
        torch.manual_seed(self.seed)
        side = min(gan.crop, source[0].shape[1])
        if side < 3 * 2**gan.discriminator_layers:
            raise InputError(f"calibration.gan: crops of {side} px are too small for `discriminator_layers`.")
        networks = CycleGan(gan, side)
        torch.backends.cudnn.benchmark = True
        to_device(networks, self.device)
        self.generator, self.reverse = networks.averaged, networks.averaged_reverse
        optimisers = networks.optimisers()
        feeders = [(Feeder(pixels, self.device, sharing=len(sites)), rows) for pixels, rows in sites]
        before, wanted = (pixels[subset(rows, N_SAMPLES)] for pixels, rows in sites)
        parts: list[Any] = [networks, *optimisers]
        history = _resume(self.folder, self.fingerprint, parts)

        done, converged = (history[-1]["step"], history[-1]["converged"]) if history else (0, False)
        while done < gan.max_steps and not converged:
            steps = range(done, min(done + gan.check_every, gan.max_steps))
            losses = _train_round(networks, optimisers, feeders, steps, side, self.seed)
            reconstruction = [row["reconstruction"] for row in [*history, losses]]
            done = steps.stop
            converged = done >= gan.min_steps and has_converged(reconstruction, gan.tolerance)
            history.append({"step": done, **losses, "converged": converged})
            log.info("CycleGAN step %d of at most %d: reconstruction %.4f", done, gan.max_steps, reconstruction[-1])
            sample = mosaic([before, self.transform(before), wanted], side=128)
            sample.save(self.folder / SAMPLES / f"step_{done:06}.png")
            with whole(self.folder / CHECKPOINT) as scratch, scratch.open("wb") as stream:
                about = {"format": CHECKPOINT_FORMAT, "fingerprint": self.fingerprint, "history": history}
                torch.save({**about, "states": [part.state_dict() for part in parts]}, stream)

        outcome: TranslatorRow = {
            "converged": converged,
            "reconstruction": history[-1]["reconstruction"],
            "steps": done,
        }
        outcome |= tile_effects(self.generator, before, self.device)
        self.findings: Findings = {"calibration_training": history, "calibration_translators": [outcome]}
        return self

    def transform(self, patches: np.ndarray) -> np.ndarray:
        return _translated(self.generator, patches, self.device)

    def save(self, folder: Path) -> None:
        """Both generators, for `networks.load_generator`, and the sample pictures."""
        shutil.copytree(self.folder / SAMPLES, folder / SAMPLES)
        save_generator(self.generator, folder)
        (folder / REVERSE).mkdir()
        save_generator(self.reverse, folder / REVERSE)


def fit_translator(
    sites: Sequence[Site], gan: Gan, device: Device, seed: int, folder: Path, fingerprint: str
) -> tuple[Generator, Findings]:
    """A `Translator` from the first site to the second, as its generator and findings."""
    fitted = Translator(gan, device, seed, folder, fingerprint).fit(*sites)
    return fitted.generator, fitted.findings


def tile_effects(generator: Generator, patches: np.ndarray, device: Device) -> TranslatorRow:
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

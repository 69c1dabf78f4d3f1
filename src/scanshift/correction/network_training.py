"""Training a `Restorer` on matched patches, so that encoders see in them what they see in the reference's."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Self

import cv2
import numpy as np
import torch

from scanshift.base.logs import progress
from scanshift.correction.restorer import Restorer, blurred, sharpness
from scanshift.models.backbones import Backbone
from scanshift.models.device import CPU, Device
from scanshift.models.inference import to_device
from scanshift.models.loaders import open_network
from scanshift.slides.appearance import grey
from scanshift.study.config import IMAGENET_RESNET

CROP = 56  # pixels
CONTEXT = 120  # the side of the square about a crop in which its sharpness is measured
CROPS_A_STEP = 8
EPOCHS = 12
FEWEST_STEPS, MOST_STEPS = 50, 700
LEARNING_RATE = 0.004
PIXEL_WEIGHT = 2.0
REFOCUSED = 0.5  # the share of crops whose focus is changed at random
REFOCUS = (-0.5, 1.0)  # how far they go towards their blurred selves. Below 0 is sharper
FOCUS_SIGMA = 1.0
MOST_STAGES = 6  # of a deeper network, only the first half is run
MOST_OFFSET = 4.0  # pixels by which alignment may move a corner
QUIET = 0.05  # of a stage's mean variance, added to each channel's so that a silent channel does not decide


def _aligned(patch: np.ndarray, onto: np.ndarray) -> np.ndarray:
    """`patch` laid on `onto` by affine ECC. It stays as it is where they have too little in common."""
    warp, side = np.eye(2, 3, dtype=np.float32), len(patch)
    until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-4)
    try:
        warp = cv2.findTransformECC(grey(onto), grey(patch), warp, cv2.MOTION_AFFINE, until, None, 3)[1]
    except cv2.error:  # it did not converge
        return patch
    corners = np.array([[0, 0, 1], [side, 0, 1], [0, side, 1], [side, side, 1]])
    if np.abs(corners @ (warp - np.eye(2, 3)).T).max() > MOST_OFFSET:
        return patch
    flags = cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(patch, warp, patch.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REFLECT)


class _DeepEnough(Exception):
    """Ends a pass after the last stage that is compared."""


class Guide:
    """An encoder's early stages as a loss. Of a program, which shows no stages, the features serve."""

    def __init__(self, encoder: Backbone, patch_size: int, device: Device) -> None:
        self.encoder, self.device = encoder, device
        to_device(encoder, device).eval()
        stages = list(encoder.stages().values())
        if len(stages) > MOST_STAGES:
            self.stages = [stages[len(stages) * sixths // 6 - 1] for sixths in (1, 2, 3)]
        else:
            self.stages = stages[-4:-1]
        self.patch_size = patch_size if encoder.preprocess.size or not stages else None
        self.variances: list[torch.Tensor] = []

    def _as_patches(self, crops: torch.Tensor) -> torch.Tensor:
        """An encoder that resizes its input gets mosaics of whole patches, so that tissue keeps its scale."""
        if self.patch_size is None:
            return crops
        across = math.ceil(self.patch_size / crops.shape[-1])
        count = across**2 * max(1, len(crops) // across**2)
        grid = crops[torch.arange(count) % len(crops)].unflatten(0, (-1, across, across))
        mosaics = grid.permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)
        return mosaics[..., : self.patch_size, : self.patch_size]

    def activations(self, crops: torch.Tensor) -> list[torch.Tensor]:
        found: list[torch.Tensor] = []

        def keep(last: bool, _module: Any, _inputs: Any, output: Any) -> None:
            found.append(self.encoder.as_grid(output).float().clone())  # the next layer may work in place
            if last:
                raise _DeepEnough

        with ExitStack() as hooks, suppress(_DeepEnough), self.device.autocast():
            for stage in self.stages:
                hooks.enter_context(stage.register_forward_hook(partial(keep, stage is self.stages[-1])))
            found.append(self.encoder(255 * self._as_patches(crops).permute(0, 2, 3, 1)).float()[..., None, None])
        return found

    @torch.no_grad()
    def calibrate(self, batches: Sequence[torch.Tensor]) -> None:
        """Measure each channel's variance in crops of the reference."""
        for stage in zip(*map(self.activations, batches), strict=True):
            variances = torch.cat(stage).var(dim=(0, 2, 3))
            self.variances.append(variances + QUIET * variances.mean() + 1e-12)

    def loss(self, crops: torch.Tensor, reference: torch.Tensor) -> torch.Tensor:
        with torch.no_grad():
            wanted = self.activations(reference)
        stages = zip(self.activations(crops), wanted, self.variances, strict=True)
        errors = [((own - other).square().mean(dim=(2, 3)) / variances).mean() for own, other, variances in stages]
        return torch.stack(errors).mean()


def passes_gradients(encoder: Backbone, patch_size: int, device: Device) -> bool:
    crops = torch.rand(2, 3, CROP, CROP, device=device.where, requires_grad=True)
    try:
        torch.autograd.grad(Guide(encoder, patch_size, device).activations(crops)[-1].sum(), crops)
    except RuntimeError:  # it runs outside torch, without a graph, or has an operation with no derivative
        return False
    return True


def _windows(images: Sequence[torch.Tensor], corners: np.ndarray, side: int) -> torch.Tensor:
    return torch.stack(
        [own[:, y : y + side, x : x + side] for own, (y, x) in zip(images, corners.tolist(), strict=True)]
    )


class Trainer:
    """One trainer serves all fits of a correction, which so share each pair's alignment."""

    def __init__(
        self, encoders: Sequence[Backbone], device: Device, steps: int | None = None, patch_size: int | None = None
    ) -> None:
        if not encoders:
            raise ValueError("The correction `network` needs an encoder to be tuned on.")
        self.encoders, self.device, self.steps, self.patch_size = encoders, device, steps, patch_size
        self._aligned: dict[int, np.ndarray] = {}

    @classmethod
    def on_imagenet(cls) -> Self:
        return cls([open_network(IMAGENET_RESNET)], CPU)

    def aligned(self, reference: np.ndarray, new: np.ndarray) -> np.ndarray:
        """The reference's patches are moved, so that the new scanner's stay as a model meets them."""
        keys = [hash((own.tobytes(), other.tobytes())) for own, other in zip(reference, new, strict=True)]
        for key, own, other in zip(keys, reference, new, strict=True):
            if key not in self._aligned:
                self._aligned[key] = _aligned(np.ascontiguousarray(own), other)
        return np.stack([self._aligned[key] for key in keys])

    def _drawn(self, pairs: torch.Tensor, rng: np.random.Generator, count: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Squares of both scanners. The new one's focus is varied, as it varies between slides."""
        side = min(CONTEXT, *pairs.shape[2:])
        corners = rng.integers(np.array(pairs.shape[2:]) - side + 1, size=(count, 2))
        squares = _windows([pairs[row] for row in rng.integers(len(pairs), size=count).tolist()], corners, side)
        new, reference = (squares / 255).chunk(2, dim=1)
        amounts = rng.uniform(*REFOCUS, count) * (rng.random(count) < REFOCUSED)
        towards = torch.tensor(amounts, dtype=new.dtype, device=new.device)
        return new.lerp(blurred(new, FOCUS_SIGMA), towards[:, None, None, None]), reference

    def train(self, new: np.ndarray, reference: np.ndarray, patch_size: int) -> Restorer:
        """On aligned uint8 patches. Encoders take turns, so that several cost no more than one."""
        rng, where, side = np.random.default_rng(0), self.device.where, min(CROP, *new.shape[1:3])
        pairs = torch.tensor(np.concatenate([new, reference], axis=3), device=where).permute(0, 3, 1, 2)
        an_epoch = new[..., 0].size / (CROPS_A_STEP * side**2)
        steps = self.steps or int(np.clip(EPOCHS * an_epoch, FEWEST_STEPS, MOST_STEPS))
        with torch.random.fork_rng(devices=[], device_type="cpu"):
            torch.default_generator.manual_seed(0)
            network = Restorer().to(where)
        measures = sharpness(self._drawn(pairs, rng, 8 * CROPS_A_STEP)[0])
        network.usual.copy_(measures.mean(dim=(0, 2, 3))[:, None, None])
        network.spread.copy_(measures.std(dim=(0, 2, 3))[:, None, None] + 1e-3)

        guides = [Guide(encoder, self.patch_size or patch_size, self.device) for encoder in self.encoders]
        examples = [self._drawn(pairs, rng, CROPS_A_STEP)[1][..., :side, :side] for _ in range(8)]
        for guide in guides:
            guide.calibrate(examples)
        parameters = list(network.parameters())
        optimiser = torch.optim.Adam(parameters, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=steps)
        for step in progress(range(steps), "fitting the correction `network`"):
            squares, wanted = self._drawn(pairs, rng, CROPS_A_STEP)
            corners = rng.integers(squares.shape[-1] - side + 1, size=(CROPS_A_STEP, 2))
            inputs, wanted = (_windows(list(own), corners, side) for own in (network.inputs(squares), wanted))
            with self.device.autocast():
                restored = network.restore(inputs)
            loss = PIXEL_WEIGHT * (restored - wanted).abs().mean() + guides[step % len(guides)].loss(restored, wanted)
            optimiser.zero_grad()
            loss.backward(inputs=parameters)
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimiser.step()
            schedule.step()
        return network

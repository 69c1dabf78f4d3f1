"""The CycleGAN's networks. They see pixels from 0 to 1, as N x 3 x H x W."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

from scanshift.base.storage import read_json, write_json
from scanshift.models.batches import in_batches
from scanshift.models.checkpoints import save_tensors
from scanshift.models.device import Device
from scanshift.models.feeding import Feeder, Inputs
from scanshift.models.inference import to_device
from scanshift.models.weights import DESCRIPTION, WEIGHTS
from scanshift.study.calibration import Gan


def _norm(gan: Gan, channels: int) -> nn.Module:
    return nn.InstanceNorm2d(channels) if gan.norm == "instance" else nn.Identity()


def _convolution(n_in: int, n_out: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(n_in, n_out, kernel, stride, kernel // 2, padding_mode="replicate")


def _layer(gan: Gan, n_in: int, n_out: int, kernel: int = 3, stride: int = 1) -> list[nn.Module]:
    return [_convolution(n_in, n_out, kernel, stride), _norm(gan, n_out), nn.ReLU()]


class Block(nn.Sequential):
    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return inputs + super().forward(inputs)


class Generator(nn.Module):
    def __init__(self, gan: Gan) -> None:
        super().__init__()
        self.gan = gan
        widths = [gan.width * 2**level for level in range(gan.downsamples + 1)]
        kernel, inner = 7 if gan.downsamples else 3, widths[-1]
        layers = _layer(gan, 3, gan.width, kernel)
        for width in widths[:-1]:
            layers += _layer(gan, width, 2 * width, stride=2)
        for _ in range(gan.blocks):
            layers.append(Block(*_layer(gan, inner, inner), _convolution(inner, inner), _norm(gan, inner)))
        for width in reversed(widths[:-1]):  # not a transposed convolution, which leaves a chequered pattern
            layers += [nn.Upsample(scale_factor=2), *_layer(gan, 2 * width, width)]
        last = _convolution(gan.width, 3, kernel)
        if gan.residual:  # training starts from the identity
            for parameter in last.parameters():
                nn.init.zeros_(parameter)
        self.layers = nn.Sequential(*layers, last)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        height, width = images.shape[2:]
        output = self.layers(2 * images - 1)[..., :height, :width].float()
        return images + output if self.gan.residual else output.sigmoid()


class PatchGan(nn.Module):
    def __init__(self, gan: Gan) -> None:
        super().__init__()
        width = gan.discriminator_width
        layers: list[nn.Module] = [nn.Conv2d(3, width, 4, 2, 1), nn.LeakyReLU(0.2)]
        for level in range(1, gan.discriminator_layers + 1):
            wider = gan.discriminator_width * min(2**level, 8)
            stride = 2 if level < gan.discriminator_layers else 1
            layers += [nn.Conv2d(width, wider, 4, stride, 1), _norm(gan, wider), nn.LeakyReLU(0.2)]
            width = wider
        self.layers = nn.Sequential(*layers, nn.Conv2d(width, 1, 4, 1, 1))
        self.least_squares = gan.loss == "least_squares"

    def forward(self, images: torch.Tensor, real: bool) -> torch.Tensor:
        """The loss of taking `images` for real, or for fake."""
        scores = self.layers(2 * images - 1).float()
        loss = functional.mse_loss if self.least_squares else functional.binary_cross_entropy_with_logits
        return loss(scores, torch.full_like(scores, real))


def as_images(patches: torch.Tensor) -> torch.Tensor:
    return patches.permute(0, 3, 1, 2).float() / 255


@torch.no_grad()
def translate(generator: Generator, patches: Inputs, device: Device) -> Iterator[np.ndarray]:
    """Batches of uint8 patches as the target would have seen them."""
    to_device(generator, device)

    def step(batch: torch.Tensor) -> torch.Tensor:
        with device.autocast():
            images = generator(as_images(batch))
        return (255 * images).round().clamp(0, 255).byte().permute(0, 2, 3, 1)

    feeder = Feeder(patches, device, resident=False)
    for translated in in_batches(generator, step, feeder, np.arange(len(patches)), "translating"):
        yield translated.cpu().numpy()


def save_generator(generator: Generator, folder: Path) -> None:
    save_tensors(generator.state_dict(), folder / WEIGHTS)
    write_json(folder / DESCRIPTION, {"gan": generator.gan.model_dump()})


def load_generator(folder: str | Path) -> Generator:
    generator = Generator(Gan.model_validate(read_json(Path(folder, DESCRIPTION))["gan"]))
    generator.load_state_dict(load_file(Path(folder, WEIGHTS)))
    return generator.eval()

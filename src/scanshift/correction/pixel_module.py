"""A correction of pixels as a torch module, which runs on the network's own device."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from scanshift.correction.generator import ReverseGenerator
from scanshift.correction.network import PixelNetwork
from scanshift.models.cyclegan import as_images
from scanshift.transforms.base import Correction
from scanshift.transforms.colour import look_up


class ColourTable(nn.Module):
    table: torch.Tensor

    def __init__(self, table: np.ndarray) -> None:
        super().__init__()
        self.nodes = table
        self.register_buffer("table", 255 * torch.tensor(table).permute(3, 0, 1, 2)[None].contiguous())

    def interpolated(self, levels: torch.Tensor) -> torch.Tensor:
        grid = levels.mul(2 / 255).sub_(1)[None]
        return functional.grid_sample(self.table, grid, align_corners=True)[0].permute(1, 2, 3, 0)

    def forward(self, levels: torch.Tensor) -> torch.Tensor:
        if levels.device.type != "cpu":
            return self.interpolated(levels.float())
        return torch.from_numpy(look_up(self.nodes, levels.numpy()))  # several times as fast there


class FilterModule(nn.Module):
    kernels: torch.Tensor

    def __init__(self, kernels: torch.Tensor) -> None:
        super().__init__()
        self.register_buffer("kernels", kernels)

    def forward(self, levels: torch.Tensor) -> torch.Tensor:
        images, margins = levels.permute(0, 3, 1, 2).float(), [self.kernels.shape[-1] // 2] * 4
        padded = functional.pad(images, margins, "replicate").mul_(2).sub_(functional.pad(images, margins, "reflect"))
        return functional.conv2d(padded, self.kernels).permute(0, 2, 3, 1)


class TranslateModule(nn.Module):
    def __init__(self, generator: nn.Module) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, levels: torch.Tensor) -> torch.Tensor:
        return 255 * self.generator(as_images(levels)).permute(0, 2, 3, 1)


class PixelModule(nn.Module):
    """From uint8 patches, N x H x W x 3, to corrected ones. Within rounding it equals the correction's `transform`."""

    def __init__(self, correction: Correction) -> None:
        super().__init__()
        self.steps = nn.ModuleList()
        if isinstance(correction, ReverseGenerator):
            self.steps.append(TranslateModule(correction.network))
        if "table" in correction.state:
            self.steps.append(ColourTable(correction.state["table"]))
        if isinstance(correction, PixelNetwork):
            self.steps.append(correction.network)
        if "kernels" in correction.state:
            self.steps.append(FilterModule(torch.tensor(correction.state["kernels"])))

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        with torch.autocast(patches.device.type, enabled=False):  # bf16 cannot hold 8-bit levels and their fractions
            for step in self.steps:
                levels = step(patches)
                if levels.is_floating_point():
                    levels = levels.round_().clamp_(0, 255)
                patches = levels.to(torch.uint8, memory_format=torch.contiguous_format)
        return patches


@contextmanager
def in_front_of(network: nn.Module, correction: Correction, where: torch.device) -> Iterator[None]:
    """Within the block, `network` sees its patches corrected, after they have reached the device `where`."""
    module = PixelModule(correction).to(where)
    with network.register_forward_pre_hook(lambda _, inputs: (module(inputs[0]), *inputs[1:])):
        yield

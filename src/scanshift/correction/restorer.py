"""The network of the correction `network`: a residual that follows how sharp the scan is around each pixel.

It has no normalisation layers and sees a bounded neighbourhood, so tiles meet without a seam.
"""

import torch
from torch import nn

WIDTH = 32
COLOUR_UNITS = 16
FILTER_SIDE = 7
CENTRE, GAIN = 0.7, 4.0  # bring colours from 0 to 1, and their fine detail, to about unit size
SIGMAS = (0.8, 1.6, 3.2)  # pixels; their differences are three bands of detail
WINDOW = 32  # pixels to each side, over which a band's energy is averaged
NOISE = 1e-5  # energy that rounding and a sensor give to glass
N_MEASURES = 2
MOST_DEVIATIONS = 3.0  # sharpness beyond what training saw is treated as the furthest that it saw


def _smoothed(images: torch.Tensor, reach: int, sigma: float) -> torch.Tensor:
    """A Gaussian mean over the pixels within `reach` that the image has. The last two axes are rows and columns."""

    def weights(side: int) -> torch.Tensor:
        places = torch.arange(side, device=images.device)
        gaps = (places[:, None] - places).abs()
        own = torch.exp(-0.5 * (gaps.clamp(max=reach) / sigma) ** 2) * (gaps <= reach)
        return own / own.sum(dim=1, keepdim=True)

    return weights(images.shape[-2]) @ images @ weights(images.shape[-1]).T


def blurred(images: torch.Tensor, sigma: float) -> torch.Tensor:
    return _smoothed(images, round(3 * sigma), sigma)


def sharpness(images: torch.Tensor) -> torch.Tensor:
    """Around each pixel, the log ratio of each band's energy to the next coarser band's. Contrast cancels in it."""
    grey = images.mean(dim=1, keepdim=True)
    scales = torch.cat([grey, *(blurred(grey, sigma) for sigma in SIGMAS)], dim=1)
    energies = (_smoothed(scales.diff(dim=1).square(), WINDOW, WINDOW) + NOISE).log()
    return -energies.diff(dim=1)


def _convolution(n_in: int, n_out: int, side: int) -> nn.Conv2d:
    return nn.Conv2d(n_in, n_out, side, padding=side // 2)


class Restorer(nn.Module):
    """From levels to levels, N x H x W x 3. Untrained, it changes nothing."""

    usual: torch.Tensor
    spread: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("usual", torch.zeros(N_MEASURES, 1, 1))  # of `sharpness` in training
        self.register_buffer("spread", torch.ones(N_MEASURES, 1, 1))
        self.filters = _convolution(3, 3 * (1 + N_MEASURES), FILTER_SIDE)  # one fixed, and one for each measure
        self.colours = nn.Sequential(_convolution(3, COLOUR_UNITS, 1), nn.ReLU(), _convolution(COLOUR_UNITS, 3, 1))
        self.shapes = nn.Sequential(
            _convolution(6 + N_MEASURES, WIDTH, 3),
            nn.ReLU(),
            _convolution(WIDTH, WIDTH, 3),
            nn.ReLU(),
            _convolution(WIDTH, WIDTH, 3),
            nn.ReLU(),
            _convolution(WIDTH, 3, 3),
        )
        for last in (self.filters, self.colours[-1], self.shapes[-1]):
            for values in last.parameters():
                nn.init.zeros_(values)

    def inputs(self, images: torch.Tensor) -> torch.Tensor:
        """Colours, fine detail and sharpness as channels, from N x 3 x H x W in 0 to 1. Nothing here is trained."""
        measures = ((sharpness(images) - self.usual) / self.spread).clamp(-MOST_DEVIATIONS, MOST_DEVIATIONS)
        detail = images - blurred(images, SIGMAS[1])
        return torch.cat([GAIN * (images - CENTRE), 2 * GAIN * detail, measures], dim=1)

    def restore(self, inputs: torch.Tensor) -> torch.Tensor:
        """From `inputs`, or any crop of them, to images."""
        inputs = inputs.contiguous(memory_format=torch.channels_last)
        colours, detail, measures = inputs.split([3, 3, N_MEASURES], dim=1)
        filtered = self.filters(detail).unflatten(1, (-1, 3))
        sharpened = filtered[:, 0] + (measures[:, :, None] * filtered[:, 1:]).sum(dim=1) / 2
        residual = sharpened / 4 + self.colours(colours) + self.shapes(inputs)
        return (colours + residual / 2) / GAIN + CENTRE

    def forward(self, levels: torch.Tensor) -> torch.Tensor:
        with torch.autocast(levels.device.type, enabled=False):  # what is validated is the same in every precision
            return 255 * self.restore(self.inputs(levels.permute(0, 3, 1, 2) / 255)).permute(0, 2, 3, 1)

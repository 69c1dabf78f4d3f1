"""Random changes to training patches, made on the device."""

import torch

from scanshift.models.device import Device
from scanshift.slides.nuclei import STAINS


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

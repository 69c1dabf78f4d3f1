"""One step of CycleGAN training, with all the state that it changes."""

from copy import deepcopy

import numpy as np
import torch
from torch import nn
from torch.nn.functional import l1_loss

from scanshift.models.cyclegan import Generator, PatchGan
from scanshift.models.device import Device
from scanshift.study.calibration import Gan

AVERAGING = 0.01  # a GAN's colours swing from step to step, so its weights' running mean is what is kept


class History(nn.Module):
    """Earlier fakes. Once it is full, half of each batch is swapped for some of them."""

    fakes: torch.Tensor

    def __init__(self, size: int, side: int) -> None:
        super().__init__()
        self.register_buffer("fakes", torch.zeros(size, 3, side, side))

    def forward(self, fakes: torch.Tensor, step: int, rng: np.random.Generator) -> torch.Tensor:
        shown = list(fakes.detach())
        for i, fake in enumerate(shown if len(self.fakes) else []):
            seen = step * len(shown) + i
            if seen < len(self.fakes):
                self.fakes[seen] = fake
            elif rng.random() < 0.5:
                slot = int(rng.integers(len(self.fakes)))
                shown[i] = self.fakes[slot].clone()
                self.fakes[slot] = fake
        return torch.stack(shown)


class CycleGan(nn.Module):
    """In each pair of networks, the first makes or judges the source's images and the second the target's."""

    def __init__(self, gan: Gan, side: int) -> None:
        super().__init__()
        self.gan = gan
        self.generators = nn.ModuleList(Generator(gan) for _ in range(2))
        self.discriminators = nn.ModuleList(PatchGan(gan) for _ in range(2))
        self.histories = nn.ModuleList(History(gan.history, side) for _ in range(2))
        self.averaged: Generator = deepcopy(self.generators[1]).requires_grad_(False)  # type: ignore[assignment]
        self.averaged_reverse: Generator = deepcopy(self.generators[0]).requires_grad_(False)  # type: ignore[assignment]

    @property
    def critics(self) -> nn.ModuleList:
        """The discriminators, by their earlier name."""
        return self.discriminators

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return [
            torch.optim.Adam(part.parameters(), self.gan.learning_rate, betas=(0.5, 0.999), fused=True)
            for part in (self.generators, self.discriminators)
        ]

    def generator_losses(self, real: list[torch.Tensor]) -> tuple[torch.Tensor, list[torch.Tensor]]:
        """The first four LOSSES, each summed over both directions, and the fakes of each site."""
        terms, fakes = [], []
        for site in (0, 1):
            generator, other = self.generators[site], real[1 - site]
            fake, kept = generator(torch.cat([other, real[site]])).chunk(2)
            losses = [
                l1_loss(fake, other),
                l1_loss(self.generators[1 - site](fake), other),
                l1_loss(kept, real[site]),
                self.discriminators[site](fake, real=True),
            ]
            terms.append(torch.stack(losses))
            fakes.append(fake)
        return terms[0] + terms[1], fakes

    def step(
        self,
        real: list[torch.Tensor],
        number: int,
        optimisers: list[torch.optim.Optimizer],
        device: Device,
        rng: np.random.Generator,
    ) -> torch.Tensor:
        """Returns the LOSSES, each as the mean of both directions."""
        gan = self.gan
        self.discriminators.requires_grad_(False)
        with device.autocast():
            terms, fakes = self.generator_losses(real)
        weights = gan.reconstruction_weight, gan.cycle_weight, gan.identity_weight, 1
        _descend(optimisers[0], torch.stack([w * term for w, term in zip(weights, terms, strict=True)]).sum())

        self.discriminators.requires_grad_(True)
        with device.autocast():
            judged = [
                discriminator(images, real=True) + discriminator(history(fake, number, rng), real=False)
                for discriminator, history, images, fake in zip(
                    self.discriminators, self.histories, real, fakes, strict=True
                )
            ]
        loss = (judged[0] + judged[1]) / 2
        _descend(optimisers[1], loss)

        for averaged, generator in zip((self.averaged_reverse, self.averaged), self.generators, strict=True):
            for mean, current in zip(averaged.parameters(), generator.parameters(), strict=True):
                mean.lerp_(current.detach(), max(AVERAGING, 1 / (number + 1)))
        return torch.cat([terms, loss[None]]).detach() / 2


def _descend(optimiser: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()

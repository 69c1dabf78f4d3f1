"""A small network as a correction of pixels. It imports torch only when it runs."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from scanshift.base.slide_cache import NO_CACHE, Entry, SlideCache, entry_name
from scanshift.transforms.base import State
from scanshift.transforms.pixels import MAX_SIDE, AffineColour, PixelCorrection

if TYPE_CHECKING:
    from scanshift.correction.network_training import Trainer
    from scanshift.correction.restorer import Restorer
    from scanshift.models.backbones import Backbone
    from scanshift.models.device import Device

WEIGHT_PREFIX = "restorer."
REACH = 48  # pixels: no output of a `Restorer` depends on input that is further away
PIXELS_AT_ONCE = 400_000


class PixelNetwork(PixelCorrection):
    """An affine colour map, and then a `Restorer`. Unless it is `tuned_on` others, ImageNet's ResNet18 guides it."""

    name = "network"
    description = "a small network"
    needs_pairs = True
    zooms = False
    _trainer: "Trainer | None" = None
    _cache, _key = NO_CACHE, ""

    @classmethod
    def tuned_on(
        cls,
        encoders: "Sequence[Backbone]",
        device: "Device",
        *,
        patch_size: int | None = None,
        steps: int | None = None,
    ) -> Self:
        """An unfitted one, whose patches are to look to `encoders` as the reference's do.

        `patch_size` is needed if it is fitted on parts of patches. `steps` replaces what follows from their number.
        """
        from scanshift.correction.network_training import Trainer

        unfitted = cls()
        unfitted._trainer = Trainer(encoders, device, steps, patch_size)
        return unfitted

    def kept_in(self, cache: SlideCache, key: str) -> Self:
        """Have each fit made once for all jobs and runs. `key` stands for all that shapes it but its patches."""
        self._cache, self._key = cache, key
        return self

    def learn(self, new: np.ndarray, reference: np.ndarray, paired: bool, groups: np.ndarray | None) -> State:
        vars(self).pop("network", None)  # of an earlier fit
        patches = [hashlib.sha256(side.tobytes()).hexdigest() for side in (new, reference)]
        name = entry_name("networks", self._key, new.shape, patches)
        return dict(self._cache.keep(name, lambda: Entry(arrays=self._trained(new, reference))).arrays)

    def _trained(self, new: np.ndarray, reference: np.ndarray) -> State:
        from scanshift.correction.network_training import Trainer

        trainer = self._trainer or Trainer.on_imagenet()
        patch_size, new, reference = new.shape[1], new[:, :MAX_SIDE, :MAX_SIDE], reference[:, :MAX_SIDE, :MAX_SIDE]
        reference = trainer.aligned(reference, new)
        colours = AffineColour().fit(new, reference)
        weights = trainer.train(colours.transform(new), reference, patch_size).state_dict()
        return colours.state | {
            WEIGHT_PREFIX + name: values.cpu().contiguous().numpy() for name, values in weights.items()
        }

    @cached_property
    def network(self) -> "Restorer":
        import torch

        from scanshift.correction.restorer import Restorer

        network = Restorer()
        names = [name for name in self.state if name.startswith(WEIGHT_PREFIX)]
        network.load_state_dict({name.removeprefix(WEIGHT_PREFIX): torch.tensor(self.state[name]) for name in names})
        return network.eval().requires_grad_(False)

    def transform(self, new: np.ndarray) -> np.ndarray:
        import torch

        where = next(self.network.parameters()).device
        batches = torch.tensor(super().transform(new)).split(max(1, PIXELS_AT_ONCE // new[0, ..., 0].size))
        restored = (self.network(batch.to(where)).round().clamp(0, 255).to(torch.uint8).cpu() for batch in batches)
        return np.concatenate([batch.numpy() for batch in restored])

    @property
    def margin(self) -> int:
        return REACH

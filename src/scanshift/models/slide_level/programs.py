"""A user's own slide-level network. Trial bags show how it takes its input, and which outputs are which."""

from dataclasses import dataclass

import numpy as np
import torch

from scanshift.base.errors import InputError
from scanshift.models.attention import SlideNetwork
from scanshift.models.failures import brief
from scanshift.models.programs import Program, named_tensors
from scanshift.models.slide_level.outputs import Output, are_probabilities, are_sigmoids

MAX_OUTPUTS = 64  # for one slide; a longer vector is an embedding
TRIAL_SIZES = (67, 83)  # patches. Two sizes tell what belongs to the slide from what belongs to each patch
TRIAL_LEVELS = (0, 1, -1, 30, -30)  # of trial features, spread widely so that a logit will leave the range 0 to 1
EXPORT_ADVICE = "docs/slide-level-models.md shows how to export one."


@dataclass(frozen=True)
class BagLayout:
    batched: bool  # the input is 1 x N x D, and not N x D
    values: str  # the name of the output with the slide's logits or score
    attention: str | None


def _as_weights(attention: torch.Tensor, n_patches: int) -> torch.Tensor:
    """Of a branch for each class, the last. CLAM gives its attention before the softmax, and others after it."""
    weights = attention.reshape(-1, n_patches)[-1].float()
    normalised = (weights >= 0).all() & ((weights.sum() - 1).abs() < 1e-3)
    return torch.where(normalised, weights, weights.softmax(dim=0))


class OwnNetwork(SlideNetwork):
    def __init__(self, program: Program, layout: BagLayout) -> None:
        super().__init__()
        self.program, self.layout = program, layout

    def read(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor | None]:
        found = named_tensors(self.program(features[None] if self.layout.batched else features))
        values = found[self.layout.values].flatten().float()
        if self.layout.attention is None:
            return values, None
        return values, _as_weights(found[self.layout.attention], len(features))


def _trial_bag(n_patches: int, n_features: int, level: float = 0, seed: int = 0) -> torch.Tensor:
    generator = torch.Generator().manual_seed(seed)
    centre = level * torch.randn(n_features, generator=generator)
    return centre + torch.randn(n_patches, n_features, generator=generator)


def _layout(program: Program, n_features: int, batched: bool) -> BagLayout:
    bags = [_trial_bag(size, n_features) for size in TRIAL_SIZES]
    few, many = (named_tensors(program(bag[None] if batched else bag)) for bag in bags)
    floats = [name for name in few if few[name].is_floating_point()]
    of_slide = [name for name in floats if few[name].shape == many[name].shape and 0 < few[name].numel() <= MAX_OUTPUTS]
    if not of_slide:
        shapes = ", ".join(str(tuple(tensor.shape)) for tensor in few.values()) or "no tensor"
        raise ValueError(f"for {TRIAL_SIZES[0]} patches it gives {shapes}, and not logits or a score for the slide")
    values = "logits" if "logits" in of_slide else of_slide[0]
    size = TRIAL_SIZES[0]
    weighings = [(size,), (few[values].numel(), size)]  # one for the slide, or one for each class
    of_patches = [name for name in floats if tuple(few[name].squeeze().shape) in weighings]
    return BagLayout(batched, values, next(iter(of_patches), None))


def _forms(program: Program, n_features: int, name: str) -> list[bool]:
    """The values of `batched` that the program's signature allows."""
    shape = program.input_shape
    if shape is None:
        return [False, True]
    shown = " x ".join("any" if side is None else str(side) for side in shape)
    if len(shape) not in (2, 3) or (len(shape) == 3 and shape[0] not in (1, None)):
        raise InputError(
            f"{name} takes an input of {shown}. A slide-level model takes one slide's features, N x D or 1 x N x D."
        )
    if shape[-1] not in (n_features, None):
        raise InputError(
            f"{name} takes {shape[-1]} features a patch, and these slides have {n_features}. "
            "Use the encoder that it was trained with."
        )
    if shape[-2] is not None:
        raise InputError(
            f"{name} was exported for exactly {shape[-2]} patches, and must take all of a slide's. "
            f"Export it with a dynamic number of patches: {EXPORT_ADVICE}"
        )
    return [len(shape) == 3]


@torch.no_grad()
def adapt(program: Program, n_features: int, name: str) -> OwnNetwork:
    """`name` is how messages call the program."""
    working, failures = [], []
    for batched in _forms(program, n_features, name):
        try:
            working.append(OwnNetwork(program, _layout(program, n_features, batched)))
        except Exception as error:  # the user's own code, or its runtime, may raise anything
            form = f"{'1 x ' if batched else ''}N x {n_features}"
            failures.append(f"As {form}: {brief(error)}.")
    if not working:
        raise InputError(f"{name} does not work on one slide's features. {' '.join(failures)}")
    bag = _trial_bag(TRIAL_SIZES[0], n_features)
    first, again, other = (network.read(bag)[0] for network in (working[0], working[0], working[-1]))
    if not torch.allclose(first, again, atol=1e-6, equal_nan=True):
        raise InputError(
            f"{name} gives one slide a different score each time, which would count as changed calls. "
            "Call `.eval()` before you export it, and take out any sampling of patches."
        )
    if first.shape != other.shape or not torch.allclose(first, other, atol=1e-4, equal_nan=True):
        raise InputError(
            f"{name} runs on N x D and on 1 x N x D, and gives different results. Export it as a program, which fixes "
            f"the form: {EXPORT_ADVICE}"
        )
    return working[0]


@torch.no_grad()
def trial_values(network: SlideNetwork, n_features: int) -> np.ndarray:
    """The outputs on a few random bags, as bags x outputs."""
    bags = [_trial_bag(TRIAL_SIZES[0], n_features, level, seed) for level in TRIAL_LEVELS for seed in range(3)]
    values = network(bags).numpy()
    return values[np.isfinite(values).all(axis=1)]


def apparent_output(values: np.ndarray) -> Output:
    """What trial values look like. One number outside the range 0 to 1 may be a logit, or a score on any scale."""
    if len(values) and are_probabilities(values):
        return Output.PROBABILITIES
    if are_sigmoids(values):
        return Output.SIGMOIDS
    return Output.SCORE if values.shape[1] == 1 else Output.LOGITS

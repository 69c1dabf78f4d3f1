"""From a study's settings to a network: one loader for each `Origin`, and a trial of what it gives."""

from collections.abc import Callable
from typing import Any

import torch

from scanshift.models.backbones import IMAGENET, Backbone, is_channels_last
from scanshift.models.checkpoints import read_tensors
from scanshift.models.failures import LoadError, blaming, brief
from scanshift.models.preprocessing import with_preprocessing
from scanshift.models.programs import Program, open_program
from scanshift.models.repositories import Repository
from scanshift.models.timm_networks import HEADLESS, from_timm, open_timm
from scanshift.models.transformers_networks import open_transformers
from scanshift.study.network_notes import ASSUMED
from scanshift.study.networks import Origin, origin_of
from scanshift.study.settings import Encoder

TRIAL_LEVELS = (60, 150, 230)  # the brightness of each trial patch
ROUNDING = 2e-2  # of the largest output; enough for a program in half precision


def _from_name(source: Encoder, classifies: bool) -> Backbone:
    if source.preset:
        raise LoadError(f"a `preset` goes with a file, a folder or a hub id, and '{source.weights}' is none of them.")
    return from_timm(source.weights, source, HEADLESS, pretrained=not source.random_weights)


def _from_file(source: Encoder, classifies: bool) -> Backbone:
    tensors, preset = read_tensors(source.weights, source.entry), source.recipe
    is_timms = not any("embeddings.patch_embeddings." in name for name in tensors)
    if preset and preset.config and not source.architecture and not (preset.architecture and is_timms):
        return open_transformers(source, {}, {}, tensors, classifies=classifies)
    return open_timm(source, {}, tensors, classifies=classifies)


def _from_repository(source: Encoder, classifies: bool) -> Backbone:
    repository, preset = Repository.named(source.weights), source.recipe
    recipe_suffices = bool(preset and source.random_weights)
    config = {} if recipe_suffices else repository.json("config.json", required=True)
    if not (config or preset or source.architecture):
        raise LoadError("it has no config.json. Give a `preset`, or its timm name as `architecture`.")
    is_timms = "architecture" in config if config else not (preset and preset.config)
    processor = {} if is_timms or preset else repository.json("preprocessor_config.json")
    tensors = None if source.random_weights else repository.tensors(source.entry)
    if is_timms or source.architecture:
        return open_timm(source, config, tensors, classifies=classifies)
    return open_transformers(source, config, processor, tensors, classifies=classifies)


def fixed_side(program: Program) -> int | None:
    """The one size of patch that a program accepts, if so."""
    shape = program.input_shape
    if shape is None:
        return None
    shown = " x ".join("any" if side is None else str(side) for side in shape)
    if len(shape) != 4:
        raise LoadError(f"it takes an input of {shown}, and not images. A model on features needs `level: slide`.")
    channels, height, width = (shape[3], *shape[1:3]) if is_channels_last(program) else shape[1:]
    if channels not in (3, None) or height != width:
        raise LoadError(f"it takes an input of {shown}, and patches are square and RGB: N x 3 x H x H.")
    return width


def _from_program(source: Encoder, classifies: bool) -> Backbone:
    program = open_program(
        source.weights, factory=source.factory, options=source.options, headless=not classifies, entry=source.entry
    )
    side, preset = fixed_side(program), source.recipe
    if side and source.input_size not in (None, side):
        raise LoadError(f"it was exported for {side} px, and `input_size` is {source.input_size}. Leave that out.")
    hints = getattr(getattr(program, "network", None), "pretrained_cfg", None) or {}  # of a factory's timm network
    description: dict[str, Any] = {key: hints.get(key, usual) for key, usual in IMAGENET.items()}
    description |= {"library": program.library, "preprocessing": ASSUMED}
    description["input_size"] = side or (preset.input_size if preset else None)
    return Backbone(with_preprocessing(description, source, preset), body=program)


LOADERS: dict[Origin, Callable[[Encoder, bool], Backbone]] = {
    Origin.TIMM: _from_name,
    Origin.HUB: _from_repository,
    Origin.FOLDER: _from_repository,
    Origin.FILE: _from_file,
    Origin.EXPORTED: _from_program,
    Origin.ONNX: _from_program,
    Origin.FACTORY: _from_program,
}


def name_of(source: Encoder) -> str:
    return source.weights or str(source.factory)


def open_network(source: Encoder, *, classifies: bool = False) -> Backbone:
    """The network that a study's settings name, with its preprocessing, ready for inference.

    Parameters
    ----------
    source
        An entry of `encoders`, or a model's `backbone` or `trained`.
    classifies
        Whether it keeps its head, and so gives logits and not features.

    Examples
    --------
    >>> encoder = open_network(Encoder(weights="resnet18", random_weights=True))
    >>> encoder(torch.zeros(4, 64, 64, 3, dtype=torch.uint8)).shape
    torch.Size([4, 512])
    """
    torch.manual_seed(0)
    with blaming(name_of(source)):
        return LOADERS[origin_of(source)](source, classifies).eval()


def trial_patches(size: int) -> torch.Tensor:
    noise = torch.randint(-25, 26, (len(TRIAL_LEVELS), size, size, 3), generator=torch.Generator().manual_seed(0))
    return (torch.tensor(TRIAL_LEVELS).view(-1, 1, 1, 1) + noise).byte()


def agree(first: torch.Tensor, second: torch.Tensor) -> bool:
    return first.shape == second.shape and bool((first - second).abs().max() <= ROUNDING * first.abs().max())


@torch.no_grad()
def try_network(network: Backbone, patch_size: int) -> torch.Tensor:
    """Its outputs for the trial patches. It must give each patch one finite vector, whatever else is in the batch."""
    patches = trial_patches(patch_size)
    try:
        output = network(patches).float()
    except LoadError:
        raise
    except Exception as error:  # a user's code, or its runtime, may raise anything
        side = network.preprocess.size or patch_size
        raise LoadError(
            f"it fails on {len(patches)} patches of {side} px ({type(error).__name__}: {brief(error)}). "
            "If it needs another size, set `input_size`."
        ) from error
    if output.ndim != 2 or len(output) != len(patches):
        advice = " Set `pooling`." if output.ndim > 2 else ""
        raise LoadError(f"for {len(patches)} patches it gives {tuple(output.shape)}, and not a vector each.{advice}")
    if not output.isfinite().all():
        raise LoadError("it gives NaN or infinity. Are its weights damaged?")
    if isinstance(network.body, Program) and not agree(output[:2], network(patches[:2]).float()):
        raise LoadError(
            "its output for a patch changes from call to call, or with the other patches in the batch. "
            "Call `.eval()` before you export it."
        )
    return output

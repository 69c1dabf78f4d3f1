"""Fitting a checkpoint's tensors to a network. Nothing that inference uses may be missing or left over."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

import torch
from torch import nn

from scanshift.base.errors import listing
from scanshift.models.checkpoints import Tensors
from scanshift.models.failures import LoadError

SHOWN = 3  # tensors that a message names
PARALLEL = re.compile(r"(?<![^.])(module|_orig_mod)\.")  # added by DataParallel and torch.compile
TRAINING_ONLY = re.compile(
    r"(^|\.)(mask_token|masked_embed|position_ids|num_batches_tracked|n_averaged)$|^\w*(loss|criterion|metric)\w*\."
)
HEADS = re.compile(
    r"^(\w+\.)?(\w+_heads?|heads?|head_dist|fc|classifier|classif|last_linear|pooler|projector|predictor|prototypes)\."
    r"|^(decoder|cls|AuxLogits|student)[._]"
)

# What a tensor that is left over or missing says about the cause, the most telling first.
CAUSES = (
    (r"\.ls[12]\.|layer_scale|\.gamma_[12]$", "They differ in LayerScale (timm's option `init_values: 1e-5`)."),
    (r"reg_token|register_tokens", "They differ in registers (timm's option `reg_tokens`)."),
    (r"(^|\.)(pixel_)?(mean|std)$", "It carries its own preprocessing: drop that, and give `mean` and `std`."),
    (r"(^|\.)(fc_)?norm\.(weight|bias)$", "They may differ in pooling (timm's option `global_pool`)."),
    (r"(blocks|layers?\d?|stages)\.\d+", "They differ in depth or layout, so it is probably another network's."),
)
ADVICE = "Check the architecture and its `options`, or name a `preset` (`scanshift presets` lists them)."


def _prefixes(name: str) -> Iterable[str]:
    return ["", *(name[: dot.end()] for dot in re.finditer(r"\.", name))]


def without_prefix(tensors: Tensors, wanted: Collection[str]) -> Tensors:
    """Drop what a wrapper put before the network's own names, such as `module.` or Lightning's `model.`."""
    if not any(map(PARALLEL.search, wanted)):
        tensors = {PARALLEL.sub("", name): tensor for name, tensor in tensors.items()}
    wanted = set(wanted)
    fits = Counter(prefix for name in tensors for prefix in _prefixes(name) if name[len(prefix) :] in wanted)
    most = max(fits.values(), default=0)
    best = [prefix for prefix, count in fits.items() if count == most and not prefix.startswith("student.")]
    if not best or "" in best:
        return tensors
    if len(best) > 1 and most > len(wanted) / 2:
        raise LoadError(
            f"it holds several such networks, under {listing(best)}. Name the one that you deploy as `entry`."
        )
    prefix = min(best, key=len)
    outside = {name: tensor for name, tensor in tensors.items() if not name.startswith(prefix)}
    inside = {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
    # A wrapper's own layer must not pass for the network's layer of that name.
    return {f"wrapper.{name}" if name in wanted else name: tensor for name, tensor in outside.items()} | inside


def _some(names: list[str]) -> str:
    return f"{len(names)} tensors, such as {listing(names[:SHOWN])}" if len(names) > 1 else f"the tensor '{names[0]}'"


def require_fit(missing: Iterable[str], left_over: Iterable[str], network: str, *, headless: bool) -> None:
    """An encoder (`headless`) may leave a checkpoint's heads aside, and a classifier may not."""
    missing = [name for name in missing if not TRAINING_ONLY.search(name)]
    left_over = [name for name in left_over if not TRAINING_ONLY.search(name)]
    left_over = sorted(name for name in left_over if not (headless and HEADS.search(name)))
    faults = []
    if missing:
        faults.append(f"it lacks {_some(sorted(missing))}, that {network} needs")
    if left_over:
        faults.append(f"it has {_some(left_over)}, that {network} has no place for")
    if not faults:
        return
    names = missing + left_over
    causes = [cause for pattern, cause in CAUSES if any(re.search(pattern, name) for name in names)]
    if missing and all(map(HEADS.search, missing)):
        causes = ["Its head is missing or named otherwise. A head of your own design needs a `factory`."]
    raise LoadError(" ".join([f"{', and '.join(faults)}.", *causes[:1], ADVICE]))


def require_shapes(tensors: Tensors, own: Tensors, network: str) -> None:
    for name, tensor in tensors.items():
        if name in own and tensor.shape != own[name].shape:
            raise LoadError(
                f"its tensor '{name}' has the shape {tuple(tensor.shape)}, where {network} has "
                f"{tuple(own[name].shape)}. They differ in width, patch size or kind of MLP. {ADVICE}"
            )


def load_strictly(module: nn.Module, tensors: Tensors, network: str, *, headless: bool) -> None:
    """Give `module` the tensors themselves, in its own precision. It may have been built `without_weights`."""
    own = module.state_dict()
    require_fit(own.keys() - tensors.keys(), tensors.keys() - own.keys(), network, headless=headless)
    require_shapes(tensors, own, network)
    unset = {name: torch.zeros(own[name].shape, dtype=own[name].dtype) for name in own.keys() - tensors.keys()}
    given = {name: tensors[name].to(tensor.dtype) for name, tensor in own.items() if name in tensors}
    module.load_state_dict(given | unset, assign=True)

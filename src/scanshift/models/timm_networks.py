"""Networks that timm builds: from its own names, from checkpoints, and from folders or repositories in its layout."""

import math
import re
import sys
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from scanshift.models.backbones import IMAGENET, Backbone, Description, build_body
from scanshift.models.checkpoints import Tensors, without_weights
from scanshift.models.failures import LoadError
from scanshift.models.preprocessing import timms_resizing, with_preprocessing, with_published
from scanshift.models.strict_loading import load_strictly, require_shapes, without_prefix
from scanshift.study.network_notes import ASSUMED, PUBLISHED
from scanshift.study.settings import Encoder, Loading

HEADLESS = {"num_classes": 0}
CHUNKED_BLOCK = re.compile(r"^((?:\w+\.)*?blocks\.)\d+\.(?=\d+\.)")  # DINOv2's training code groups its blocks
PATCH_EMBEDDING = "patch_embed.proj.weight"


def _own_config(name: str) -> Any:
    import timm

    architecture = name.split(".")[0]
    if not timm.is_model(architecture):
        near = get_close_matches(architecture.lower(), timm.list_models(), n=1)
        hint = f" Did you mean '{near[0]}'?" if near else ""
        raise LoadError(f"timm has no network '{architecture}'.{hint} A path that does not exist is taken for a name.")
    return timm.models.get_pretrained_cfg(name)


def _takes_one_size(architecture: str) -> bool:
    return getattr(_own_config(architecture.split(".")[0]), "fixed_input_size", False)


def from_timm(name: str, loading: Loading, options: dict[str, Any], **create: Any) -> Backbone:
    """As timm itself creates `name`. With `pretrained=True` it downloads its own weights."""
    import timm

    architecture = create.pop("architecture", name).split(".")[0]
    options = options | loading.options
    fixed = _takes_one_size(architecture)
    if fixed and loading.input_size:
        options["img_size"] = loading.input_size
    body = timm.create_model(name, **options, **create)
    own = body.pretrained_cfg
    size = options.get("img_size", own["input_size"][-1]) if fixed else None
    description = {"library": "timm", "architecture": architecture, "options": options, "input_size": size}
    description |= {"mean": own["mean"], "std": own["std"], "preprocessing": PUBLISHED}
    if create.get("pretrained"):
        description = with_published(description, timms_resizing(own, size), loading, classifies=False)
    return Backbone(with_preprocessing(description, loading, None), body=body)


def _side(size: Any) -> int:
    return size[-1] if isinstance(size, list | tuple) else size


def _describe(source: Encoder, config: Mapping[str, Any], classifies: bool) -> Description:
    """`config` is the network's config.json, if it has one."""
    preset = source.recipe
    name = source.architecture or config.get("architecture") or (preset.architecture if preset else None)
    if not name:
        raise LoadError("a bare weights file needs its timm name as `architecture`, a `preset`, or a `factory`.")
    own, published = _own_config(name), config.get("pretrained_cfg", config)
    options = {**(preset.options if preset else {}), **(config.get("model_args") or {}), **source.options}
    size = None
    if _takes_one_size(name):
        stated = source.input_size or source.options.get("img_size") or (preset.input_size if preset else None)
        size = _side(stated or options.get("img_size") or published.get("input_size") or own.input_size)
        options["img_size"] = size
    colours = {key: published.get(key) or getattr(own, key, usual) for key, usual in IMAGENET.items()}
    description = {"library": "timm", "architecture": name.split(".")[0], "options": options, "input_size": size}
    description |= colours | {"preprocessing": PUBLISHED if IMAGENET.keys() <= published.keys() else ASSUMED}
    if not preset:
        description = with_published(description, timms_resizing(published, size), source, classifies=classifies)
    elif preset.without_stage:
        description |= {"without_stage": preset.without_stage, "input_size": preset.input_size}
    return with_preprocessing(description, source, preset)


def _trained_side(tensors: Tensors, body: Any) -> int | None:
    """The input size that a vision transformer's position embedding was made for."""
    if "pos_embed" not in tensors or PATCH_EMBEDDING not in tensors or tensors["pos_embed"].ndim != 3:
        return None
    if getattr(body, "pos_embed", None) is None or tensors["pos_embed"].shape == body.pos_embed.shape:
        return None
    return math.isqrt(tensors["pos_embed"].shape[1]) * tensors[PATCH_EMBEDDING].shape[-1]


def _require_grid(tensors: Tensors, body: Any, network: str) -> None:
    """Only the size of the grid may differ. timm would also resample a wrong patch size, or a wrong prefix."""
    own = body.state_dict()
    require_shapes({name: tensors[name] for name in tensors.keys() & {PATCH_EMBEDDING}}, own, network)
    if "pos_embed" not in own or not hasattr(body, "no_embed_class"):
        return
    is_dinov2 = "register_tokens" in tensors
    n_extra = 1 if is_dinov2 else 0 if body.no_embed_class else body.num_prefix_tokens
    n_patches = tensors["pos_embed"].shape[1] - n_extra
    if tensors["pos_embed"].shape != own["pos_embed"].shape and math.isqrt(n_patches) ** 2 != n_patches:
        raise LoadError(
            f"its {tensors['pos_embed'].shape[1]} positions do not fit {network}. They differ in registers or in "
            "the class token's position (timm's options `reg_tokens` and `no_embed_class`). Name a `preset` "
            "(`scanshift presets` lists them), or set those."
        )


def _in_timms_layout(tensors: Tensors, body: Any, network: str) -> Tensors:
    """timm converts the original layouts of many networks, and resamples position embeddings."""
    own = body.state_dict()
    if "pos_embed" in tensors:
        _require_grid(tensors, body, network)
        if not any(map(CHUNKED_BLOCK.match, own)):
            tensors = {CHUNKED_BLOCK.sub(r"\1", name): tensor for name, tensor in tensors.items()}
        if "register_tokens" in tensors or "blocks.0.mlp.w12.weight" in tensors:
            tensors = {"mask_token": tensors["pos_embed"]} | tensors  # by which timm knows DINOv2's layout
    elif own.keys() <= tensors.keys():
        return tensors
    convert = getattr(sys.modules[type(body).__module__], "checkpoint_filter_fn", None)
    return convert(dict(tensors), body) if convert else tensors


def _count_classes(tensors: Tensors, body: Any) -> int | None:
    heads = body.pretrained_cfg.get("classifier") or ""
    head = f"{heads if isinstance(heads, str) else heads[0]}.weight"
    return len(tensors[head]) if head in tensors else None


def open_timm(source: Encoder, config: Mapping[str, Any], tensors: Tensors | None, *, classifies: bool) -> Backbone:
    """With `tensors` loaded strictly. Without them, the weights are random."""
    description, preset = _describe(source, config, classifies), source.recipe
    options, network = description["options"], description["architecture"]
    if classifies:
        if source.pooling:
            raise LoadError("a trained timm classifier pools as it was built. Set `global_pool` in its `options`.")
        description["labels"] = config.get("label_names")
    else:
        options |= HEADLESS
        if preset:
            description.setdefault("pooling", preset.pooling)
    if tensors is None:
        return Backbone(description)
    body = without_weights(lambda: build_body(description))
    tensors = without_prefix(tensors, body.state_dict())
    if stage := description.get("without_stage"):
        tensors = {name: tensor for name, tensor in tensors.items() if not name.startswith(f"{stage}.")}
    changes = {}
    if classifies and (n_classes := _count_classes(tensors, body)):
        changes["num_classes"] = n_classes
    is_size_stated = preset or config or source.input_size or "img_size" in source.options
    if description["input_size"] and not is_size_stated and (side := _trained_side(tensors, body)):
        changes["img_size"] = description["input_size"] = side
    if changes:
        options |= changes
        body = without_weights(lambda: build_body(description))
    load_strictly(body, _in_timms_layout(tensors, body, network), network, headless=not classifies)
    return Backbone(description, body=body)

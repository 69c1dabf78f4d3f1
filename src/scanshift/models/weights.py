"""Pretrained weights, fetched once into a folder that offline jobs can load."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save

from scanshift.digests import sha256
from scanshift.errors import InputError
from scanshift.models.backbones import IMAGENET, Backbone, vision_part
from scanshift.storage import read_json, whole, write_json
from scanshift.study.settings import Encoder, Loading

WEIGHTS = "model.safetensors"
DESCRIPTION = "model.json"


def save_tensors(tensors: Mapping[str, torch.Tensor], path: Path) -> None:
    path.write_bytes(save({name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}))


def read_tensors(path: str) -> dict[str, torch.Tensor]:
    stored = load_file(path) if path.endswith(".safetensors") else torch.load(path, "cpu", weights_only=True)
    return stored.get("state_dict", stored)  # type: ignore[return-value]


@contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the hub, timm, transformers and torch each have error types of their own
        raise InputError(
            f"The network '{name}' cannot be loaded ({type(error).__name__}: {str(error)[:600]}). "
            "Check the name and the connection, or give a local file or folder."
        ) from error


def _hub_json(source: str, name: str) -> dict[str, Any]:
    from huggingface_hub import hf_hub_download

    return json.loads(Path(Path(source, name) if Path(source).is_dir() else hf_hub_download(source, name)).read_bytes())


def with_overrides(description: dict[str, Any], loading: Loading) -> dict[str, Any]:
    return description | {key: value for key in ("mean", "std", "input_size") if (value := getattr(loading, key))}


def from_timm(name: str, loading: Loading, options: dict[str, Any], **create: Any) -> Backbone:
    import timm

    architecture = create.pop("architecture", name).split(".")[0]
    options = options | loading.options
    fixed = getattr(timm.models.get_pretrained_cfg(architecture), "fixed_input_size", False)
    if fixed and loading.input_size:
        options["img_size"] = loading.input_size
    body = timm.create_model(name, **options, **create)
    own = body.pretrained_cfg
    size = options.get("img_size", own["input_size"][-1]) if fixed else None
    description = {"library": "timm", "architecture": architecture, "options": options, "input_size": size}
    return Backbone(with_overrides(description | {"mean": own["mean"], "std": own["std"]}, loading), body=body)


def _from_transformers(encoder: Encoder) -> Backbone:
    import transformers
    from huggingface_hub.errors import EntryNotFoundError

    transformers.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(encoder.weights, trust_remote_code=False, **encoder.options)
    if encoder.random_weights:
        body = transformers.AutoModel.from_config(config)
    else:
        body, loaded = transformers.AutoModel.from_pretrained(
            encoder.weights, config=config, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
        if missing := [key for key in loaded["missing_keys"] if "pooler" not in key and "mask_token" not in key]:
            raise ValueError(f"the weights lack {len(missing)} tensors, such as {missing[0]}")
    try:
        processor = _hub_json(encoder.weights, "preprocessor_config.json")
    except (FileNotFoundError, EntryNotFoundError):
        if not (encoder.mean and encoder.std):
            raise ValueError("it has no preprocessor_config.json, so give its `mean` and `std`") from None
        processor = {}
    body = vision_part(body)
    size = processor.get("crop_size") or processor.get("size") or getattr(body.config, "image_size", None)
    description = {
        "library": "transformers",
        "config": json.loads(config.to_json_string(use_diff=False)) | {"dtype": "float32", "_name_or_path": ""},
        "input_size": (min(size.values()) if isinstance(size, dict) else size)
        if hasattr(body.config, "patch_size")
        else None,
        **{key: processor.get(f"image_{key}", usual) for key, usual in IMAGENET.items()},
    }
    return Backbone(with_overrides(description, encoder), body=body)


def _resolve(encoder: Encoder) -> Backbone:
    source, headless = encoder.weights, {"num_classes": 0}
    if encoder.architecture:
        import timm

        backbone = from_timm(encoder.architecture, encoder, headless)
        tensors = read_tensors(source)
        if "pos_embed" in tensors:  # the position embedding is resampled for another input size
            tensors = timm.models.vision_transformer.checkpoint_filter_fn(tensors, backbone.body)
        if missing := backbone.body.load_state_dict(tensors, strict=False).missing_keys:
            raise ValueError(f"it lacks {len(missing)} tensors of {encoder.architecture}, such as {missing[0]}")
        return backbone
    if "/" not in source:
        return from_timm(source, encoder, headless, pretrained=not encoder.random_weights)
    if Path(source).is_file():
        raise ValueError("a bare weights file needs its timm name as `architecture`")
    config = _hub_json(source, "config.json")
    if "architecture" not in config:
        return _from_transformers(encoder)
    name = f"local-dir:{source}" if Path(source).is_dir() else f"hf-hub:{source}"
    options = config.get("model_args", {}) | headless
    return from_timm(name, encoder, options, pretrained=not encoder.random_weights, architecture=config["architecture"])


def fetch(encoder: Encoder, patch_size: int, folder: str | Path) -> None:
    torch.manual_seed(0)
    with blaming(encoder.weights), torch.no_grad():
        backbone = _resolve(encoder).eval()
        n_features = backbone(torch.zeros(2, patch_size, patch_size, 3, dtype=torch.uint8)).shape[1]
    with whole(folder) as scratch:
        scratch.mkdir()
        save_tensors(backbone.body.state_dict(), scratch / WEIGHTS)
        origin = {"source": encoder.weights, "random": encoder.random_weights, "sha256": sha256(scratch / WEIGHTS)}
        write_json(scratch / DESCRIPTION, {"backbone": backbone.description | {"n_features": n_features}, **origin})


def load_backbone(folder: str | Path, scaling: str) -> Backbone:
    backbone = Backbone(read_json(Path(folder, DESCRIPTION))["backbone"], scaling)
    backbone.body.load_state_dict(load_file(Path(folder, WEIGHTS)))
    return backbone.eval()

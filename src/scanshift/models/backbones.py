"""Any network on patches behind one interface: uint8 patches in, a vector for each out."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from scanshift.models.failures import LoadError
from scanshift.models.programs import OnnxProgram, Program, named_tensors
from scanshift.study.presets import Pooling

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
ONNX_BATCH = 32  # onnxruntime's memory cannot be measured, nor its lack recovered from
PREFERRED_OUTPUTS = ("logits", "x_norm_clstoken")  # of a program that names several; otherwise the first counts

Description = dict[str, Any]


class Preprocess(nn.Module):
    """Part of the network, so that it travels with the weights."""

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, description: Description, scaling: str) -> None:
        super().__init__()
        self.size = description.get("input_size")
        self.interpolation, self.crop = description.get("interpolation"), description.get("crop", 1.0)
        self.margin = description.get("margin")  # where a publisher rounds an odd one up
        for key, raw in (("mean", 0.0), ("std", 1.0)):
            levels = 255 * torch.tensor(description[key]) if scaling == "normalised" else torch.full((3,), raw)
            self.register_buffer(key, levels.view(1, 3, 1, 1), persistent=False)

    def _resized(self, images: torch.Tensor, size: int) -> torch.Tensor:
        if size == images.shape[-1]:
            return images
        if self.interpolation:  # a publisher's recipe, and so as Pillow resizes
            return functional.interpolate(images, size, mode=self.interpolation, antialias=True).clamp(0, 255)
        return functional.interpolate(images, size, mode="bicubic", antialias=size < images.shape[-1])

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        images = patches.permute(0, 3, 1, 2).float()  # N x H x W x 3 in memory is channels-last already
        if self.size or self.crop < 1:
            size = self.size or round(self.crop * images.shape[-1])
            whole = round(size / self.crop) if self.size else images.shape[-1]
            start = self.margin or (whole - size) // 2
            centre = slice(start, start + size)
            images = self._resized(images, whole)[..., centre, centre]
        return (images - self.mean) / self.std


def pooled(output: torch.Tensor, pooling: str, n_extra: int | None = None) -> torch.Tensor:
    """From N x tokens x width, or N x width x H x W. `n_extra` counts the class token and registers, which lead."""
    if output.ndim == 2:
        raise LoadError("it gives one vector for a patch, and so has no tokens to pool. Leave `pooling` out.")
    if output.ndim == 4:
        output, n_extra = output.flatten(2).mT, 0
    if n_extra is None:
        n_extra = output.shape[1] - math.isqrt(output.shape[1]) ** 2
    if pooling != Pooling.MEAN and not n_extra:
        raise LoadError("it has no class token. Set `pooling: mean`.")
    if pooling == Pooling.CLASS_TOKEN:
        return output[:, 0]
    mean = output[:, n_extra:].float().mean(dim=1)
    return mean if pooling == Pooling.MEAN else torch.cat([output[:, 0].float(), mean], dim=1)


def _build_timm(description: Description) -> nn.Module:
    import timm

    options = dict(description["options"])
    if isinstance(options.get("mlp_layer"), str):  # YAML and JSON cannot hold a class
        options["mlp_layer"] = getattr(timm.layers, options["mlp_layer"].rpartition(".")[2])
    for key in ("act_layer", "norm_layer"):
        if isinstance(options.get(key), str):
            options[key] = options[key].rpartition(".")[2].lower()
    body: Any = timm.create_model(description["architecture"], pretrained=False, **options)
    if stage := description.get("without_stage"):
        setattr(body, stage, nn.Identity())
        body.feature_info = [entry for entry in body.feature_info if entry["module"] != stage]
    return body


def _apply_timm(backbone: "Backbone", images: torch.Tensor) -> torch.Tensor:
    body, pooling = backbone.body, backbone.description.get("pooling")
    if not pooling:
        return body(images)
    output = body.forward_features(images)
    if output.ndim == 4:
        return pooled(backbone.as_grid(output), pooling)
    vectors = pooled(output, pooling, getattr(body, "num_prefix_tokens", None))
    last_norm = getattr(body, "fc_norm", nn.Identity())  # some networks normalise after pooling, and not before
    return torch.cat([last_norm(part) for part in vectors.split(output.shape[-1], dim=1)], dim=1)


def _build_transformers(description: Description) -> nn.Module:
    import transformers

    config = transformers.AutoConfig.for_model(**description["config"])
    if description.get("classifies"):
        return transformers.AutoModelForImageClassification.from_config(config)
    return vision_part(transformers.AutoModel.from_config(config))


def _apply_transformers(backbone: "Backbone", images: torch.Tensor) -> torch.Tensor:
    output = backbone.body(pixel_values=images)
    if backbone.description.get("classifies"):
        return output.logits
    if pooling := backbone.description.get("pooling"):
        registers = getattr(backbone.body.config, "num_register_tokens", 0)
        return pooled(output.last_hidden_state, pooling, 1 + registers if backbone.has_class_token else None)
    if backbone.has_class_token:  # not the pooler, whose weights many checkpoints leave random
        return output.last_hidden_state[:, 0]
    if getattr(output, "pooler_output", None) is not None:
        return output.pooler_output.flatten(1)
    return backbone.pool(output.last_hidden_state)


def is_channels_last(program: Program) -> bool:
    """As programs from TensorFlow are."""
    shape = program.input_shape
    return shape is not None and shape[-1] == 3 and shape[1] != 3


def _main_output(program: Program, images: torch.Tensor) -> torch.Tensor:
    found = named_tensors(program(images))
    if not found:
        raise LoadError("it gives no tensor.")
    return next((found[name] for name in PREFERRED_OUTPUTS if name in found), next(iter(found.values())))


def _apply_program(backbone: "Backbone", images: torch.Tensor) -> torch.Tensor:
    program, count = backbone.body, len(images)
    images = (images.permute(0, 2, 3, 1) if is_channels_last(program) else images).contiguous()
    if program.input_shape:  # it may accept one batch size only, and one that varies is at least 2
        most = ONNX_BATCH if isinstance(program, OnnxProgram) else program.max_batch or count
        size = program.input_shape[0] or max(2, min(count, most))
        images = torch.cat([images, images.new_zeros(-count % size, *images.shape[1:])])
        output = torch.cat([_main_output(program, part) for part in images.split(size)])[:count]
    else:
        output = _main_output(program, images)
    if output.ndim == 1 or math.prod(output.shape[2:]) == 1:
        output = output.reshape(count, -1)
    pooling = backbone.description.get("pooling")
    return pooled(output, pooling) if pooling else output


@dataclass(frozen=True)
class Library:
    """Each costs seconds to import, so only the one in use is."""

    apply: Callable[["Backbone", torch.Tensor], torch.Tensor]  # to preprocessed images
    build: Callable[[Description], nn.Module] | None = None  # a program has none: its own files describe it


LIBRARIES = {
    "timm": Library(_apply_timm, _build_timm),
    "transformers": Library(_apply_transformers, _build_transformers),
    "exported": Library(_apply_program),
    "onnx": Library(_apply_program),
    "factory": Library(_apply_program),
}


def build_body(description: Description) -> Any:
    """The architecture alone."""
    build = LIBRARIES[description["library"]].build
    assert build, "a program is restored from its files"
    return build(description)


def vision_part(model: Any) -> Any:
    return getattr(model, "vision_model", model)  # of CLIP and its kin


class Backbone(nn.Module):
    def __init__(self, description: Description, scaling: str = "normalised", body: Any = None) -> None:
        super().__init__()
        self.description = description
        self.preprocess = Preprocess(description, scaling)
        self.body: Any = build_body(description) if body is None else body
        self.has_class_token = any("cls_token" in name for name, _ in self.body.named_parameters())

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        return LIBRARIES[self.description["library"]].apply(self, self.preprocess(patches))

    def stages(self) -> dict[str, nn.Module]:
        """The network's stages or blocks, from input to output. A program shows none."""
        if isinstance(self.body, Program):
            return {}
        modules = dict(self.body.named_modules())
        info = getattr(self.body, "feature_info", [])
        names = [entry["module"] for entry in getattr(info, "info", info) if entry["module"] in modules]
        if not names:
            blocks = next((name for name, module in modules.items() if isinstance(module, nn.ModuleList)), None)
            names = [f"{blocks}.{i}" for i in range(len(modules[blocks]))] if blocks else []
        return {name: modules[name] for name in names}

    def as_grid(self, activation: Any) -> torch.Tensor:
        """A stage's output as N x channels x height x width. A transformer's extra tokens are left out."""
        tensor = activation[0] if isinstance(activation, tuple) else activation
        if tensor.ndim == 3:
            side = int(tensor.shape[1] ** 0.5)
            return tensor[:, -side * side :].unflatten(1, (side, side)).permute(0, 3, 1, 2)
        return tensor.permute(0, 3, 1, 2) if getattr(self.body, "output_fmt", None) == "NHWC" else tensor

    def pool(self, activation: Any) -> torch.Tensor:
        return self.as_grid(activation).float().mean(dim=(2, 3))

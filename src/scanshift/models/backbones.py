"""A timm or Hugging Face network behind one interface: uint8 patches in, a vector for each out."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


class Preprocess(nn.Module):
    """Part of the network, so that it travels with the weights."""

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, description: dict[str, Any], scaling: str) -> None:
        super().__init__()
        self.size = description.get("input_size")
        for key, raw in (("mean", 0.0), ("std", 1.0)):
            levels = 255 * torch.tensor(description[key]) if scaling == "normalised" else torch.full((3,), raw)
            self.register_buffer(key, levels.view(1, 3, 1, 1), persistent=False)

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        images = patches.permute(0, 3, 1, 2).float()  # N x H x W x 3 in memory is channels-last already
        if self.size and self.size != images.shape[-1]:
            images = functional.interpolate(images, self.size, mode="bicubic", antialias=self.size < images.shape[-1])
        return (images - self.mean) / self.std


def build_body(description: dict[str, Any]) -> Any:
    """The architecture alone. Each library costs seconds to import, so only the one in use is."""
    if description["library"] == "timm":
        import timm

        return timm.create_model(description["architecture"], pretrained=False, **description["options"])
    import transformers

    return vision_part(transformers.AutoModel.from_config(transformers.AutoConfig.for_model(**description["config"])))


def vision_part(model: Any) -> Any:
    return getattr(model, "vision_model", model)  # of CLIP and its kin


class Backbone(nn.Module):
    def __init__(self, description: dict[str, Any], scaling: str = "normalised", body: Any = None) -> None:
        super().__init__()
        self.description = description
        self.preprocess = Preprocess(description, scaling)
        self.body: Any = build_body(description) if body is None else body
        self._has_class_token = any("cls_token" in name for name, _ in self.body.named_parameters())

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        images = self.preprocess(patches)
        if self.description["library"] == "timm":
            return self.body(images)
        output = self.body(pixel_values=images)
        if self._has_class_token:  # not the pooler, whose weights many checkpoints leave random
            return output.last_hidden_state[:, 0]
        if getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        return self.pool(output.last_hidden_state)

    def stages(self) -> dict[str, nn.Module]:
        """The network's stages or blocks, from input to output."""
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

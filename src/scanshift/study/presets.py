"""Recipes for pathology encoders, from their publishers' instructions. To add an encoder, add an entry to `_ALL`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from enum import StrEnum
from typing import Any

Rgb = tuple[float, float, float]

HUB_PREFIXES = ("hf-hub:", "hf_hub:", "https://huggingface.co/")


class Pooling(StrEnum):
    """How a network's last tokens become one vector. Registers are never part of a mean."""

    CLASS_TOKEN = "class_token"
    MEAN = "mean"
    CLASS_AND_MEAN = "class_and_mean"


@dataclass(frozen=True)
class Colours:
    mean: Rgb
    std: Rgb


@dataclass(frozen=True)
class Preset:
    name: str
    repository: str  # on the Hugging Face hub
    colours: Colours
    parameters: int  # in millions
    architecture: str | None = None  # timm's name, with `options`
    options: Mapping[str, Any] = field(default_factory=dict)
    config: Mapping[str, Any] = field(default_factory=dict)  # transformers' config
    pooling: Pooling = Pooling.CLASS_TOKEN
    input_size: int = 224
    interpolation: str = "bilinear"
    crop: float = 1.0  # the share of a patch's side that the network sees, around the centre
    mpp: tuple[float, float] = (0.5, 0.5)  # the finest and the coarsest µm per pixel that it was trained on
    gated: bool = False
    without_stage: str | None = None  # the last one, which a tool cuts off a network that others use whole

    @property
    def scales(self) -> str:
        return " to ".join(f"{mpp:g}" for mpp in dict.fromkeys(self.mpp))


IMAGENET = Colours((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
HALF = Colours((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))
BIOPTIMUS = Colours((0.707223, 0.578729, 0.703617), (0.211883, 0.230117, 0.177517))
HIBOU = Colours((0.7068, 0.5755, 0.722), (0.195, 0.2316, 0.1816))
LUNIT = Colours((0.70322989, 0.53606487, 0.66096631), (0.21716536, 0.26081574, 0.20723464))

FOUR_SCALES = (0.25, 2.0)  # 40x, 20x, 10x and 5x

LAYER_SCALE = {"init_values": 1e-5}
SWIGLU = {"mlp_layer": "SwiGLUPacked", "act_layer": "SiLU", "mlp_ratio": 5.33334}
UNI2 = {"embed_dim": 1536, "depth": 24, "num_heads": 24, "reg_tokens": 8, "no_embed_class": True}
VIRCHOW = LAYER_SCALE | SWIGLU | {"mlp_ratio": 5.3375}

BASE = {"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12}
LARGE = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16}
GIANT = {"hidden_size": 1536, "num_hidden_layers": 40, "num_attention_heads": 24}
HIBOU_LAYOUT = {
    "model_type": "dinov2_with_registers",
    "num_register_tokens": 4,
    "use_swiglu_ffn": True,
    "patch_size": 14,
    "image_size": 224,
}


def _kaiko(name: str, parameters: int, architecture: str) -> Preset:
    repository = f"1aurent/{architecture}.kaiko_ai_towards_large_pathology_fms"
    return Preset(name, repository, HALF, parameters, architecture, mpp=FOUR_SCALES)


def _lunit(name: str, parameters: int, architecture: str) -> Preset:
    return Preset(name, f"1aurent/{architecture}.lunit_dino", LUNIT, parameters, architecture, mpp=(0.25, 0.5))


_ALL = [
    Preset("uni", "MahmoodLab/UNI", IMAGENET, 303, "vit_large_patch16_224", LAYER_SCALE, gated=True),
    Preset(
        "uni2-h", "MahmoodLab/UNI2-h", IMAGENET, 681, "vit_giant_patch14_224", LAYER_SCALE | SWIGLU | UNI2, gated=True
    ),
    Preset(
        "virchow",
        "paige-ai/Virchow",
        IMAGENET,
        631,
        "vit_huge_patch14_224",
        VIRCHOW,
        pooling=Pooling.CLASS_AND_MEAN,
        interpolation="bicubic",
        gated=True,
    ),
    Preset(
        "virchow2",
        "paige-ai/Virchow2",
        IMAGENET,
        631,
        "vit_huge_patch14_224",
        VIRCHOW | {"reg_tokens": 4},
        pooling=Pooling.CLASS_AND_MEAN,
        interpolation="bicubic",
        mpp=FOUR_SCALES,
        gated=True,
    ),
    Preset("h-optimus-0", "bioptimus/H-optimus-0", BIOPTIMUS, 1135, "vit_giant_patch14_reg4_dinov2", gated=True),
    Preset("h-optimus-1", "bioptimus/H-optimus-1", BIOPTIMUS, 1135, "vit_giant_patch14_reg4_dinov2", gated=True),
    Preset(
        "h0-mini",
        "bioptimus/H0-mini",
        BIOPTIMUS,
        86,
        "vit_base_patch14_reg4_dinov2",
        SWIGLU,
        interpolation="bicubic",
        gated=True,
    ),
    Preset(
        "prov-gigapath",
        "prov-gigapath/prov-gigapath",
        IMAGENET,
        1135,
        "vit_giant_patch14_dinov2",
        {"patch_size": 16},
        interpolation="bicubic",
        crop=224 / 256,
        gated=True,
    ),
    Preset("phikon", "owkin/phikon", IMAGENET, 86, config=BASE | {"model_type": "vit", "patch_size": 16}),
    Preset(
        "phikon-v2",
        "owkin/phikon-v2",
        IMAGENET,
        303,
        config=LARGE | {"model_type": "dinov2", "patch_size": 16, "image_size": 224},
        interpolation="bicubic",
    ),
    Preset(
        "midnight",
        "kaiko-ai/midnight",
        HALF,
        1136,
        config=GIANT | {"model_type": "dinov2", "use_swiglu_ffn": True, "patch_size": 14, "image_size": 518},
        pooling=Pooling.CLASS_AND_MEAN,
        mpp=FOUR_SCALES,
    ),
    # Hibou-B is also published as a file in DINOv2's own layout, which timm reads.
    Preset(
        "hibou-b",
        "histai/hibou-b",
        HIBOU,
        86,
        "vit_base_patch14_reg4_dinov2",
        SWIGLU,
        config=BASE | HIBOU_LAYOUT,
        interpolation="bicubic",
        gated=True,
    ),
    Preset("hibou-l", "histai/hibou-L", HIBOU, 304, config=LARGE | HIBOU_LAYOUT, interpolation="bicubic", gated=True),
    _lunit("lunit-vits16", 22, "vit_small_patch16_224"),
    _lunit("lunit-vits8", 22, "vit_small_patch8_224"),
    _kaiko("kaiko-vits16", 22, "vit_small_patch16_224"),
    _kaiko("kaiko-vits8", 22, "vit_small_patch8_224"),
    _kaiko("kaiko-vitb16", 86, "vit_base_patch16_224"),
    _kaiko("kaiko-vitb8", 86, "vit_base_patch8_224"),
    _kaiko("kaiko-vitl14", 303, "vit_large_patch14_reg4_dinov2"),
    Preset(
        "clam-resnet50",
        "timm/resnet50.tv_in1k",
        IMAGENET,
        9,
        "resnet50",
        pooling=Pooling.MEAN,
        mpp=FOUR_SCALES,
        without_stage="layer4",
    ),
]
PRESETS = {preset.name: preset for preset in _ALL}


def without_hub_prefix(name: str) -> str:
    for prefix in HUB_PREFIXES:
        name = name.removeprefix(prefix)
    return name


def _plain(name: str) -> str:
    return name.casefold().replace("-", "").replace("_", "")


def find_preset(name: str) -> Preset | None:
    """The preset of that name or hub id, whatever its case and hyphens.

    >>> find_preset("hf-hub:paige-ai/virchow2").name
    'virchow2'
    """
    wanted = _plain(without_hub_prefix(name).partition("@")[0])
    by_id = {_plain(preset.repository): preset for preset in _ALL if not preset.without_stage}
    return next((preset for preset in _ALL if wanted == _plain(preset.name)), by_id.get(wanted))


def known_preset(name: str) -> str:
    """The preset's own spelling of `name`."""
    if preset := find_preset(name):
        return preset.name
    near = get_close_matches(name.casefold(), PRESETS, n=1)
    hint = f" Did you mean '{near[0]}'?" if near else ""
    raise ValueError(f"there is no preset '{name}'.{hint} `scanshift presets` lists them")

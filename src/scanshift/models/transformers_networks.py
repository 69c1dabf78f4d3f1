"""Networks that transformers builds. A repository's own code is never run."""

import json
import math
from collections.abc import Mapping
from typing import Any

import torch

from scanshift.models.backbones import IMAGENET, Backbone, Description, vision_part
from scanshift.models.checkpoints import Tensors
from scanshift.models.failures import LoadError
from scanshift.models.preprocessing import processors_resizing, with_preprocessing, with_published
from scanshift.models.strict_loading import ADVICE, require_fit, without_prefix
from scanshift.study.network_notes import ASSUMED, PUBLISHED
from scanshift.study.settings import Encoder

UNCHANGED = {"mean": (0.0, 0.0, 0.0), "std": (1.0, 1.0, 1.0)}
NEVER_USED = ("pooler.", "text_model.", "text_projection.", "visual_projection.", "logit_")  # by an image encoder


def _config(source: Encoder, published: Mapping[str, Any]) -> Any:
    import transformers

    recipe = dict(source.recipe.config) if source.recipe else {}
    # A preset's kind of model stands: Hibou's config.json says `dinov2`, and leaves the registers to its own code.
    kind = {"model_type": recipe["model_type"]} if recipe else {}
    entries = recipe | dict(published) | kind | source.options
    entries.pop("auto_map", None)
    if entries.get("model_type") not in transformers.CONFIG_MAPPING:
        raise LoadError(
            f"its config.json is neither timm's nor of a kind that transformers knows ('{entries.get('model_type')}'). "
            "A network with code of its own comes in through a `factory`, as an exported program, or as ONNX."
        )
    return transformers.AutoConfig.for_model(**entries)


def _with_tensors(model_class: Any, config: Any, tensors: Tensors, *, classifies: bool) -> Any:
    """Through transformers, which knows the names that its earlier versions gave to tensors."""
    body, loaded = model_class.from_pretrained(
        None,
        config=config,
        state_dict=tensors,
        dtype=torch.float32,
        output_loading_info=True,
        ignore_mismatched_sizes=True,  # and so lists them
    )
    missing = [name for name in loaded["missing_keys"] if classifies or not name.startswith(NEVER_USED)]
    require_fit(missing, loaded["unexpected_keys"], config.model_type, headless=not classifies)
    if misfits := sorted(str(entry[0] if isinstance(entry, tuple) else entry) for entry in loaded["mismatched_keys"]):
        raise LoadError(f"its tensor '{misfits[0]}' has another shape in {config.model_type}. {ADVICE}")
    return body


def _colours(source: Encoder, processor: Mapping[str, Any]) -> Description:
    if not processor and not (source.recipe or (source.mean and source.std)):
        raise LoadError("it has no preprocessor_config.json, so give its `mean` and `std`, or a `preset`.")
    if processor.get("do_normalize") is False:
        return UNCHANGED | {"preprocessing": PUBLISHED}
    colours = {key: processor.get(f"image_{key}") or usual for key, usual in IMAGENET.items()}
    is_stated = all(processor.get(f"image_{key}") for key in IMAGENET)
    return colours | {"preprocessing": PUBLISHED if is_stated else ASSUMED}


def _on_our_scale(colours: Description, processor: Mapping[str, Any]) -> Description:
    """A few publishers do not divide pixels by 255 before they normalise them."""
    factor = 255 * processor.get("rescale_factor", 1 / 255) if processor.get("do_rescale", True) else 255
    if math.isclose(factor, 1, rel_tol=1e-4):
        return {}
    return {key: [level / factor for level in colours[key]] for key in IMAGENET}


def _input_size(source: Encoder, processor: Mapping[str, Any], config: Any) -> int | None:
    if source.recipe:
        return source.recipe.input_size
    if not hasattr(config, "patch_size"):
        return None
    size = processor.get("crop_size") or processor.get("size") or getattr(config, "image_size", None)
    return min(filter(None, size.values())) if isinstance(size, dict) else size


def open_transformers(
    source: Encoder,
    published: Mapping[str, Any],
    processor: Mapping[str, Any],
    tensors: Tensors | None,
    *,
    classifies: bool,
) -> Backbone:
    """`published` and `processor` are its config.json and preprocessor_config.json. Without tensors it is random."""
    import transformers

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()  # what it would warn of is an error here
    config, colours = _config(source, published), _colours(source, processor)
    auto = transformers.AutoModelForImageClassification if classifies else transformers.AutoModel
    if tensors is None:
        body = auto.from_config(config)
    else:
        with torch.device("meta"):
            empty = auto.from_config(config)
        if not published:  # a bare file, perhaps from inside a wrapper
            tensors = without_prefix(tensors, empty.state_dict())
        body = _with_tensors(type(empty), config, tensors, classifies=classifies)
    body = body if classifies else vision_part(body)
    description = {
        "library": "transformers",
        "config": json.loads(config.to_json_string(use_diff=False)) | {"dtype": "float32", "_name_or_path": ""},
        "input_size": _input_size(source, processor, body.config),
        **colours,
    }
    description = with_published(description, processors_resizing(processor), source, classifies=classifies)
    if source.as_published is not False:
        description |= _on_our_scale(description, processor)
    if classifies:
        description |= {"classifies": True, "labels": [label for _, label in sorted(config.id2label.items())]}
    elif source.recipe:
        description["pooling"] = source.recipe.pooling
    return Backbone(with_preprocessing(description, source, source.recipe), body=body)

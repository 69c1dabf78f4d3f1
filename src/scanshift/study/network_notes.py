"""How a network is fed, in words. Free of torch, because the report shows it."""

from collections.abc import Mapping, Sequence
from typing import Any

GIVEN, PUBLISHED, ASSUMED = "given", "published with the weights", "assumed"  # where a mean and sd come from

COLUMNS = ("input", "mean", "std", "preprocessing", "pooling")


def _rgb(levels: Sequence[float]) -> str:
    return ", ".join(f"{level:.3g}" for level in levels)


def feeding(description: Mapping[str, Any]) -> dict[str, str]:
    """The `COLUMNS` of a backbone's description."""
    size, crop = description.get("input_size"), description.get("crop", 1)
    seen = f"{size} px" if size else "the patch as it is"
    if crop < 1:
        seen += f", the central {crop:.1%}"
    source = description.get("preprocessing", "not recorded")
    if source == PUBLISHED and "crop" not in description:
        source = "the publisher's mean and sd, but not their resizing or crop"
    caution = {"caution": description["caution"]} if "caution" in description else {}
    return caution | {
        "input": seen,
        "mean": _rgb(description["mean"]),
        "std": _rgb(description["std"]),
        "preprocessing": source,
        "pooling": description.get("pooling") or "its own",
    }


def assumption(name: str, fed: Mapping[str, str]) -> str | None:
    """The warning for a network's `feeding`, if nothing stated its mean and sd, or what its outputs are."""
    texts = [f"{name} {fed['caution']}"] if "caution" in fed else []
    if fed.get("preprocessing") == ASSUMED:
        texts.append(
            f"The preprocessing of {name} was assumed: mean {fed['mean']} and sd {fed['std']}. If it was trained with "
            "others, all its results are wrong. Give its `mean` and `std`, or a `preset`."
        )
    return " ".join(texts) or None

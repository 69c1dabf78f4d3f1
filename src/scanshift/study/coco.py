"""A COCO file that many slides share, and each slide's part of it."""

import cmath
import json
import math
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from scanshift.base.digests import digest
from scanshift.base.errors import InputError, listing
from scanshift.base.lookups import cached
from scanshift.base.spreadsheets import read_text

MAX_ANNOTATION_BYTES = 500_000_000

# For each image's file name, its annotations as ([category name, category id, ...], segmentation).
Coco = dict[str, list[tuple[list[str], Any]]]


def load_json(path: str | Path) -> Any:
    try:
        return json.loads(read_text(Path(path), MAX_ANNOTATION_BYTES))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None


def _file_name(image: dict[str, Any]) -> str:
    return str(image["file_name"]).replace("\\", "/")


def _size(image: dict[str, Any]) -> tuple[int, int] | None:
    width, height = (int(float(image.get(side) or 0)) for side in ("width", "height"))
    return (width, height) if width > 0 and height > 0 else None


def stated_sizes(content: Any) -> dict[str, tuple[int, int]]:
    """Width and height, of the images that state them."""
    return {_file_name(image): size for image in content["images"] if (size := _size(image))}


def _is_box(entry: dict[str, Any]) -> bool:
    return bool(entry.get("bbox")) and entry.get("segmentation") in (None, [], [[]])


def _boxes_are_corners(content: Any) -> bool:
    """COCO's boxes are x, y, width, height. Some data sets give two corners instead.

    Those are told by this: every box makes sense as corners, and some make none in COCO's way.
    """
    sizes = {str(image["id"]): _size(image) or (math.inf, math.inf) for image in content["images"]}
    misfit = False
    for entry in filter(_is_box, content["annotations"]):
        (x, y, third, fourth), (width, height) = entry["bbox"], sizes[str(entry["image_id"])]
        if third <= x or fourth <= y:
            return False
        if entry.get("area"):
            misfit |= abs(entry["area"] - (third - x) * (fourth - y)) < abs(entry["area"] - third * fourth)
        else:
            # A box that only pokes over the image's edge still has its centre within it.
            misfit |= x + third / 2 > width or y + fourth / 2 > height
    return misfit


def _box_outline(entry: dict[str, Any], corners: bool) -> list[float]:
    x, y, width, height = entry["bbox"]
    if corners:
        width, height = width - x, height - y
    attributes = entry.get("attributes")
    degrees = attributes.get("rotation", 0) if isinstance(attributes, dict) else 0  # CVAT's, about the centre
    centre, turn = complex(x + width / 2, y + height / 2), cmath.rect(1, math.radians(degrees))
    signs = ((-1, -1), (1, -1), (1, 1), (-1, 1))
    points = [centre + turn * complex(across * width, down * height) / 2 for across, down in signs]
    return [value for point in points for value in (point.real, point.imag)]


def _category_names(category: dict[str, Any]) -> list[str]:
    names = [str(category["name"]), str(category["id"])]
    above = category.get("supercategory")
    return [*names, str(above)] if above and above not in (category["name"], "none") else names


def _files(content: Any, path: str | Path) -> dict[str, str]:
    """Each image's file name, by its id."""
    files = {str(image["id"]): _file_name(image) for image in content["images"]}
    if len(files) < len(content["images"]):
        raise InputError(f"{path} gives one id to several images.")
    sizes = stated_sizes(content)
    if twice := {_file_name(i) for i in content["images"] if _size(i) not in (None, sizes.get(_file_name(i)))}:
        raise InputError(f"{path} lists {listing(sorted(twice))} with several sizes. Name them by their folders.")
    return files


def by_image(content: Any, path: str | Path) -> Coco:
    """A box becomes an outline where there is no other. A model's prediction, which has a `score`, gets none."""
    try:
        categories = {str(entry["id"]): _category_names(entry) for entry in content["categories"]}
        files, corners = _files(content, path), _boxes_are_corners(content)
        images: Coco = {name: [] for name in files.values()}
        for entry in content["annotations"]:
            category = str(entry["category_id"])
            outline = _box_outline(entry, corners) if _is_box(entry) else entry.get("segmentation")
            drawn = outline if entry.get("score") in (None, 1) else None
            images[files[str(entry["image_id"])]].append((categories.get(category, [category, category]), drawn))
    except InputError:
        raise
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{path} is not a complete COCO file ({type(error).__name__}: {error}). "
            "A file for one slide, such as QuPath's, goes in the sheet's `annotation` column."
        ) from None
    return images


def image_digests(path: str | Path) -> dict[str, str]:
    """A fingerprint of each image's annotations. Cached, because every cluster job parses the study."""

    def compute() -> dict[str, str]:
        content = load_json(path)
        images, sizes = by_image(content, path), stated_sizes(content)
        return {name: digest(shapes, sizes.get(name)) for name, shapes in images.items()}

    return cached("coco", [path], compute, key="with boxes and sizes")


def _parts(path: str) -> tuple[str, ...]:
    """macOS stores an accent apart from its letter."""
    return PurePosixPath(unicodedata.normalize("NFC", path)).parts


def shared_parts(name: str, file: str) -> int:
    """How many folders and names, from the end, an image's name has in common with a slide's path."""
    pairs = list(zip(reversed(_parts(name)), reversed(_parts(file)), strict=False))
    return next((count for count, (a, b) in enumerate(pairs) if a != b), len(pairs))


def _lies_elsewhere(name: str, file: str) -> bool:
    """Whether the name's folders exist beside the slide's, as `A/` does for `B/case1.tif`.

    Folders that do not exist there are from before the slides were moved, and do not matter.
    """
    parts, shared = _parts(name), shared_parts(name, file)
    if shared == len(parts):
        return False
    own = Path(os.path.abspath(file))
    depths = range(shared + 1, min(len(parts), len(own.parts) - 1) + 1)
    if PurePosixPath(name).is_absolute() or PureWindowsPath(name).is_absolute():
        depths = range(2, 3) if shared == 1 and len(parts) > 2 and len(own.parts) > 2 else range(0)
    folders = (own.parents[depth - 1].joinpath(*parts[-depth:-1]) for depth in depths)
    return any(os.path.isdir(folder) and os.path.realpath(folder) != os.path.realpath(own.parent) for folder in folders)


class ImageNames:
    """Finds a slide among a COCO file's images, by as much of its path as the two share."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_base: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for name in names:
            self._by_base[_parts(name)[-1:]].append(name)

    def find(self, file: str) -> str | None:
        shared = {name: shared_parts(name, file) for name in self._by_base.get(_parts(file)[-1:], [])}
        most = max(shared.values(), default=0)
        best = [name for name, count in shared.items() if count == most and not _lies_elsewhere(name, file)]
        if len(best) > 1:
            raise InputError(f"The COCO images {listing(best)} all fit {file}. Name them by their folders.")
        return best[0] if best else None

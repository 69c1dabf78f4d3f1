"""A COCO file that many slides share, and each slide's part of it."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from scanshift.cache import cached
from scanshift.digests import digest
from scanshift.errors import InputError, listing
from scanshift.spreadsheets import read_text

MAX_ANNOTATION_BYTES = 500_000_000

# For each image's file name, its annotations as ([category name, category id], segmentation).
Coco = dict[str, list[tuple[list[str], Any]]]


def load_json(path: str | Path) -> Any:
    try:
        return json.loads(read_text(Path(path), MAX_ANNOTATION_BYTES))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None


def by_image(content: Any, path: str | Path) -> Coco:
    try:
        categories = {str(entry["id"]): str(entry["name"]) for entry in content["categories"]}
        files = {str(entry["id"]): str(entry["file_name"]).replace("\\", "/") for entry in content["images"]}
        if len(files) < len(content["images"]):
            raise InputError(f"{path} gives one id to several images.")
        images: Coco = {name: [] for name in files.values()}
        for entry in content["annotations"]:
            category = str(entry["category_id"])
            names = [categories.get(category, category), category]
            images[files[str(entry["image_id"])]].append((names, entry.get("segmentation")))
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is not a complete COCO file ({type(error).__name__}: {error}). "
            "A file for one slide, such as QuPath's, goes in the sheet's `annotation` column."
        ) from None
    return images


def image_digests(path: str | Path) -> dict[str, str]:
    """A fingerprint of each image's annotations. Cached, because every cluster job parses the study."""

    def compute() -> dict[str, str]:
        return {name: digest(shapes) for name, shapes in by_image(load_json(path), path).items()}

    return cached("coco", [path], compute)


class ImageNames:
    """Finds a slide among a COCO file's images, by as much of its path as the two share."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_base: dict[str, list[str]] = defaultdict(list)
        for name in names:
            self._by_base[PurePosixPath(name).name].append(name)

    def find(self, file: str) -> str | None:
        parts = Path(file).parts[::-1]

        def shared(name: str) -> int:
            pairs = enumerate(zip(PurePosixPath(name).parts[::-1], parts, strict=False))
            return next((i for i, (a, b) in pairs if a != b), len(PurePosixPath(name).parts))

        candidates = self._by_base.get(parts[0], [])
        best = [name for name in candidates if shared(name) == max(map(shared, candidates))]
        if len(best) > 1:
            raise InputError(f"The COCO images {listing(best)} all fit {file}. Name them by their folders.")
        return best[0] if best else None

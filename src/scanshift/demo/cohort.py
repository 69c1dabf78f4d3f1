"""Writes the slides that a sheet lists, as pyramidal TIFFs with one COCO file."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile

from scanshift.base.digests import derive_seed
from scanshift.base.errors import InputError, listing
from scanshift.base.logs import progress
from scanshift.base.storage import whole
from scanshift.demo.scanners import SCANNERS, Scanner
from scanshift.demo.staged import STAGED, halved_section
from scanshift.demo.tissue import TEXTURES, Section, section
from scanshift.study.sheet import Slide

TILE = 128
SENSOR_NOISE = 1.0  # grey levels


def write_pyramid(path: str | Path, pixels: np.ndarray, mpp: float | None = None, *, levels: int = 3) -> None:
    """As the reference data set is stored: deflate tiles, and without `mpp` a meaningless 10 px/cm."""
    with whole(path) as scratch, tifffile.TiffWriter(scratch, bigtiff=True) as writer:
        for level in range(levels):
            resolution = 1e4 / mpp / 2**level if mpp else 10
            writer.write(
                pixels,
                photometric="rgb",
                tile=(TILE, TILE),
                compression="deflate",
                subfiletype=int(level > 0),
                resolution=(resolution, resolution),
                resolutionunit="centimeter",
                metadata=None,
            )
            height, width = (side // 2 for side in pixels.shape[:2])
            pixels = cv2.resize(pixels[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def scan(
    tissue: Section, scanner: Scanner, rng: np.random.Generator, *, affine_only: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """A section through one scanner, and the 2 x 3 map from the section's coordinates to the scan's."""
    factor = SCANNERS["cs2"].mpp / scanner.mpp
    side = round(len(tissue.pixels) * factor)
    factor = side / len(tissue.pixels)
    pixels = cv2.resize(tissue.pixels, (side, side), interpolation=cv2.INTER_LANCZOS4)
    sensed = pixels + SENSOR_NOISE * rng.standard_normal(pixels.shape, dtype=np.float32)
    pixels = scanner.recolour(sensed) if affine_only else scanner.imitate(sensed, rng)
    linear, offset = factor * np.eye(2), np.zeros(2)
    if scanner.rotated:
        pixels, linear, offset = np.rot90(pixels), factor * np.array([[0, 1], [-1, 0]]), np.array([0.0, side])
    left, top, right, bottom = rng.integers(0, side // 12 + 1, 4).tolist()
    glass = (255,) * 3 if scanner.rotated else tuple(np.median(pixels[:4].reshape(-1, 3), axis=0).tolist())
    framed = cv2.copyMakeBorder(
        np.ascontiguousarray(pixels), top, bottom, left, right, cv2.BORDER_CONSTANT, value=glass
    )
    return framed, np.column_stack([linear, offset + np.array([left, top])])


def _kinds(slide: Slide) -> list[str]:
    if slide.organ == "lung":
        return ["Lung"]
    lesion = slide.label or "SCC"
    if lesion not in (*TEXTURES, "benign"):
        raise InputError(
            f"No tissue can be generated for the label '{lesion}'; known: {listing(['benign', *TEXTURES])}."
        )
    return ["Dermis", "Epidermis"] if lesion == "benign" else ["Dermis", lesion, "Epidermis"]


def generate(
    slides: Sequence[Slide], side: int, coco_path: str | None, *, affine_only: bool = True, staged: bool = False
) -> None:
    if unknown := sorted({slide.scanner for slide in slides} - set(SCANNERS)):
        raise InputError(f"No slides can be generated for {listing(unknown)}; known: {listing(SCANNERS)}.")
    categories = {kind: number for number, kind in enumerate(TEXTURES, 1)}
    coco: dict[str, list[dict[str, Any]]] = defaultdict(list)
    coco["categories"] = [{"id": number, "name": kind} for kind, number in categories.items()]
    by_specimen = defaultdict(list)
    for slide in slides:
        by_specimen[slide.specimen].append(slide)
    for specimen, scans in progress(by_specimen.items(), "generating specimens"):
        tissue = halved_section(specimen, side) if staged else section(specimen, side, _kinds(scans[0]))
        for slide in scans:
            scanner = (STAGED if staged else SCANNERS)[slide.scanner]
            rng = np.random.default_rng(derive_seed(specimen, slide.scanner))
            pixels, affine = scan(tissue, scanner, rng, affine_only=affine_only)
            write_pyramid(slide.file, pixels, scanner.mpp)
            image = len(coco["images"]) + 1
            coco["images"].append(
                {"id": image, "file_name": slide.path, "width": pixels.shape[1], "height": len(pixels)}
            )
            for kind, outline in tissue.regions:
                points = (outline @ affine[:, :2].T + affine[:, 2]).round(2).ravel().tolist()
                entry = {"image_id": image, "category_id": categories[kind], "segmentation": [points]}
                coco["annotations"].append({"id": len(coco["annotations"]) + 1, **entry})
    if coco_path:
        with whole(coco_path) as scratch:
            scratch.write_text(json.dumps(coco))

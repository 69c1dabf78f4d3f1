"""From slides to an index of patches, with an account of what was dropped and why."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scanshift.base.digests import derive_seed
from scanshift.base.errors import DamagedSlides, InputError, UnreadableSlide, listing
from scanshift.base.keys import SettingsKey, stage_key
from scanshift.base.logs import progress
from scanshift.base.rows.cohort import Damaged, SlideFacts
from scanshift.base.slide_cache import NO_CACHE, Entry, SlideCache, entry_name
from scanshift.base.storage import Findings, merge, note
from scanshift.slides.annotations import Annotations, annotations_of
from scanshift.slides.grid import Tiling, grid, is_precut, patch_extent
from scanshift.slides.labels import NO_LABEL, class_regions, label_grid
from scanshift.slides.pictures import picture, tiling_pictures
from scanshift.slides.pixels import read_patches
from scanshift.slides.reader import SlideReader
from scanshift.slides.tissue import mask_shares, scanned_mask, tissue_mask
from scanshift.study.cohort import Cohort, class_of
from scanshift.study.settings import Classes, Patches
from scanshift.study.sheet import Slide

BOX = ["x", "y", "extent"]
REASONS = ("background", "unlabelled", "over_cap")
THUMBNAIL_PIXELS_A_PATCH = 16
THUMBNAIL_SIDES = (512, 4096)
CLOSED_GAP = 0.4  # of a patch's side
OVERVIEWS = 6  # slides a scanner that are pictured, besides as many again that gave no patch


def tile_slide(
    reader: SlideReader,
    patches: Patches,
    classes: Classes,
    annotations: Annotations | None = None,
    label: str | None = None,
    *,
    all_tissue: bool = False,
) -> Tiling:
    """An annotated slide gives its labelled patches; with `all_tissue`, its unlabelled tissue too."""
    extent = patch_extent(reader, patches)
    area = reader.scanned
    across, down = (grid(length, extent) for length in area.size)
    xs, ys, shape = area.corner[0] + across, area.corner[1] + down, (len(down), len(across))
    tiling = Tiling(area, xs, ys, extent, np.full(shape, NO_LABEL), np.full(shape, "", dtype=object))
    is_tissue = is_scanned = np.ones(shape, dtype=bool)
    if not is_precut(reader, patches):
        low, high = (max(area.size) / side for side in reversed(THUMBNAIL_SIDES))
        tiling.thumbnail, tiling.scale = reader.thumbnail(max(low, min(high, extent / THUMBNAIL_PIXELS_A_PATCH)))
        tiling.tissue = tissue_mask(tiling.thumbnail, patches.tissue_threshold, CLOSED_GAP * extent / tiling.scale)
        scanned, tissue = (
            mask_shares(mask, tiling.scale, across, down, extent)
            for mask in (scanned_mask(tiling.thumbnail), tiling.tissue)
        )
        is_scanned = scanned > 0
        is_tissue = is_scanned & (tissue >= patches.min_tissue_share)

    wanted = is_tissue
    if annotations is not None and classes and tiling.labels.size:
        regions = class_regions(annotations.shapes, classes)
        tiling.labels = label_grid(regions, xs, ys, extent, patches.min_label_share)
        wanted = (is_scanned & (tiling.labels != NO_LABEL)) | (is_tissue & all_tissue)
    elif label and classes:
        name = class_of(classes, label)
        tiling.labels[:] = list(classes).index(name) if name else NO_LABEL
        wanted = is_tissue & bool(name)
    tiling.dropped[~wanted] = np.where(is_tissue, "unlabelled", "background")[~wanted]
    return tiling


@dataclass(frozen=True)
class _Tiler:
    """Tiles the slides of one cohort. An entry holds a slide's cells, its facts, and its pictures if any were made."""

    cohort: Cohort
    patches: Patches
    classes: Classes
    all_tissue: bool
    cache: SlideCache

    def entry(self, slide: Slide, ordinal: int, *, pictured: bool, verified: bool) -> Entry:
        """With `verified`, every patch was decoded."""
        name = self._name(slide, ordinal)
        entry = self.cache.get(name)
        if entry and (entry.about["pictures"] or not pictured) and (entry.about["verified"] or not verified):
            return entry
        with SlideReader(slide.file, self.patches, slide.mpp) as reader:
            entry = self._tile(reader, slide, ordinal, pictured=pictured, verified=verified)
        self.cohort.refuse_if_replaced(slide.path)
        if verified or not is_precut(reader, self.patches):  # whose header is as quickly read as an entry
            self.cache.put(name, entry)
        return entry

    def _name(self, slide: Slide, ordinal: int) -> str:
        if self.cache.folder is None:
            return ""
        own = self.cohort.pixels_of(slide.path), self.cohort.shapes[slide.path], slide.label, slide.specimen, ordinal
        settings = SettingsKey(self.patches), self.classes, self.all_tissue, bool(self.cohort.coco)
        return entry_name("tiles", stage_key("tile"), own, settings)

    def _tile(self, reader: SlideReader, slide: Slide, ordinal: int, *, pictured: bool, verified: bool) -> Entry:
        patches, classes = self.patches, self.classes
        annotations = annotations_of(slide, self.cohort.coco, reader.origin)
        tiling = tile_slide(reader, patches, classes, annotations, slide.label, all_tissue=self.all_tissue)
        # Seeded by the specimen and not by the scanner, so that identical scans give identical patches.
        rng = np.random.default_rng(derive_seed("tile", slide.specimen, ordinal))
        kept = np.flatnonzero(tiling.dropped == "")
        tiling.dropped.flat[rng.permutation(kept)[patches.max_per_slide or len(kept) :]] = "over_cap"
        boxes, codes = tiling.kept()
        turns = rng.integers(8, size=len(boxes)) if patches.orientation == "random" else np.zeros(len(boxes), int)
        if verified:
            deque(read_patches(reader, pd.DataFrame(boxes, columns=BOX), patches.size), maxlen=0)
        background, unlabelled, over_cap = (int((tiling.dropped == reason).sum()) for reason in REASONS)
        facts: SlideFacts = {
            "width": reader.scanned.size[0],
            "height": reader.scanned.size[1],
            "mpp": reader.mpp,
            "icc": reader.has_icc,
            "annotated": annotations is not None and bool(classes),
            "skipped_shapes": annotations.skipped if annotations else 0,
            "kept": len(boxes),
            "background": background,
            "unlabelled": unlabelled,
            "over_cap": over_cap,
            "decoder": reader.decoder,
            "interpolated": reader.interpolates(tiling.extent / patches.size),
        }
        pictures = []
        if tiling.thumbnail is not None and (pictured or not len(boxes)):
            pictures = [picture(kind, image) for kind, image in tiling_pictures(tiling).items()]
        about = {"facts": facts, "pictures": pictures, "verified": verified}
        return Entry(about, {"boxes": boxes, "codes": codes, "turns": turns})


def _about(slide: Slide) -> SlideFacts:
    return {
        "scanner": slide.scanner,
        "path": slide.path,
        "specimen": slide.specimen,
        "unit": slide.unit,
        "split": slide.split,
    }


def _findings(tiled: dict[Slide, Entry], pictured: Sequence[Slide]) -> Findings:
    empty = [slide for slide, entry in tiled.items() if not entry.about["facts"]["kept"]]
    shown = [slide for slide in dict.fromkeys([*pictured, *empty]) if slide in tiled and tiled[slide].about["pictures"]]
    return {
        "slides": [_about(slide) | entry.about["facts"] for slide, entry in tiled.items()],
        "pictures": [
            image | {"scanner": slide.scanner, "specimen": slide.specimen, "title": slide.path}
            for slide in shown[: 2 * OVERVIEWS]
            for image in tiled[slide].about["pictures"]
        ],
    }


def _skipped(cohort: Cohort, damaged: dict[Slide, str]) -> Findings:
    text = (
        f"{len(damaged)} of the {len(cohort.slides)} slides of scanner '{cohort.scanner}' cannot be read, and were "
        f"left out: {listing(slide.path for slide in damaged)}. Where a verdict needs them, they count as failed scans."
    )
    rows = [
        Damaged(
            scanner=slide.scanner,
            path=slide.path,
            specimen=slide.specimen,
            unit=slide.unit,
            split=slide.split,
            reason=reason,
        )
        for slide, reason in damaged.items()
    ]
    return merge([{"damaged": rows}, note(text)])


def tile_cohort(
    cohort: Cohort,
    patches: Patches,
    classes: Classes,
    *,
    all_tissue: bool = False,
    threads: int = 1,
    skip_damaged: bool = False,
    cache: SlideCache = NO_CACHE,
) -> tuple[pd.DataFrame, Findings]:
    """The index of a scanner's patches. With `skip_damaged`, each is decoded now, so that no later job meets damage."""
    ordinals = pd.Series([slide.specimen for slide in cohort.slides]).pipe(lambda ids: ids.groupby(ids).cumcount())
    tiler = _Tiler(cohort, patches, classes, all_tissue, cache)

    def tile_all(verified: bool) -> tuple[dict[Slide, Entry], dict[Slide, str]]:
        tiled, damaged = {}, {}
        with ThreadPoolExecutor(threads) as pool:
            futures = {
                slide: pool.submit(tiler.entry, slide, ordinal, pictured=number < OVERVIEWS, verified=verified)
                for number, (slide, ordinal) in enumerate(zip(cohort.slides, ordinals.tolist(), strict=True))
            }
            for slide, future in progress(futures.items(), f"tiling {cohort.scanner}"):
                try:
                    tiled[slide] = future.result()
                except UnreadableSlide as error:
                    damaged[slide] = str(error)
        return tiled, damaged

    if cohort.coco:  # parse the shared file once, before threads race to do so
        annotations_of(cohort.slides[0], cohort.coco)
    tiled, damaged = tile_all(verified=skip_damaged)
    if damaged and not (skip_damaged and tiled):
        raise DamagedSlides(*tile_all(verified=True)[1].values())  # with those that later jobs would have found
    findings = _findings(tiled, cohort.slides[:OVERVIEWS]) | (_skipped(cohort, damaged) if damaged else {})

    slides = pd.DataFrame(findings["slides"])
    if not slides["kept"].any():
        counts = ", ".join(f"{slides[reason].sum()} {reason}" for reason in REASONS[:2])
        raise InputError(
            f"Scanner '{cohort.scanner}' is left with no patches (dropped: {counts}) in {listing(slides['path'])}. "
            "Check `classes`, `patches.size`, `patches.mpp` and `patches.min_tissue_share`."
        )
    index = slides.loc[slides.index.repeat(slides["kept"]), ["scanner", "path", "specimen", "unit", "split"]]
    boxes, codes, turns = (
        np.concatenate([entry.arrays[name] for entry in tiled.values()]) for name in ("boxes", "codes", "turns")
    )
    labels = np.array([*classes, None], dtype=object)[codes]
    index = index.reset_index(drop=True).assign(**dict(zip(BOX, boxes.T, strict=True)), label=labels, turn=turns)
    return index.astype({"label": "string"}), findings

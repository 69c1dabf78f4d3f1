"""The same tissue, cut from two scanners' scans of each specimen that they share."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import cast

import cv2
import numpy as np
import pandas as pd

from scanshift.base.errors import DamagedSlides, UnreadableSlide
from scanshift.base.keys import SettingsKey, stage_key
from scanshift.base.logs import progress
from scanshift.base.rows.attachments import Picture
from scanshift.base.rows.matched import RegistrationRow
from scanshift.base.sampling import cap_per_specimen, subset
from scanshift.base.slide_cache import NO_CACHE, Entry, SlideCache, entry_name
from scanshift.base.storage import Findings
from scanshift.slides.annotations import annotations_of
from scanshift.slides.grid import is_precut
from scanshift.slides.matched_pixels import MAP_COLUMNS, MatchedPixels
from scanshift.slides.pictures import fitted, mosaic, picture
from scanshift.slides.reader import SlideReader
from scanshift.slides.registration import (
    IDENTITY,
    Registration,
    apply,
    cut,
    from_features,
    from_polygons,
    normalised,
    refine,
)
from scanshift.slides.stores import write_store
from scanshift.study.cohort import Cohort
from scanshift.study.config import Matching
from scanshift.study.settings import Patches
from scanshift.study.sheet import Slide

PROBES = 16  # patches that a registration is checked on
OVERLAYS = 3
MAPS = 12
SHOWN_PAIRS = 4
REGISTERED = "registered"


def partners(fixed: Cohort, moving: Cohort) -> dict[str, Slide | None]:
    """For each slide of a shared specimen, the other scanner's: its only one, or the one of the same name."""

    def name(slide: Slide) -> str:
        return Path(slide.file).stem.replace(slide.scanner, "")

    own, others = defaultdict[str, list[Slide]](list), defaultdict[str, list[Slide]](list)
    for slides, cohort in ((own, fixed), (others, moving)):
        for slide in cohort.slides:
            slides[slide.specimen].append(slide)
    found: dict[str, Slide | None] = {}
    for specimen in own.keys() & others.keys():
        named = defaultdict(list)
        for other in others[specimen]:
            named[name(other)].append(other)
        for slide in own[specimen]:
            fits = others[specimen] if len(own[specimen]) == len(others[specimen]) == 1 else named[name(slide)]
            found[slide.path] = fits[0] if len(fits) == 1 else None
    return found


def _candidates(
    readers: list[SlideReader], slides: list[Slide], coco: str | None, patches: Patches
) -> Iterator[tuple[str, np.ndarray]]:
    if is_precut(readers[0], patches):
        yield "as cut", IDENTITY
        return
    a, b = (annotations_of(slide, coco, reader.origin) for slide, reader in zip(slides, readers, strict=True))
    if a and b and (affine := from_polygons(a.shapes, b.shapes)) is not None:
        yield "polygons", affine
    yield from (("features", affine) for affine in from_features(readers[0], readers[1], patches.tissue_threshold))


def register(
    readers: list[SlideReader], slides: list[Slide], coco: str | None, cells: np.ndarray, patches: Patches, limit: float
) -> Registration:
    """The first map whose residual is within `limit`, or else the best that was tried."""
    cells = subset(cells, PROBES)
    probes = [readers[0].read_row([x], y, extent, patches.size)[0] for x, y, extent in cells]
    best = Registration("features", np.full((2, 3), np.nan), np.inf)
    for method, affine in _candidates(readers, slides, coco, patches):
        best = min(refine(method, affine, cells, probes, readers[1]), best, key=lambda tried: tried.residual)
        if best.residual <= limit:
            break
    return best


def _describe(registration: Registration, limit: float) -> RegistrationRow:
    if registration.residual > limit:
        found = np.isfinite(registration.residual)
        status = "residual too large" if found else "no common tissue found"
        return {"method": registration.method, "status": status, "residual": registration.residual if found else None}
    (a, b, c), (d, e, f) = registration.affine
    return {
        "method": registration.method,
        "status": REGISTERED,
        "residual": registration.residual,
        "rotation": np.degrees(np.arctan2(d, a)),
        "scale": np.sqrt(abs(a * e - b * d)),
        "mirrored": a * e < b * d,
        "a": a,
        "b": b,
        "c": c,
        "d": d,
        "e": e,
        "f": f,
    }


def overlay(readers: list[SlideReader], affine: np.ndarray) -> np.ndarray:
    """One scan in magenta and the other in green: where they agree, tissue is grey."""
    (image, scale), (other, other_scale) = (reader.overview(600) for reader in readers)
    linear = affine[:, :2] * scale / other_scale
    corner = apply(affine, np.array(readers[0].scanned.corner)) - readers[1].scanned.corner
    between = np.column_stack([linear, corner / other_scale + linear.sum(axis=1) / 2 - 0.5])
    moved = cv2.warpAffine(
        normalised(other), between, image.shape[1::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    )
    return 255 - np.stack([moved, normalised(image), moved], axis=2)


class _Matcher:
    """Registers the slides of two cohorts, a pair at a time. An entry holds a pair's row and the cells that it kept."""

    def __init__(self, fixed: Cohort, moving: Cohort, patches: Patches, settings: Matching, cache: SlideCache) -> None:
        self.fixed, self.moving, self.patches, self.settings, self.cache = fixed, moving, patches, settings, cache
        self.pictures: dict[str, list[Picture]] = defaultdict(list)

    @contextmanager
    def _readers(self, slides: list[Slide]) -> Iterator[list[SlideReader]]:
        with ExitStack() as stack:
            yield [stack.enter_context(SlideReader(slide.file, self.patches, slide.mpp)) for slide in slides]
        for cohort, slide in zip((self.fixed, self.moving), slides, strict=True):
            cohort.refuse_if_replaced(slide.path)

    def _name(self, slides: list[Slide], *parts: object) -> str:
        if self.cache.folder is None:
            return ""
        own = [
            (cohort.pixels_of(slide.path), cohort.shapes[slide.path])
            for cohort, slide in zip((self.fixed, self.moving), slides, strict=True)
        ]
        settings = SettingsKey(self.patches), SettingsKey(self.settings)
        return entry_name("matches", stage_key("matching"), own, *settings, *parts)

    def pair(self, slides: list[Slide], cells: np.ndarray, chosen: np.ndarray) -> tuple[RegistrationRow, np.ndarray]:
        """The registration on a slide's `cells`, and which of the `chosen` ones the other scan covers."""
        limit = self.settings.max_residual

        def compute() -> Entry:
            with self._readers(slides) as readers:
                found = register(readers, slides, self.fixed.coco, cells, self.patches, limit)
                covered = [
                    found.residual <= limit and cut(readers[1], found.affine, cell, self.patches.size) is not None
                    for cell in chosen
                ]
            about = {"row": _describe(found, limit), "precut": is_precut(readers[0], self.patches)}
            return Entry(about, {"covered": np.array(covered, dtype=bool), "affine": found.affine})

        entry = self.cache.keep(self._name(slides, cells.tobytes(), chosen.tobytes()), compute)
        covered = entry.arrays["covered"]
        if covered.any() and not entry.about["precut"]:
            self._picture(slides, entry.arrays["affine"])
        return {**entry.about["row"], "patches": int(covered.sum())}, covered

    def _picture(self, slides: list[Slide], affine: np.ndarray) -> None:
        def draw(kind: str) -> Entry:
            with self._readers(slides) as readers:
                if kind == "overlay":
                    return Entry(dict(picture(kind, fitted(overlay(readers, affine)))))
                return Entry(dict(picture(kind, fitted(readers[0].overview(300)[0], 300), area=readers[0].scanned)))

        wanted = {"overlay": (OVERLAYS, slides[0].specimen)}
        if slides[0].split == "test":
            wanted["map"] = MAPS, slides[0].path
        for kind, (most, title) in wanted.items():
            if len(self.pictures[kind]) < most:
                entry = self.cache.keep(self._name(slides, kind, affine.tobytes()), partial(draw, kind))
                self.pictures[kind].append(cast(Picture, entry.about | {"title": title}))


def register_cohorts(
    index: pd.DataFrame,
    fixed: Cohort,
    moving: Cohort,
    patches: Patches,
    settings: Matching,
    *,
    skip_damaged: bool = False,
    cache: SlideCache = NO_CACHE,
) -> tuple[pd.DataFrame, Findings]:
    """The rows of `index` that have a match, each with the other slide's path and the map onto it."""
    partner = partners(fixed, moving)
    index = index[index["path"].isin(list(partner))].reset_index(drop=True)
    cells, rows_of = index[["x", "y", "extent"]].to_numpy(float), index.groupby("path").indices
    sampled = index.iloc[cap_per_specimen(index, settings.max_per_specimen)]
    matcher = _Matcher(fixed, moving, patches, settings, cache)
    registrations: list[RegistrationRow] = []
    kept: list[int] = []
    problems: list[str] = []
    for name, chosen in progress(list(sampled.groupby("path", sort=False)), f"matching {moving.scanner}"):
        slide, other = fixed.slide_at(str(name)), partner[str(name)]
        about: RegistrationRow = {"specimen": slide.specimen, "source_path": slide.path}
        if other is None:
            registrations.append({**about, "status": "no slide of the same name"})
            continue
        try:
            row, covered = matcher.pair([slide, other], cells[rows_of[name]], cells[chosen.index])
            kept += chosen.index[covered].tolist()
        except UnreadableSlide as error:
            problems += error.problems
            row = {"status": "damaged", "patches": 0}
        registrations.append({**about, "target_path": other.path, **row})
    if problems and not skip_damaged:
        raise DamagedSlides(*problems)
    maps = pd.DataFrame(registrations, columns=["source_path", *MAP_COLUMNS]).set_index("source_path")
    matched = index.iloc[kept].join(maps, on="path")
    pictures = [image for kind in matcher.pictures.values() for image in kind]
    if len(matched):
        first = matched[matched["path"] == matched["path"].iloc[0]].head(SHOWN_PAIRS)
        pairs = MatchedPixels(first, fixed, moving, patches)[np.arange(2 * len(first))]
        pictures.append(picture("matched", mosaic([pairs[::2], pairs[1::2]]), title=first["specimen"].iloc[0]))
    return matched, {"registration": registrations, "pictures": pictures}


def match(
    index: pd.DataFrame, fixed: Cohort, moving: Cohort, patches: Patches, settings: Matching, path: str | Path
) -> tuple[pd.DataFrame, Findings]:
    """Writes the pairs to `path`, each fixed patch followed by its match, and returns their rows of `index`."""
    matched, findings = register_cohorts(index, fixed, moving, patches, settings)
    write_store(path, MatchedPixels(matched, fixed, moving, patches))
    return matched, findings

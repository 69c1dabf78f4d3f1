"""Pictures of the specimens whose calls changed, as each of the two scanners shows them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from scanshift.base.errors import InputError
from scanshift.base.rows.acceptance import ChangedCall
from scanshift.base.rows.attachments import Picture, PictureAbout
from scanshift.base.storage import Findings
from scanshift.slides.arrays import PixelStore
from scanshift.slides.pictures import fitted, mosaic, picture
from scanshift.slides.reader import SlideReader
from scanshift.study.settings import Patches
from scanshift.study.sheet import Slide

KIND = "changed"
MAX_SPECIMENS = 6  # of one model and scanner
PATCHES_SHOWN = 3
THUMBNAIL = 240  # pixels


def _largest(changes: Iterable[ChangedCall], most: int) -> Iterator[PictureAbout]:
    """Each model's first few. `changed_calls` lists the largest change first."""
    seen = Counter[str]()
    for row in changes:
        seen[row["model"]] += 1
        if seen[row["model"]] <= most:
            yield {"model": row["model"], "source": row["source"], "target": row["target"], "specimen": row["specimen"]}


def changed_patches(
    findings: Findings, index: pd.DataFrame, pairs: PixelStore, scanners: Sequence[str], most: int = MAX_SPECIMENS
) -> Findings:
    """Of each specimen, the matched patches whose score fell most.

    `findings` has `changed_calls` and `disagreement`. `index` and `pairs` are the matched store of `scanners`.
    """
    places = ["specimen", "path", "x", "y"]
    flipped = pd.DataFrame(
        [row for row in findings.get("disagreement", []) if not row["agrees"]],
        columns=["model", *places, "score_change"],
    )
    flipped = flipped.merge(index[places].assign(pair=range(len(index))), on=places) if len(flipped) else flipped
    pictures: list[Picture] = []
    seen = [row for row in findings.get("changed_calls", []) if row["new_call"] != "failed"]
    for about in _largest(seen, most):
        own = flipped[(flipped["model"] == about["model"]) & (flipped["specimen"] == about["specimen"])]
        rows = own.nsmallest(PATCHES_SHOWN, "score_change")["pair"].to_numpy()
        for side, scanner in enumerate(scanners):
            pictures.append({**picture(KIND, mosaic([pairs[2 * rows + side]]), **about), "scanner": scanner})
    return {"pictures": pictures}


def changed_slides(
    changes: Iterable[ChangedCall], slides: Iterable[Slide], patches: Patches, most: int = MAX_SPECIMENS
) -> Findings:
    """Thumbnails for slide-level models. `slides` are both scanners' images; of a specimen's, the first is shown."""
    first = {(slide.scanner, slide.specimen): slide for slide in reversed(list(slides))}
    pictures: list[Picture] = []
    for about in _largest(changes, most):
        for scanner in (about["source"], about["target"]):
            if slide := first.get((scanner, about["specimen"])):
                try:
                    with SlideReader(slide.file, patches, slide.mpp) as reader:
                        image = fitted(reader.overview(THUMBNAIL)[0], THUMBNAIL)
                except InputError:
                    continue  # a damaged scan is listed as failed, and has no picture
                pictures.append({**picture(KIND, image, **about), "scanner": scanner})
    return {"pictures": pictures}

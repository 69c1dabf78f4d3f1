"""The scale at which a study's slides are cut."""

from functools import lru_cache

from scanshift.study.plan import Study
from scanshift.study.settings import Patches


def settled(study: Study, patches: Patches | None = None) -> Patches:
    """The study's `patches`, or the given ones, with a number or None in place of `mpp: auto`."""
    patches = patches or study.config.patches
    if patches.mpp != "auto":
        return patches
    return _from_headers(study, patches.model_dump_json(), study.count_absent_slides())


@lru_cache(maxsize=8)
def _from_headers(study: Study, patches_json: str, absent_slides: int) -> Patches:
    """`absent_slides` is only a key of the cache: the scale changes as generated or downloaded slides arrive."""
    from scanshift.slides.grid import with_scale  # which imports the slide readers

    return with_scale(Patches.model_validate_json(patches_json), study.task_slides)

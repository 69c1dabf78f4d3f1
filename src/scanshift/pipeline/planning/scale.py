"""The scale at which a study's slides are cut, and the filter that brings them to it."""

from functools import lru_cache

from scanshift.base.keys import FIRST_VERSION, study_keys
from scanshift.study.plan import Study
from scanshift.study.settings import FIRST_RESAMPLER, Patches


def _resampler(patches: Patches) -> str | None:
    """None stands for the first release's, whose keys name none."""
    is_kept = patches.resampler == "auto" and study_keys().begun_by == FIRST_VERSION
    return None if is_kept or patches.filter == FIRST_RESAMPLER else patches.filter


def settled(study: Study, patches: Patches | None = None) -> Patches:
    """The study's `patches`, or the given ones, with a value or None in place of each `auto`."""
    patches = patches or study.config.patches
    patches = patches.model_copy(update={"resampler": _resampler(patches)})
    if patches.mpp != "auto":
        return patches
    return _from_headers(study, patches.model_dump_json(), study.count_absent_slides())


@lru_cache(maxsize=8)
def _from_headers(study: Study, patches_json: str, absent_slides: int) -> Patches:
    """`absent_slides` is only a key of the cache: the scale changes as generated or downloaded slides arrive."""
    from scanshift.slides.grid import with_scale  # which imports the slide readers

    return with_scale(Patches.model_validate_json(patches_json), study.task_slides)

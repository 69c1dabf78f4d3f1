"""A scanner's table of features, for a study that starts from feature files and not from slides."""

from collections import Counter

import numpy as np
import pandas as pd

from scanshift.base.digests import derive_seed
from scanshift.base.errors import InputError, listing
from scanshift.base.logs import progress
from scanshift.base.rows import Findings
from scanshift.base.rows.cohort import SlideFacts
from scanshift.base.tables import with_matrix
from scanshift.models.slide_level.bags import bag_of
from scanshift.scores.feature_files import read_features
from scanshift.study.cohort import Cohort, class_of
from scanshift.study.settings import Classes

INDEX_COLUMNS = ["scanner", "path", "specimen", "unit", "split", "x", "y", "extent", "label"]


def sample_features(cohort: Cohort, classes: Classes, max_per_slide: int | None) -> tuple[pd.DataFrame, Findings]:
    """What tiling and encoding would give: at most `max_per_slide` patches of each file, with its row's label."""
    indexes, features = [], []
    slides: list[SlideFacts] = []
    ordinals = Counter[str]()
    for slide in progress(cohort.slides, f"reading the features of {cohort.scanner}"):
        # Seeded by the specimen and not by the scanner, so that identical files give identical patches.
        file = read_features(slide.file, max_per_slide, derive_seed("tile", slide.specimen, ordinals[slide.specimen]))
        ordinals[slide.specimen] += 1
        bag = bag_of(file, slide.path)
        about: SlideFacts = {
            "scanner": slide.scanner,
            "path": slide.path,
            "specimen": slide.specimen,
            "unit": slide.unit,
            "split": slide.split,
        }
        slides.append(about | {"mpp": slide.mpp, "kept": len(bag), "over_cap": file.n_patches - len(bag)})
        if len(bag):
            label = class_of(classes, slide.label) if slide.label else None
            indexes.append(bag.cells.assign(**about, label=label)[INDEX_COLUMNS])
            features.append(bag.features)
    if not features:
        paths = listing(slide.path for slide in cohort.slides)
        raise InputError(f"The feature files of scanner '{cohort.scanner}' hold no patches: {paths}.")
    index = pd.concat(indexes, ignore_index=True).astype({"label": "string"})
    return with_matrix(index, "feature", np.concatenate(features)), {"slides": slides}

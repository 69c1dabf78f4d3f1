"""A source's slide-level models on a target's held-out slides."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from scanshift.base.errors import InputError
from scanshift.base.logs import progress
from scanshift.base.tables import select, with_matrix
from scanshift.models.device import Device
from scanshift.models.slide_level.bags import Bags
from scanshift.models.slide_level.models import SlideModel


def predict_slides(models: Mapping[str, SlideModel], bags: Bags, device: Device, *, at_home: bool) -> pd.DataFrame:
    """A row for each model and test slide, and at home each validation slide too.

    The rows have `logit_k`, the model's kind of `output`, and with two classes `score_0`, on the scale of a cut-off.
    A slide without tissue has NaN. The models share an encoder, so each bag is read once.
    """
    index = bags.index[bags.index["split"].isin(["test", "val"] if at_home else ["test"])]
    sizes, values = [], {name: list[np.ndarray]() for name in models}
    for row in progress(list(index.index), f"slide-level models on {bags.scanner}"):
        bag = bags[row]
        sizes.append(len(bag))
        for name, model in models.items():
            values[name].append(model.read(bag.features, device, index["path"][row]).values)
    index = index.assign(n_patches=sizes)
    if not select(index, split="test")["n_patches"].any():
        raise InputError(f"The test slides of scanner '{bags.scanner}' gave no patch. Move others to `test`.")
    frames = []
    for name, model in models.items():
        own = np.array(values[name])
        frame = with_matrix(index.assign(model=name, output=model.output.value), "logit", model.as_logits(own))
        scores = model.as_scores(own)
        frames.append(frame.assign(score_0=scores if scores.ndim == 1 else np.nan))
    return pd.concat(frames, ignore_index=True)

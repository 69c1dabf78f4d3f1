"""Logits of a source's models on a target's held-out patches."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from scanshift.base.errors import InputError
from scanshift.base.sampling import SAMPLED_SPECIMENS, sample_specimens, subset
from scanshift.base.tables import with_matrix
from scanshift.models.classifier import Classifier
from scanshift.models.device import Device
from scanshift.models.feeding import Inputs
from scanshift.models.inference import MAX_ACTIVATIONS, recording, run
from scanshift.models.runner import Runner


def predict(
    models: Mapping[str, tuple[Classifier, Inputs]],
    index: pd.DataFrame,
    device: Device,
    *,
    at_home: bool,
    runner: Runner | None = None,
) -> tuple[pd.DataFrame, dict[str, dict[str, np.ndarray]]]:
    """Test patches are scored, and at home validation patches too, which set the confidence threshold.

    Also returns each model's pooled activations on a sample of the test patches. A model that is registered with
    `runner` goes through its cache.
    """
    scanner = index["scanner"][0]
    tested, validated = (np.flatnonzero(index["split"] == split) for split in ("test", "val"))
    if not len(tested):
        raise InputError(f"The test slides of scanner '{scanner}' gave no patch. Move others to `test`.")
    # Apart, because rounding follows a batch's size, and identical scans must give identical logits.
    further = [validated] if at_home and len(validated) else []
    frames, layers = [], {}
    for name, (classifier, inputs) in models.items():
        what = f"{name} on {scanner}"
        if runner and runner.knows(classifier):
            sample = tested[sample_specimens(index.iloc[tested], SAMPLED_SPECIMENS)]
            scored = [(rows, runner.outputs(classifier, rows, what, layers_of=sample)) for rows in (tested, *further)]
            layers[name] = dict(runner.layers(classifier, sample))
        else:
            with recording(classifier, subset(np.arange(len(tested)), MAX_ACTIVATIONS)) as layers[name]:
                scored = [(tested, run(classifier, inputs, device, tested, what))]
            scored += [(rows, run(classifier, inputs, device, rows)) for rows in further]
        for rows, logits in scored:
            frames.append(with_matrix(index.iloc[rows].drop(columns="turn").assign(model=name), "logit", logits))
    return pd.concat(frames), layers

"""Logits of a source's models on a target's held-out patches."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from scanshift.errors import InputError
from scanshift.models.classifier import Classifier
from scanshift.models.device import Device
from scanshift.models.feeding import Inputs
from scanshift.models.inference import MAX_ACTIVATIONS, recording, run
from scanshift.sampling import subset
from scanshift.tables import with_matrix


def predict(
    models: Mapping[str, tuple[Classifier, Inputs]], index: pd.DataFrame, device: Device, *, at_home: bool
) -> tuple[pd.DataFrame, dict[str, dict[str, np.ndarray]]]:
    """Test patches are scored, and at home validation patches too, which set the confidence threshold.

    Also returns each model's pooled activations on a sample of the test patches.
    """
    rows = np.flatnonzero(index["split"].isin(["val", "test"] if at_home else ["test"]))
    tested = np.flatnonzero(index["split"].to_numpy()[rows] == "test")
    if not len(tested):
        raise InputError(f"The test slides of scanner '{index['scanner'][0]}' gave no patch. Move others to `test`.")
    frames, layers = [], {}
    for name, (classifier, inputs) in models.items():
        with recording(classifier, subset(tested, MAX_ACTIVATIONS)) as layers[name]:
            logits = run(classifier, inputs, device, rows, f"{name} on {index['scanner'][0]}")
        frames.append(with_matrix(index.iloc[rows].drop(columns="turn").assign(model=name), "logit", logits))
    return pd.concat(frames), layers

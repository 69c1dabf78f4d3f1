"""A study whose sheet names files of features and not slides. The Snakefile imports this, so it must stay light."""

import os
from pathlib import Path

from scanshift.study.config import Config
from scanshift.study.config_files import DEFAULT_ENCODERS
from scanshift.study.settings import Encoder, Model

HDF5_SUFFIXES = (".h5", ".hdf5", ".h5ad")
NUMPY_SUFFIXES = (".npy", ".npz")
SUFFIXES = (*HDF5_SUFFIXES, ".pt", ".pth", *NUMPY_SUFFIXES)
UNNAMED = "features"  # the encoder's name, where the study gives none
STORED = Encoder(weights="feature files")


def is_feature_file(path: str | Path) -> bool:
    return os.path.splitext(path)[1].lower() in SUFFIXES


def reads_features(model: Model) -> bool:
    return model.level == "slide" or (model.network == "mlp" and not model.imported)


def with_stored_features(config: Config) -> Config:
    """The files' features stand in for the study's encoder, which is never loaded, and all models read them."""
    names = [UNNAMED] if config.encoders.keys() <= DEFAULT_ENCODERS.keys() else list(config.encoders)
    models = {
        name: model.model_copy(update={"encoder": names[0]}) if reads_features(model) else model
        for name, model in config.models.items()
    }
    return config.model_copy(update={"encoders": dict.fromkeys(names, STORED), "models": models})

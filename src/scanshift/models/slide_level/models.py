"""A slide-level model ready to score bags: opened from a user's file, or from a study's results."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow.parquet
import torch

from scanshift.base.errors import InputError, listing
from scanshift.base.storage import read_json, write_json
from scanshift.models.attention import SlideNetwork
from scanshift.models.classifier import Classifier, load_classifier, reference
from scanshift.models.device import CPU, Device
from scanshift.models.failures import brief
from scanshift.models.programs import Program, open_program, restore_program
from scanshift.models.slide_level.outputs import Output, are_probabilities, are_sigmoids, as_logits, as_scores
from scanshift.models.slide_level.programs import BagLayout, OwnNetwork, adapt, apparent_output, trial_values
from scanshift.models.weights import DESCRIPTION, weights_digest
from scanshift.study.settings import Model, Patches

OWN = "slide_program"  # the kind of a user's model in a study's results


class Reading(NamedTuple):
    values: np.ndarray  # the network's outputs as they are. NaN for a bag without patches
    attention: np.ndarray | None  # a weight for each patch, if the network gives them


@dataclass
class SlideModel:
    """Scores one slide at a time, in float32, from the features of all its patches."""

    name: str  # for messages
    network: SlideNetwork
    n_features: int
    n_outputs: int
    output: Output
    description: dict[str, Any] = field(default_factory=dict)  # in a study's results, its `model.json`

    @classmethod
    def of(cls, classifier: Classifier, name: str = "abmil") -> Self:
        """Of what `train_attention` gives."""
        about, network = classifier.description, classifier.eval().body
        assert isinstance(network, SlideNetwork)
        return cls(name, network, about["n_in"], len(about["classes"]), Output.LOGITS, about)

    @property
    def classes(self) -> list[str]:
        """Empty for a file, which does not name its classes."""
        return self.description.get("classes", [])

    @torch.no_grad()
    def read(self, features: np.ndarray, device: Device = CPU, slide: str = "a slide") -> Reading:
        """`features` is patches x features, and `slide` is how messages call it."""
        if not len(features):
            return Reading(np.full(self.n_outputs, np.nan, np.float32), None)
        if features.shape[1] != self.n_features:
            raise InputError(
                f"{self.name} takes {self.n_features} features a patch, and {slide} has {features.shape[1]}. "
                "Use the encoder that it was trained with."
            )
        bag = torch.tensor(features, dtype=torch.float32, device=device.where)
        try:
            values, attention = self.network.to(device.where).read(bag)
        except Exception as error:  # the user's own code, or its runtime, may raise anything
            cause = brief(error)
            raise InputError(
                f"{self.name} fails on the {len(bag)} patches of {slide} ({cause}). It must take any number of patches."
            ) from error
        if not values.isfinite().all():
            raise InputError(f"{self.name} gives NaN or infinity for {slide}, which has {len(bag)} patches.")
        return Reading(values.cpu().numpy(), None if attention is None else attention.cpu().numpy())

    def as_logits(self, values: np.ndarray) -> np.ndarray:
        """Slides x classes, from slides x outputs."""
        scored = values[~np.isnan(values).any(axis=1)]
        each_alone = scored.reshape(-1, 1) if self.output == Output.SIGMOIDS else scored
        if self.output in (Output.PROBABILITIES, Output.SIGMOIDS) and not are_probabilities(each_alone):
            raise InputError(
                f"{self.name} was taken to give probabilities, but its outputs run from {scored.min():.3g} to "
                f"{scored.max():.3g}. Set its `output` to `logits` or `score`."
            )
        order = self.description.get("order", slice(None))
        if self.output == Output.SIGMOIDS:
            return as_logits(values[:, order], self.output)
        return as_logits(values, self.output)[:, order]

    def as_scores(self, values: np.ndarray) -> np.ndarray:
        """The last class's score for each slide, or slides x classes of probabilities if there are more than two."""
        order = self.description.get("order", [])
        if self.output == Output.SIGMOIDS:
            self.as_logits(values)  # which refuses numbers outside 0 to 1
            return as_scores(values[:, order or slice(None)], self.output)
        if order == sorted(order):
            return as_scores(values, self.output)
        return as_scores(self.as_logits(values), Output.LOGITS)

    def scores(self, bags: Iterable[np.ndarray], device: Device = CPU) -> np.ndarray:
        """As `as_scores`, for each bag of patches x features. A bag without patches gets NaN."""
        values = [self.read(features, device).values for features in bags]
        return self.as_scores(np.reshape(values, (-1, self.n_outputs)))


def _from_network(name: str, network: OwnNetwork, n_features: int, output: str) -> SlideModel:
    trials = trial_values(network, n_features)
    meaning = apparent_output(trials) if output == "auto" else Output(output)
    if meaning == Output.PROBABILITIES and are_sigmoids(trials) and not are_probabilities(trials):
        meaning = Output.SIGMOIDS
    if meaning == Output.SCORE and trials.shape[1] > 1:
        raise InputError(f"{name} gives {trials.shape[1]} numbers for a slide, and a `score` is one.")
    return SlideModel(name, network, n_features, trials.shape[1], meaning)


def open_model(source: str | Path, n_features: int, *, factory: str | None = None, output: str = "auto") -> SlideModel:
    """Open a slide-level model, and try it on random features.

    Parameters
    ----------
    source
        An exported program (`.pt2`), an ONNX file, or a slide-level model's folder in a study's results.
        With `factory`, the checkpoint to load into its network.
    n_features
        How many features each patch has.
    factory
        `package.module:function`, which returns the network.
    output
        `logits`, `probabilities` (of a softmax, or of a sigmoid for each class) or `score`. With `auto`, one number
        is the score as it is, and several are logits unless they stay within 0 to 1.

    Examples
    --------
    >>> model = open_model("examples/model.onnx", 16)
    >>> model.scores([np.zeros((49, 16), "float32")]).round(3).tolist()
    [0.047]
    """
    if source and Path(source).is_dir():
        return load_slide_model(source)
    name = str(source or factory)
    network = adapt(open_program(source, factory=factory), n_features, name)
    return _from_network(name, network, n_features, output)


def open_own_model(model: Model, study_classes: list[str], n_features: int) -> tuple[SlideModel, Program]:
    """A study's `level: slide` model, with its outputs in the order of the study's classes."""
    name = str(model.checkpoint or model.factory)
    program = open_program(model.checkpoint, factory=model.factory, options=model.options, entry=model.entry)
    network = adapt(program, n_features, name)
    opened = _from_network(name, network, n_features, model.output)
    own = model.classes or study_classes
    classes = study_classes or own
    if max(opened.n_outputs, 2) != len(own):
        raise InputError(f"{name} has {opened.n_outputs} outputs, but {len(own)} classes are named. Set its `classes`.")
    if opened.output == Output.SCORE and own != classes:
        raise InputError(
            f"The score of {name} must rise with the study's last class. Put the study's `classes` in the order "
            f"{listing(own)}."
        )
    opened.description = {
        "kind": OWN,
        "level": "slide",
        "classes": classes,
        "order": [own.index(label) for label in classes],
        "n_in": n_features,
        "n_out": opened.n_outputs,
        "output": opened.output,
        "tried_for_sigmoids": True,
        "layout": asdict(network.layout),
        "source": name,
    }
    return opened, program


def import_slide_model(model: Model, study_classes: list[str], n_features: int, folder: Path, **about: Any) -> None:
    """Store a user's model in a study's results."""
    opened, program = open_own_model(model, study_classes, n_features)
    folder.mkdir()
    stored = {"program": program.save(folder), "sha256": weights_digest(folder)}
    write_json(folder / DESCRIPTION, opened.description | stored | about)


def width_of(source: str) -> int:
    """How many features a patch has, by an encoder's folder or a table of features."""
    if Path(source).is_dir():
        return read_json(Path(source, DESCRIPTION))["backbone"]["n_features"]
    return sum(name.startswith("feature_") for name in pyarrow.parquet.read_schema(source).names)


def about_features(encoder: str | None, patches: Patches | None, scaling: str, folder: Path) -> dict[str, Any]:
    """What a model's `folder` needs to be applied to slides. A study from feature files has none of it."""
    if not (encoder and patches):
        return {}
    return {"encoder": reference(encoder, folder), "patches": patches.model_dump(), "scaling": scaling}


def is_slide_model(folder: str | Path) -> bool:
    path = Path(folder, DESCRIPTION)
    return path.is_file() and read_json(path).get("level") == "slide"


def load_slide_model(folder: str | Path) -> SlideModel:
    """A model's folder in a study's results, whether it was trained there or brought."""
    if not is_slide_model(folder):
        raise InputError(f"{folder} is not the folder of a slide-level model, such as results/models/abmil/SCANNER.")
    about = read_json(Path(folder, DESCRIPTION))
    if about["kind"] != OWN:
        return SlideModel.of(load_classifier(folder), str(folder))
    network = OwnNetwork(restore_program(about["program"], folder), BagLayout(**about["layout"]))
    output = Output(about["output"])
    if output == Output.LOGITS and about["n_out"] > 1 and "tried_for_sigmoids" not in about:  # as 0.1.0 stored it
        output = Output.SIGMOIDS if are_sigmoids(trial_values(network, about["n_in"])) else output
    return SlideModel(str(folder), network, about["n_in"], about["n_out"], output, about)

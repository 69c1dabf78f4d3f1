"""Settings that the shift study and the calibration share. A field's docstring is its reference entry."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from scanshift.study.presets import Preset, find_preset, known_preset

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, Field(min_length=1)]

EXPONENT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+")  # such as 1e-5, which YAML 1.1 takes for text
FACTORY = re.compile(r".+:[^\W\d][\w.]*")
PROGRAM_SUFFIXES = (".pt2", ".onnx")
CHECKPOINT_SUFFIXES = (".safetensors", ".pt", ".pth", ".bin", ".ckpt", ".tar", ".torch")


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _typed(value: Any) -> Any:
    if isinstance(value, list):
        return [_typed(item) for item in value]
    if isinstance(value, dict):
        return {key: _typed(item) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    if EXPONENT.fullmatch(value):
        return float(value)
    try:
        return yaml.safe_load(value) if value else value
    except yaml.YAMLError:
        return value


def _factory(text: str) -> str:
    if not FACTORY.fullmatch(text):
        raise ValueError(f"write it as package.module:function; found '{text}'")
    return text


def is_program(path: str | None) -> bool:
    return (path or "").lower().endswith(PROGRAM_SUFFIXES)


OneOrMore = BeforeValidator(_as_list)
Names = Annotated[list[Name], OneOrMore]
Classes = dict[Name, Names]
Factory = Annotated[str, AfterValidator(_factory)]

ABMIL = "abmil"
ABMIL_DEFAULTS = {"level": "slide", "epochs": 20, "batch_size": 4, "learning_rate": 2e-4, "schedule": "cosine"}


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, coerce_numbers_to_str=True)


Resampler = Literal[
    "auto",
    "lanczos",
    "bicubic",
    "bilinear",
    "pillow_lanczos",
    "opencv_area",
    "opencv_cubic",
    "opencv_linear",
    "opencv_nearest",
]
FIRST_RESAMPLER = "pillow_lanczos"


class Patches(Settings):
    size: Annotated[int, Field(ge=16, le=2048)] = 224
    """Side of a patch in pixels."""
    mpp: Positive | Literal["auto"] | None = "auto"
    """µm per pixel of every patch. `null` keeps native pixels. `auto` takes the coarsest scanner's usual scale,
    by a sample of its slides, or native pixels if a scanner's first slide has no known scale."""
    min_label_share: Share = 0.25
    """Share of a patch that a class must cover to label it. With 0, any overlap does."""
    min_tissue_share: Share = 0.25
    """Share of tissue that a patch of an unannotated slide needs."""
    tissue_threshold: Share = 0.06
    """How much darker than the slide's own background, on a scale of 0 to 1, tissue is."""
    max_per_slide: Count | None = 2000
    """Most patches kept from one slide, drawn at random."""
    orientation: Literal["as_scanned", "random"] = "as_scanned"
    """`random` gives each patch a seeded quarter turn and flip, so that a rotated scan is no shift."""
    icc: Literal["ignore", "apply"] = "ignore"
    """Whether embedded ICC profiles convert pixels to sRGB, for tissue masks and patches alike."""
    pyramid: bool = True
    """Read from the nearest pyramid level. `false` resamples level 0: slower, but alike for every format."""
    resampler: Resampler | None = "auto"
    """The filter that brings patches to `mpp`. `lanczos`, `bicubic` and `bilinear` are Pillow's to two grey levels, and
    fast. Those of OpenCV match a pipeline that calls `cv2.resize`. `auto` is `lanczos`, but a study that version 0.1
    began keeps its `pillow_lanczos`, for which `null` stands too."""

    @classmethod
    def stored(cls, settings: Mapping[str, Any]) -> Self:
        """As a model's folder holds them. One that names no resampler is of version 0.1."""
        return cls.model_validate({"resampler": None, **settings})

    @property
    def filter(self) -> str:
        """The resampler by its own name."""
        return "lanczos" if self.resampler == "auto" else self.resampler or FIRST_RESAMPLER


class Loading(Settings):
    preset: Annotated[str, AfterValidator(known_preset)] | None = None
    """The recipe of a published encoder, for a local file or folder. `scanshift presets` lists them. A hub id is
    recognised without it."""
    pooling: Literal["class_token", "mean", "class_and_mean"] | None = None
    """How a transformer's last tokens become one vector. By default the preset's way, or the network's own."""
    random_weights: bool = False
    """Start from seeded random weights and download nothing."""
    input_size: Count | None = None
    """Side that patches are resized to. By default a transformer's own, and the patch's otherwise."""
    crop: Annotated[float, Field(gt=0, le=1)] | None = None
    """Share of a patch's side that the network sees, around the centre. By default the publisher's."""
    interpolation: Literal["bilinear", "bicubic"] | None = None
    """The filter that resizes patches to `input_size`. By default the publisher's."""
    as_published: bool | None = None
    """Follow the size, filter and crop that are published with the weights. By default transformers and trained
    classifiers do, except in a study that release 0.1.0 began."""
    entry: Name | None = None
    """Which of a checkpoint's networks to load: a key such as `ema`, or the start of its tensors' names."""
    mean: tuple[float, float, float] | None = None
    """RGB mean on a scale of 0 to 1, in place of the network's own."""
    std: tuple[Positive, Positive, Positive] | None = None
    """RGB standard deviation on a scale of 0 to 1, in place of the network's own."""
    options: dict[str, Annotated[Any, BeforeValidator(_typed)]] = {}
    """Further arguments of the architecture or factory, such as `init_values` for timm. They override a preset's."""

    def _require_preprocessing(self, path: str | None) -> None:
        if is_program(path) and not (self.preset or (self.mean and self.std)):
            raise ValueError(
                "an exported program does not carry its preprocessing: give `mean` and `std`. If it normalises "
                "its input itself, they are [0, 0, 0] and [1, 1, 1]"
            )
        if self.entry and is_program(path):
            raise ValueError("`entry` chooses within a checkpoint, and an exported program holds one network")
        if self.mean and max(self.mean) > 1:
            raise ValueError("`mean` is on a scale of 0 to 1: divide it and `std` by 255")


class Encoder(Loading):
    weights: str = ""
    """A timm name, a Hugging Face id, a folder with `config.json`, a checkpoint, or a `.pt2` or `.onnx` file.
    Required, unless there is a `preset` or a `factory`."""
    architecture: Name | None = None
    """The timm name of the network, where `weights` is a bare file."""
    factory: Factory | None = None
    """`package.module:function`, installed or beside the study. It is called with `options` and gives a torch
    module, into which `weights` is loaded."""

    @property
    def recipe(self) -> Preset | None:
        return find_preset(self.preset or self.weights)

    @model_validator(mode="before")
    @classmethod
    def _a_preset_names_its_repository(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("factory"):
            return given
        name = str(given.get("weights") or given.get("preset") or "")
        preset = find_preset(name)
        if not preset or "/" in name or "@" in name:
            return given
        # The repository of a network that a preset cuts short does not name the preset.
        return given | {"weights": preset.repository} | ({"preset": preset.name} if preset.without_stage else {})

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if not (self.weights or self.factory):
            raise ValueError("`weights` is required, unless there is a `preset` or a `factory`")
        if self.architecture and (self.factory or is_program(self.weights)):
            raise ValueError("`architecture` is a timm name for a checkpoint; a program or `factory` needs none")
        self._require_preprocessing(self.weights)
        return self


class Training(Settings):
    epochs: Count = 12
    """Passes over the training patches."""
    batch_size: Annotated[int, Field(ge=2)] = 64
    """Patches a step."""
    learning_rate: Positive = 1e-4
    """Adam's learning rate."""
    schedule: Literal["constant", "cosine"] = "constant"
    """`cosine` lowers the learning rate to 0 over training, which makes the last epoch's model steadier."""


class Trainable(Loading, Training):
    network: Name = "mlp"
    """`mlp`, or a timm name, Hugging Face id or folder to fine-tune. Under `models`, also `abmil`: a slide-level
    attention network, whose defaults are 20 epochs, 4 slides a step, and a cosine schedule from 0.0002."""
    weights: Name | None = None
    """A local file to start from, where `network` is a timm name."""
    hidden: Count = 512
    """Width of the hidden layer of an `mlp` or `abmil`."""
    restarts: Count = 3
    """Starts of an `mlp`, of which the one with the best last validation F1 is kept."""

    @property
    def backbone(self) -> Encoder | None:
        """The pretrained network that training starts from."""
        if self.network in ("mlp", ABMIL):
            return None
        architecture = self._architecture if self.weights else None
        return Encoder(weights=self.weights or self.network, architecture=architecture, **self._loading)

    @property
    def _architecture(self) -> str | None:
        return None if self.network in ("mlp", ABMIL) or find_preset(self.network) else self.network

    @property
    def _loading(self) -> dict[str, Any]:
        named = find_preset(self.network)
        loading = {key: getattr(self, key) for key in Loading.model_fields}
        return loading | {"preset": self.preset or (named.name if named else None)}

    @model_validator(mode="before")
    @classmethod
    def _a_preset_names_the_network(cls, given: Any) -> Any:
        return {"network": given["preset"]} | given if isinstance(given, dict) and given.get("preset") else given

    @model_validator(mode="after")
    def _can_be_trained(self) -> Self:
        if is_program(self.network) or is_program(self.weights):
            raise ValueError("an exported program cannot be fine-tuned: give it as a `checkpoint`, or under `encoders`")
        if self.network in ("mlp", ABMIL) and (self.preset or (self.pooling and not getattr(self, "imported", False))):
            raise ValueError("`preset` and `pooling` describe a pretrained network: give them to the encoder")
        self._require_preprocessing(None)
        return self


class Model(Trainable):
    encoder: Name | None = None
    """The encoder whose features a slide-level model reads, or an `mlp` instead of pixels. A study that starts
    from feature files needs none."""
    level: Literal["patch", "slide"] = "patch"
    """`slide`: the `checkpoint` takes the features of all of one slide's tissue, and scores the slide."""
    output: Literal["auto", "logits", "probabilities", "score"] = "auto"
    """What a `checkpoint` gives. With `auto`, numbers that stay within 0 to 1 are probabilities, of a softmax or
    of a sigmoid for each class. Others are logits, but a slide-level model's one number is its score as it is."""
    bag_size: Count | None = None
    """Most patches of one slide in a training step of `abmil`, drawn anew each time. Scoring always takes all."""
    remove_directions: Annotated[int, Field(ge=1, le=64)] | None = None
    """For an `mlp` on an encoder, or `abmil`: ignore so many main directions in which the other scanners move the
    features. They are learnt from rescans of training patients. Try 4."""
    checkpoint: Name | None = None
    """Your own trained classifier: a checkpoint for the timm `network` or the `factory`, a timm or Hugging Face
    folder, or a `.pt2` or `.onnx` file. Nothing is trained for it."""
    factory: Factory | None = None
    """`package.module:function`, installed or beside the study. It is called with `options` and gives your trained
    classifier as a torch module, into which `checkpoint` is loaded."""
    source: Name | None = None
    """The scanner that `checkpoint` was trained on. By default the study's `reference`."""
    cutoff: Annotated[float, Field(allow_inf_nan=False)] | None = None
    """With two classes, the score from which the second is called: its probability, or a slide-level model's own
    score. Losses and changed calls are judged there. By default the likeliest class is called."""
    protocol: Name | None = None
    """A protocol's file, by which this model is judged. Its cut-off is the model's, and its margins take the place of
    those under `acceptance`. Its subgroups are columns of the sheet, and its grades are the classes."""
    classes: Names = []
    """The classes in the order of `checkpoint`'s outputs. By default the study's."""

    @property
    def exported(self) -> bool:
        return is_program(self.checkpoint)

    @property
    def imported(self) -> bool:
        """Whether the user trained it."""
        return bool(self.checkpoint or self.factory)

    @property
    def trained(self) -> Encoder:
        """Where an imported model's network comes from."""
        return Encoder.model_construct(
            weights=self.checkpoint or "", factory=self.factory, architecture=self._architecture, **self._loading
        )

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_abmil(cls, given: Any) -> Any:
        return ABMIL_DEFAULTS | given if isinstance(given, dict) and given.get("network") == ABMIL else given

    def _check_level(self) -> None:
        built_in, own = self.network == ABMIL, self.level == "slide" and self.imported
        if built_in and (self.level != "slide" or self.imported or self.weights):
            raise ValueError("`abmil` is trained here on slides, and takes no `checkpoint`, `weights` or `level`")
        if self.level == "slide" and not (built_in or own):
            raise ValueError("`level: slide` needs your own `checkpoint`, or `network: abmil`")
        if self.encoder and self.level == "patch" and (self.network != "mlp" or self.imported):
            raise ValueError("`encoder` goes with `network: mlp`, `network: abmil` or `level: slide` only")
        if self.level == "slide" and (self.mean or self.std or self.input_size or self.crop or self.interpolation):
            raise ValueError("a slide-level model reads features: give `mean`, `std` and the resizing to its encoder")
        if self.output != "auto" and not self.imported:
            raise ValueError("`output` describes a `checkpoint`")
        if self.output == "score" and not own:
            raise ValueError("`output: score` goes with `level: slide` only")
        if self.output == "score" and self.cutoff is None:
            raise ValueError("`output: score` needs a `cutoff`")
        if self.remove_directions and self.imported:
            raise ValueError("`remove_directions` is for a head that is trained here: it harms a frozen one")
        if self.bag_size and not built_in:
            raise ValueError("`bag_size` goes with `network: abmil` only")

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        self._check_level()
        if self.weights and (self.network == "mlp" or self.imported):
            raise ValueError("`weights` needs a timm name as `network`, and no `checkpoint`")
        if self.imported != bool(self.source):
            raise ValueError("`checkpoint` and `source` (the scanner it was trained on) go together")
        if self.classes and not self.imported:
            raise ValueError("`classes` describes a `checkpoint`; trained models use the study's classes")
        if self.factory and self.exported:
            raise ValueError("an exported program needs no `factory`")
        if self.level == "slide":
            return self
        self._require_preprocessing(self.checkpoint)
        is_bare_file = (self.checkpoint or "").lower().endswith(CHECKPOINT_SUFFIXES)
        if is_bare_file and self.network == "mlp" and not self.factory:
            raise ValueError("give the timm name of `checkpoint`'s architecture as `network`, or a `factory`")
        return self

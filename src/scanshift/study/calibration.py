"""The `calibration` section of a study."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from scanshift.study.arms import ARMS, Images, arms_made_by
from scanshift.study.settings import Count, Name, Names, OneOrMore, Patches, Positive, Settings, Share, Trainable

if TYPE_CHECKING:
    Arm = str
else:
    Arm = Literal[tuple(ARMS)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]

GAN_ARMS = arms_made_by(Images.CYCLEGAN)
BASELINES = arms_made_by(Images.NORMALISER)
LOSSES = ("reconstruction", "cycle", "identity", "adversarial", "discriminator")


class Gan(Settings):
    width: Count = 16
    """Channels of the generator's first layer (64 at the paper's scale)."""
    downsamples: Annotated[int, Field(ge=0, le=4)] = 0
    """Halvings of the resolution inside the generator (2 at the paper's scale)."""
    blocks: Annotated[int, Field(ge=0)] = 1
    """Residual blocks of the generator (9 at the paper's scale)."""
    norm: Literal["none", "instance"] = "none"
    """Normalisation in the generator. `instance` makes a pixel's colour depend on the rest of its tile."""
    residual: bool = True
    """The generator predicts a change to its input rather than a new image."""
    discriminator_width: Count = 16
    """Channels of the PatchGAN's first layer (64 at the paper's scale)."""
    discriminator_layers: Annotated[int, Field(ge=1, le=5)] = 2
    """Halvings in the PatchGAN (3 gives the usual 70 px field)."""
    loss: Literal["least_squares", "minimax"] = "least_squares"
    """The adversarial loss."""
    cycle_weight: Weight = 10
    """Weight of the cycle loss."""
    identity_weight: Weight = 5
    """Weight of the identity loss."""
    reconstruction_weight: Weight = 1
    """Weight of the L1 term between a generator's input and output. It is logged even at 0."""
    learning_rate: Positive = 2e-4
    """Adam's learning rate, with beta1 0.5."""
    crop: Annotated[int, Field(ge=16)] = 32
    """Side of the random crops that the networks train on; at most the patch size."""
    batch_size: Count = 8
    """Crops a step from each site."""
    history: Annotated[int, Field(ge=0)] = 50
    """Earlier fakes that the discriminators keep seeing."""
    max_steps: Count = 3000
    """Training stops here even if it has not converged."""
    min_steps: Count = 1000
    """Training does not stop before this."""
    check_every: Count = 100
    """Steps between checkpoints, sample pictures and checks of convergence."""
    tolerance: Share = 0.03
    """Training has converged when the reconstruction term of the last three checks lies within this share."""


class ClassifierSettings(Trainable):
    network: Name = "resnet18.a1_in1k"
    """A timm name, Hugging Face id or folder to fine-tune, or `mlp`."""
    schedule: Literal["constant", "cosine"] = "cosine"
    """As for `models`. Arms are compared by small differences, which a constant rate's noise would hide."""
    stain_augmentation: Share = 0.05
    """Strength of the random change to haematoxylin and eosin in training. 0 or `false` switches it off."""
    flips: bool = True
    """Random flips and quarter turns in training."""

    @model_validator(mode="before")
    @classmethod
    def _switch(cls, given: Any) -> Any:
        if isinstance(given, dict):
            usual = cls.model_fields["stain_augmentation"].default
            value = {"false": 0, "off": 0, "true": usual, "on": usual}.get(str(given.get("stain_augmentation")).lower())
            if value is not None:
                return {**given, "stain_augmentation": value}
        return given


class Filter(Settings):
    min_sharpness: Weight = 0.12
    """Patches of a test slide that are less sharp are dropped as blurred. 0 keeps all."""
    max_pen_share: Share = 0.1
    """Patches of a test slide with more blue, green or black ink are dropped. 1 keeps all."""


class Calibration(Settings):
    source: Name
    """The scanner with labelled training slides (site A)."""
    target: Annotated[Names, Field(min_length=1)]
    """The new scanner (site B), or a list of them."""
    template_organ: Name
    """The `organ` of the target's unlabelled template slides."""
    organ: Name | None = None
    """The task's organ. By default, every row that is not a template."""
    arms: Annotated[list[Arm], OneOrMore] = [arm.name for arm in ARMS.values() if arm.by_default]
    """What to train; `none` always is. `ceiling` needs labelled training slides from the target.
    `no_reconstruction` is `cross_organ` without the reconstruction term."""
    validation_share: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Split the source's patients anew, stratified, with this share for validation. By default the sheet's
    `train` and `val` are used."""
    patches: Patches = Patches()
    """Keys given here replace those of the study's `patches`."""
    gan: Gan = Gan()
    """The CycleGAN. The defaults suit a CPU."""
    classifier: ClassifierSettings = ClassifierSettings()
    """The patch classifier, trained alike in every arm."""
    filter: Filter = Filter()
    """The blur and pen filter. A slide with a `mask` in the sheet uses that instead."""
    max_compared: Annotated[int, Field(ge=20)] = 1000
    """Most patches of a set in the colour metrics, the leakage audit, MMD and t-SNE."""

    def gan_of(self, arm: str) -> Gan:
        return self.gan.model_copy(update=ARMS[arm].gan_changes)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.source in self.target:
            raise ValueError(f"'{self.source}' is both the source and a target")
        if self.organ and self.organ.casefold() == self.template_organ.casefold():
            raise ValueError("`template_organ` must differ from `organ`; the `same_organ` arm needs no template")
        return self

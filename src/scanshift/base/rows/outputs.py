"""What models do on each scanner"""

from typing import Annotated, TypedDict

from scanshift.base.acceptance_terms import Decision, Step
from scanshift.base.rows.common import Cell, High, Label, Low, OfClass, Patches, PatchP, ShiftTest, Specimen, Units
from scanshift.base.terms import Harm, ShiftVerdict


class Summary(Cell, total=False):
    """For each model and other scanner: the verdict, the loss, its likely cause, and what to do next."""

    verdict: Annotated[ShiftVerdict, "The verdict of `bbsd`: whether the model's scores shift"]
    loss: Annotated[float, "What the model loses against its own scanner"]
    loss_low: Low
    loss_high: High
    loss_kind: Annotated[str, "Which score `loss` is of, and whether it was measured or estimated"]
    harmed: Annotated[bool, "Whether `harm` is shown or estimated. False does not mean that it was ruled out"]
    cause: Annotated[str | None, "The likely cause"]
    next_step: Annotated[str, "What to do, as a sentence"]
    step: Annotated[Step, "The same as a code"]
    harm: Annotated[Harm, "What is known of the loss"]
    decision: Annotated[Decision, "The verdict of `acceptance`"]
    changed: Annotated[float, "The share of calls that change on rescans, as in `acceptance`"]
    changed_low: Annotated[float, "Its one-sided lower limit"]
    changed_high: Annotated[float, "Its one-sided upper limit"]
    worst_class: Annotated[str, "The class that loses most; one whose loss is shown comes first"]
    class_loss: Annotated[float, "Its `loss` in `class_losses`"]
    class_loss_low: Low
    class_loss_high: High
    n_units: Annotated[int, "Test patients or specimens on the target; the labelled ones where the loss is measured"]


class Performance(Cell, total=False):
    """A model's scores on a scanner's labelled test patches, and their drops against its own scanner."""

    accuracy: Annotated[float, "Accuracy, with the classes weighted equally"]
    f1: Annotated[float, "Macro F1, with the classes weighted equally"]
    auc: Annotated[float, "The mean over classes of the AUC against the rest"]
    accuracy_low: Annotated[float, "The lower 95% limit of `accuracy`"]
    accuracy_high: High
    f1_low: Annotated[float, "The lower 95% limit of `f1`"]
    f1_high: High
    auc_low: Annotated[float, "The lower 95% limit of `auc`"]
    auc_high: High
    plain_accuracy: Annotated[float, "The share of patches called rightly"]
    plain_accuracy_low: Low
    plain_accuracy_high: High
    accuracy_drop: Annotated[float, "`accuracy` on the source less that on the target, over the classes of both"]
    accuracy_drop_low: Low
    accuracy_drop_high: High
    f1_drop: Annotated[float, "The same for `f1`"]
    f1_drop_low: Low
    f1_drop_high: High
    auc_drop: Annotated[float, "The same for `auc`"]
    auc_drop_low: Low
    auc_drop_high: High
    plain_accuracy_drop: Annotated[float, "The same for `plain_accuracy`"]
    plain_accuracy_drop_low: Low
    plain_accuracy_drop_high: High
    calibration_error: Annotated[float, "The expected gap between confidence and accuracy, in 15 bins"]
    invertible: Annotated[bool, "Whether the confusion matrix is. BBSD needs that on the model's own scanner"]
    n_patches: Patches
    n_units: Units


class ClassLoss(Cell, OfClass, total=False):
    """What each class loses at the model's cut-off. Of two classes, these are specificity and sensitivity.

    Patients weigh equally. The figures are those of `acceptance_measures`, wherever that has them.
    """

    source_recall: Annotated[float, "The share of the class's patches or slides that is called rightly on the source"]
    target_recall: Annotated[float, "The same on the target"]
    loss: Annotated[float, "The first less the second"]
    loss_low: Low
    loss_high: High
    n_units: Annotated[int, "Units that have the class, on the scanner with fewer"]


class Confusion(Cell, total=False):
    """Confusion matrices."""

    true: Annotated[str, "The true class"]
    predicted: Annotated[str, "The model's call"]
    patches: Patches
    share: Annotated[float, "Their share of the true class"]


class PredictedShare(Cell, OfClass, total=False):
    """How often each class is called, with or without labels."""

    share: Annotated[float, "The share of test patches"]


class Roc(Cell, OfClass, total=False):
    """Points of ROC curves, each class against the rest."""

    fpr: Annotated[float, "The false positive rate"]
    tpr: Annotated[float, "The true positive rate"]


class OutputTest(Cell, ShiftTest, total=False):
    """A variant of the test of a model's outputs: on its calls (hard), or at equal class mix."""


class BbsdRow(Cell, ShiftTest, OfClass, total=False):
    """Black-box shift detection (BBSD): whether a model's scores shift. `class` is the one that shifts most."""

    unfit: Annotated[bool, "Whether the model's confusion matrix is singular on its own scanner"]


class BbsdClass(Cell, OfClass, total=False):
    """BBSD by patch, for each class."""

    distance: Annotated[float, "The KS distance"]
    p_patch: PatchP


class ScoreQuantile(Cell, OfClass, total=False):
    """The distribution of the last class's score."""

    quantile: Annotated[float, "From 0 to 1"]
    score: Annotated[float, "The probability at that quantile"]


class Estimate(Cell, total=False):
    """Plain accuracy on the target, estimated without its labels."""

    method: Annotated[str, "`confidence` or `agreement`"]
    estimate: Annotated[float, "The estimated accuracy"]
    estimated_drop: Annotated[float, "The estimated loss against the source"]
    truth: Annotated[float, "The measured accuracy, where there are labels"]
    error: Annotated[float, "`estimate` less `truth`"]


class ShiftMeasure(TypedDict, total=False):
    """How well each measure of shift tracks the measured losses."""

    measure: Annotated[str, "The measure"]
    spearman: Annotated[float, "Its rank correlation with the drop in plain accuracy"]
    spearman_f1: Annotated[float, "The same with the drop in F1"]
    cells: Annotated[int, "The combinations of model, source and target behind them"]


Matrix = Annotated[str, "`f1`, `ks` or `mmd`"]


class Centric(TypedDict, total=False):
    """A matrix's rows (source-centric) or columns (target-centric), summarised."""

    metric: Matrix
    model: Annotated[str, "The model, or for MMD the encoder"]
    scanner: Annotated[str, "The source or the target"]
    mean: Annotated[float, "The mean over the other side. F1 includes the diagonal"]
    cv: Annotated[float, "The coefficient of variation"]


class Correlation(TypedDict, total=False):
    """Whether two networks find the same targets hard."""

    metric: Matrix
    source: Annotated[str, "The scanner over whose targets the correlation runs"]
    model_a: Annotated[str, "One network"]
    model_b: Annotated[str, "The other"]
    pearson: Annotated[float, "Pearson's correlation"]
    spearman: Annotated[float, "Spearman's correlation"]


class _OfMatrix(TypedDict, total=False):
    metric: Matrix


class Published(_OfMatrix, Cell, total=False):
    """The study's values beside those of Hinke 2025, where the config asks for them."""

    published: Annotated[float, "The thesis's value"]
    ours: Annotated[float, "This study's value"]


class SlideScore(Cell, OfClass, total=False):
    """Each test slide's score. Of two classes the second has a row, and of more, each."""

    specimen: Specimen
    unit: Annotated[str, "Its patient, or its specimen where no patient is named"]
    path: Annotated[str, "Its file, as the sheet gives it; of several, the first"]
    label: Label
    score: Annotated[float, "The class's probability, or the model's own score. Empty for a scan without tissue"]
    n_patches: Annotated[int, "The patches that the model saw"]


class Spread(TypedDict, total=False):
    """How results vary from seed to seed."""

    table: Annotated[str, "The table that the result comes from"]
    network: Annotated[str, "The model, extractor or arm"]
    source: Annotated[str, "The scanner that it was trained on"]
    target: Annotated[str, "The scanner that it is tested on"]
    detail: Annotated[str, "What else tells its rows apart"]
    metric: Annotated[str, "The column. `shift` is 1 for that verdict, so that its mean is a share of seeds"]
    mean: Annotated[float, "The mean over seeds"]
    sd: Annotated[float, "The standard deviation"]
    min: Annotated[float, "The least value"]
    max: Annotated[float, "The greatest value"]
    seeds: Annotated[int, "The number of seeds"]


class SeedTables(TypedDict, total=False):
    spread: list[Spread]


class OutputTables(TypedDict, total=False):
    summary: list[Summary]
    performance: list[Performance]
    class_losses: list[ClassLoss]
    confusion: list[Confusion]
    predicted_shares: list[PredictedShare]
    roc: list[Roc]
    bbsd: list[BbsdRow]
    bbsd_classes: list[BbsdClass]
    score_quantiles: list[ScoreQuantile]
    bbsd_hard: list[OutputTest]
    bbsd_equal_mix: list[OutputTest]
    estimates: list[Estimate]
    shift_measures: list[ShiftMeasure]
    source_centric: list[Centric]
    target_centric: list[Centric]
    correlations: list[Correlation]
    published: list[Published]
    slide_scores: list[SlideScore]

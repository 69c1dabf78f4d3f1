"""Every path that the workflow writes. They are public: add, but never rename."""

from string import Formatter

from scanshift.base.digests import slug
from scanshift.study.sources import After as After
from scanshift.study.sources import Input

RESULTS = "results"  # the root of the first seed; further seeds have theirs under results/seeds


class Pattern(str):
    """A path with wildcards. `at` fills them with the safe forms of users' names."""

    @property
    def wildcards(self) -> list[str]:
        return [name for _, name, _, _ in Formatter().parse(self) if name]

    def at(self, root: str = RESULTS, **names: str) -> Input:
        return Input(self.format(root=root, **{key: slug(name) for key, name in names.items()}))


WEIGHTS = Pattern("results/weights/{kind}/{network}")

INDEX = Pattern("results/patches/{scanner}.parquet")
TILING = Pattern("results/patches/{scanner}.json")
PIXELS = Pattern("results/patches/{scanner}.npy")
PIXEL_DIGEST = Pattern("results/patches/{scanner}.sha256")
TISSUE_INDEX = Pattern("results/tissue/{scanner}.parquet")
TISSUE_TILING = Pattern("results/tissue/{scanner}.json")

SHARD = Pattern("results/shards/patches/{scanner}/{shard}.json")
TISSUE_SHARD = Pattern("results/shards/tissue/{scanner}/{shard}.json")
FEATURES = Pattern("results/features/{encoder}/{scanner}.parquet")
FEATURE_LAYERS = Pattern("results/features/{encoder}/{scanner}.npz")
ENCODING = Pattern("results/features/{encoder}/{scanner}.json")
RECOLOURED = Pattern("results/recoloured/{encoder}/{scanner}.parquet")

MODEL = Pattern("{root}/models/{model}/{scanner}")
POOLED_MODEL = Pattern("{root}/models/pooled/all")
POOLED_FEATURES = Pattern("{root}/features/pooled/{scanner}.parquet")
POOLED_ENCODING = Pattern("{root}/pooled.json")
LOGITS = Pattern("{root}/predictions/{source}/{target}.parquet")
MODEL_LAYERS = Pattern("{root}/predictions/{source}/{target}.npz")
PREDICTION = Pattern("{root}/predictions/{source}/{target}.json")

SLIDE_LOGITS = Pattern("{root}/slide_predictions/{source}/{target}.parquet")
SLIDE_PREDICTION = Pattern("{root}/slide_predictions/{source}/{target}.json")
SLIDE_JUDGEMENT = Pattern("{root}/slide_judgement/{source}/{target}.json")
ATTENTION = Pattern("results/attention/{source}/{target}.json")

BBSD = Pattern("{root}/bbsd/{source}/{target}.json")
MMD = Pattern("results/mmd/{encoder}/{source}/{target}.json")
PAD = Pattern("{root}/pad/{extractor}.json")

APPEARANCE_VALUES = Pattern("results/appearance/scanners/{scanner}.parquet")
APPEARANCE = Pattern("results/appearance/scanners/{scanner}.json")
APPEARANCE_TESTS = Pattern("results/appearance/comparison.json")
MATCHED_INDEX = Pattern("results/matched/{source}/{target}.parquet")
MATCHED_PIXELS = Pattern("results/matched/{source}/{target}.npy")
REGISTRATION = Pattern("results/matched/{source}/{target}.json")
AGREEMENT = Pattern("{root}/agreement/{source}/{target}.json")
MATCHED_LOGITS = Pattern("{root}/agreement/{source}/{target}.parquet")
ACCEPTANCE = Pattern("{root}/acceptance/{source}/{target}.json")
GUIDE = Pattern("results/weights/correction/encoder")
DIRECTIONS = Pattern("results/directions/{encoder}/{scanner}.npy")
CORRECTIONS = Pattern("{root}/corrections/{source}/{target}")
CORRECTION_TRIALS = Pattern("{root}/corrections/{source}/{target}.json")
MODEL_CAUSES = Pattern("{root}/causes/{source}/{target}.json")
RANKING = Pattern("results/ranking/{encoder}.json")
PROJECTIONS = Pattern("results/projections.json")

CALIBRATION_INDEX = Pattern("results/calibration/patches/{role}/{scanner}.parquet")
CALIBRATION_TILING = Pattern("results/calibration/patches/{role}/{scanner}.json")
CALIBRATION_PIXELS = Pattern("results/calibration/patches/{role}/{scanner}.npy")
CALIBRATION_DIGEST = Pattern("results/calibration/patches/{role}/{scanner}.sha256")
TRANSLATOR = Pattern("{root}/calibration/translators/{arm}/{target}")
TRANSLATOR_FIT = Pattern("{root}/calibration/translators/{arm}/{target}.json")
CHECKPOINTS = Pattern("{root}/calibration/checkpoints/{arm}/{target}")
TRANSLATED = Pattern("{root}/calibration/translated/{arm}/{target}.npy")
NORMALISED = Pattern("results/calibration/translated/{arm}/{target}.npy")
TRAINED_ARM = Pattern("{root}/calibration/trained/{arm}/{scanner}")
ARM_MODEL = Pattern("{root}/calibration/models/{arm}/{scanner}")
ARM_LOGITS = Pattern("{root}/calibration/scores/{target}.parquet")
ARM_PATIENTS = Pattern("{root}/calibration/patients/{target}.parquet")
ARM_SCORING = Pattern("{root}/calibration/scores/{target}.json")
ARM_EVALUATION = Pattern("{root}/calibration/evaluation/{target}.json")
ARM_INSPECTION = Pattern("results/calibration/inspection/{target}.json")
ARM_AUDIT = Pattern("results/calibration/audit/{target}.json")

PRECISION = "results/.records/precision.json"
DESIGN = Pattern("results/design.json")
TABLE = Pattern("{root}/tables/{table}.csv")
PICTURES = Pattern("{root}/pictures.json")
DEVICES = Pattern("{root}/jobs.json")
SPREAD = Pattern("results/tables/spread.csv")
PROVENANCE = Pattern("results/provenance.json")
REPORT = Pattern("results/report.html")
OUTDATED_REPORT = Pattern("results/report.outdated.html")
VERDICTS = Pattern("results/verdicts.txt")
FIGURES = Pattern("results/figures")


def encoder_weights(encoder: str) -> Input:
    return WEIGHTS.at(kind="encoders", network=encoder)

# Cross-organ calibration.

from scanshift.pipeline.planning.calibration import (
    AttachFilter,
    AuditArms,
    EvaluateArms,
    InspectArms,
    ScoreArms,
    TrainArm,
)
from scanshift.pipeline.planning.translation import (
    FitTranslator,
    Normalise,
    PixelsCalibration,
    TileCalibration,
    Translate,
)


rule tile_calibration:
    input:
        inputs(TileCalibration),
    output:
        patches=paths.CALIBRATION_INDEX,
        findings=paths.CALIBRATION_TILING,
    log:
        TileCalibration.log(),
    conda:
        ENV
    threads: needs.readers
    resources:
        **needs.on_cpu,
        mem_mb=reader_memory,
        runtime=needs.growing_with_slides(15, per_gb=0.2),
    params:
        **spec(TileCalibration),
    script:
        "../../scripts/tile.py"


rule pixels_calibration:
    input:
        inputs(PixelsCalibration),
    output:
        pixels=paths.CALIBRATION_PIXELS,
        digest=paths.CALIBRATION_DIGEST,
    log:
        PixelsCalibration.log(),
    conda:
        ENV
    threads: needs.readers
    resources:
        **needs.on_cpu,
        mem_mb=reader_memory,
        runtime=needs.growing_with_slides(15, per_gb=1),
    params:
        **spec(PixelsCalibration),
    script:
        "../../scripts/pixels.py"


rule fit_translator:
    input:
        inputs(FitTranslator),
    output:
        generator=directory(paths.TRANSLATOR),
        findings=paths.TRANSLATOR_FIT,
    log:
        FitTranslator.log(),
    wildcard_constraints:
        arm=wanted_by(FitTranslator, "arm"),
        target=wanted_by(FitTranslator, "target"),
    conda:
        ENV
    threads: THREADS
    resources:
        **needs.on_gpu,
        mem_mb=NETWORK_MEMORY,
        runtime=needs.translator_minutes,
    params:
        **spec(FitTranslator),
    script:
        "../../scripts/fit_translator.py"


rule translate:
    input:
        inputs(Translate),
    output:
        paths.TRANSLATED,
    log:
        Translate.log(),
    wildcard_constraints:
        arm=wanted_by(Translate, "arm"),
    conda:
        ENV
    threads: THREADS
    resources:
        **needs.on_gpu,
        mem_mb=NETWORK_MEMORY,
        runtime=needs.minutes(20, per_gb=2),
    params:
        **spec(Translate),
    script:
        "../../scripts/translate.py"


rule normalise:
    input:
        inputs(Normalise),
    output:
        paths.NORMALISED,
    log:
        Normalise.log(),
    wildcard_constraints:
        arm=wanted_by(Normalise, "arm"),
    conda:
        ENV
    resources:
        **needs.on_cpu,
        mem_mb=growing(4000),
        runtime=needs.minutes(20, per_gb=2),
    params:
        **spec(Normalise),
    script:
        "../../scripts/normalise.py"


rule train_arm:
    input:
        inputs(TrainArm),
    output:
        directory(paths.TRAINED_ARM),
    log:
        TrainArm.log(),
    conda:
        ENV
    threads: THREADS
    resources:
        **needs.on_gpu,
        mem_mb=NETWORK_MEMORY,
        runtime=needs.minutes(30, per_gb=10),
    params:
        **spec(TrainArm),
    script:
        "../../scripts/train_arm.py"


rule attach_filter:
    input:
        inputs(AttachFilter),
    output:
        directory(paths.ARM_MODEL),
    log:
        AttachFilter.log(),
    localrule: True
    conda:
        ENV
    params:
        **spec(AttachFilter),
    script:
        "../../scripts/attach_filter.py"


rule score_arms:
    input:
        inputs(ScoreArms),
    output:
        logits=paths.ARM_LOGITS,
        patients=paths.ARM_PATIENTS,
        findings=paths.ARM_SCORING,
    log:
        ScoreArms.log(),
    conda:
        ENV
    threads: THREADS
    resources:
        **needs.on_gpu,
        mem_mb=NETWORK_MEMORY,
        runtime=needs.growing_with_slides(60, per_gb=5),
    params:
        **spec(ScoreArms),
    script:
        "../../scripts/score_arms.py"


rule evaluate_arms:
    input:
        inputs(EvaluateArms),
    output:
        paths.ARM_EVALUATION,
    log:
        EvaluateArms.log(),
    conda:
        ENV
    resources:
        **needs.on_cpu,
        mem_mb=growing(2000, per_gb=20000),
        runtime=needs.minutes(30, per_gb=500),
    params:
        **spec(EvaluateArms),
    script:
        "../../scripts/evaluate_arms.py"


rule inspect_arms:
    input:
        inputs(InspectArms),
    output:
        paths.ARM_INSPECTION,
    log:
        InspectArms.log(),
    conda:
        ENV
    threads: THREADS
    resources:
        **needs.on_gpu,
        mem_mb=NETWORK_MEMORY,
        runtime=needs.minutes(30),
    params:
        **spec(InspectArms),
    script:
        "../../scripts/inspect_arms.py"


rule audit_arms:
    input:
        inputs(AuditArms),
    output:
        paths.ARM_AUDIT,
    log:
        AuditArms.log(),
    conda:
        ENV
    resources:
        **needs.on_cpu,
        mem_mb=growing(6000),
        runtime=needs.minutes(120),
    params:
        **spec(AuditArms),
    script:
        "../../scripts/audit_arms.py"

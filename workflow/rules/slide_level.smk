# Slide-level models, and studies that start from feature files.

from scanshift.pipeline.planning.slide_level import (
    JudgeSlides,
    ImportSlideModel,
    MapAttention,
    PredictSlides,
    TrainSlideModel,
)
from scanshift.pipeline.planning.stored_features import ReadFeatures, reading_memory


rule read_features:
    input:
        inputs(ReadFeatures),
    output:
        features=paths.FEATURES,
        findings=paths.ENCODING,
    log:
        ReadFeatures.log(),
    wildcard_constraints:
        encoder=wanted_by(ReadFeatures, "encoder"),
    conda:
        ENV
    resources:
        **needs.on_cpu,
        mem_mb=lambda wildcards, attempt: reading_memory(planner.job_at(ReadFeatures, wildcards), attempt),
        runtime=needs.growing_with_slides(15, per_gb=0.5),
    params:
        **spec(ReadFeatures),
    script:
        "../../scripts/read_features.py"


rule train_slide_model:
    input:
        inputs(TrainSlideModel),
    output:
        directory(paths.MODEL),
    log:
        TrainSlideModel.log(),
    wildcard_constraints:
        model=wanted_by(TrainSlideModel, "model"),
    conda:
        ENV
    threads: THREADS
    resources:
        **needs.on_gpu,
        mem_mb=growing(12000),
        runtime=needs.growing_with_slides(60, per_gb=2),
    params:
        **spec(TrainSlideModel),
    script:
        "../../scripts/train_slide_model.py"


rule import_slide_model:
    input:
        inputs(ImportSlideModel),
    output:
        directory(paths.MODEL),
    log:
        ImportSlideModel.log(),
    wildcard_constraints:
        model=wanted_by(ImportSlideModel, "model"),
    conda:
        ENV
    resources:
        **needs.on_cpu,
        mem_mb=growing(8000),
        runtime=needs.minutes(15),
    params:
        **spec(ImportSlideModel),
    script:
        "../../scripts/import_slide_model.py"


rule predict_slides:
    input:
        inputs(PredictSlides),
    output:
        logits=paths.SLIDE_LOGITS,
        findings=paths.SLIDE_PREDICTION,
    log:
        PredictSlides.log(),
    conda:
        ENV
    threads: THREADS
    resources:
        **placed(PredictSlides),
        mem_mb=growing(8000),
        runtime=needs.growing_with_slides(15, per_gb=0.2),
    params:
        **spec(PredictSlides),
    script:
        "../../scripts/predict_slides.py"


rule judge_slides:
    input:
        inputs(JudgeSlides),
    output:
        paths.SLIDE_JUDGEMENT,
    log:
        JudgeSlides.log(),
    conda:
        ENV
    resources:
        **needs.on_cpu,
        mem_mb=growing(1500),
        runtime=needs.minutes(10),
    params:
        **spec(JudgeSlides),
    script:
        "../../scripts/judge_slides.py"


rule map_attention:
    input:
        inputs(MapAttention),
    output:
        paths.ATTENTION,
    log:
        MapAttention.log(),
    conda:
        ENV
    threads: THREADS
    resources:
        **placed(MapAttention),
        mem_mb=growing(8000),
        runtime=needs.minutes(15),
    params:
        **spec(MapAttention),
    script:
        "../../scripts/map_attention.py"

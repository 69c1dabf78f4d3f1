# Task models and their predictions.

from scanshift.pipeline.planning.models import EncodePooled, Predict, Train, TrainPooled


rule train:
    input:
        inputs(Train),
    output:
        directory(paths.MODEL),
    log:
        Train.log(),
    wildcard_constraints:
        model=wanted_by(Train, "model"),
    conda:
        ENV
    threads: THREADS
    resources:
        **needs.on_gpu,
        mem_mb=sized(Train, needs.training_memory),
        runtime=sized(Train, needs.training_minutes),
    params:
        **spec(Train),
    script:
        "../../scripts/train.py"


rule train_pooled:
    input:
        inputs(TrainPooled),
    output:
        directory(paths.POOLED_MODEL),
    log:
        TrainPooled.log(),
    priority: 1
    conda:
        ENV
    threads: THREADS
    resources:
        **needs.on_gpu,
        mem_mb=sized(TrainPooled, needs.training_memory),
        runtime=sized(TrainPooled, needs.training_minutes),
    params:
        **spec(TrainPooled),
    script:
        "../../scripts/train.py"


rule encode_pooled:
    input:
        inputs(EncodePooled),
    output:
        features=[paths.POOLED_FEATURES.at("{root}", scanner=scanner) for scanner in study.scanners],
        findings=paths.POOLED_ENCODING,
    log:
        EncodePooled.log(),
    conda:
        ENV
    threads: THREADS
    resources:
        **needs.on_gpu,
        mem_mb=NETWORK_MEMORY,
        runtime=needs.minutes(20, per_gb=1),
    params:
        **spec(EncodePooled),
    script:
        "../../scripts/encode_pooled.py"


rule predict:
    input:
        inputs(Predict),
    output:
        logits=paths.LOGITS,
        layers=paths.MODEL_LAYERS,
        findings=paths.PREDICTION,
    log:
        Predict.log(),
    conda:
        ENV
    threads: THREADS
    resources:
        **placed(Predict),
        mem_mb=NETWORK_MEMORY,
        runtime=with_onnx(Predict, needs.growing_with_slides(20, per_gb=1)),
    params:
        **spec(Predict),
    script:
        "../../scripts/predict.py"

# Frozen encoders, task models, and their predictions.


rule features:
    input:
        patches="results/patches/{scanner}.parquet",
        pixels="results/patches/{scanner}.npy",
        weights="results/weights/encoders/{encoder}",
    output:
        features="results/features/{encoder}/{scanner}.parquet",
        recoloured="results/recoloured/{encoder}/{scanner}.parquet",
        layers="results/features/{encoder}/{scanner}.npz",
        findings="results/features/{encoder}/{scanner}.json",
    log:
        "results/logs/features/{encoder}/{scanner}.log",
    benchmark:
        "results/benchmarks/features/{encoder}/{scanner}.tsv"
    wildcard_constraints:
        encoder=any_of(options.encoders),
    conda:
        ENV
    threads: THREADS
    resources:
        **ON_GPU,
        mem_mb=growing(8000, per_gb=100, most=32000),
        runtime=growing(20, per_gb=3),
    params:
        version=network_version("features"),
        settings=dict(scaling=options.pixel_scaling, max_recoloured=options.cause.max_per_specimen),
        request=request,
    script:
        "../../scripts/features.py"


rule train:
    input:
        unpack(training_data),
    output:
        directory("{root}/models/{model}/{scanner}"),
    log:
        "{root}/logs/train/{model}/{scanner}.log",
    benchmark:
        "{root}/benchmarks/train/{model}/{scanner}.tsv"
    wildcard_constraints:
        model=any_of(name for name, model in options.models.items() if not model.checkpoint),
    conda:
        ENV
    threads: THREADS
    resources:
        **ON_GPU,
        mem_mb=growing(8000, per_gb=100, most=32000),
        runtime=growing(30, per_gb=10),
    params:
        version=network_version("train"),
        settings=model_settings,
        request=request,
    script:
        "../../scripts/train.py"


rule train_pooled:
    input:
        patches=each_scanner("results/patches/{scanner}.parquet"),
        pixels=each_scanner("results/patches/{scanner}.npy"),
        weights=lambda wildcards: [f"results/weights/models/{slug(study.pooled_model)}"],
    output:
        directory("{root}/models/pooled/all"),
    log:
        "{root}/logs/train_pooled.log",
    benchmark:
        "{root}/benchmarks/train_pooled.tsv"
    conda:
        ENV
    threads: THREADS
    resources:
        **ON_GPU,
        mem_mb=growing(8000, per_gb=100, most=32000),
        runtime=growing(30, per_gb=10),
    params:
        version=network_version("train"),
        settings=model_settings,
        request=request,
    script:
        "../../scripts/train.py"


rule encode_pooled:
    input:
        patches=each_scanner("results/patches/{scanner}.parquet"),
        pixels=each_scanner("results/patches/{scanner}.npy"),
        model="{root}/models/pooled/all",
    output:
        features=each_scanner("{root}/features/pooled/{scanner}.parquet"),
        findings="{root}/pooled.json",
    log:
        "{root}/logs/encode_pooled.log",
    conda:
        ENV
    threads: THREADS
    resources:
        **ON_GPU,
        mem_mb=growing(8000, per_gb=100, most=32000),
        runtime=growing(20, per_gb=1),
    params:
        version=network_version("features"),
        request=request,
    script:
        "../../scripts/encode_pooled.py"


rule predict:
    input:
        patches="results/patches/{target}.parquet",
        pixels="results/patches/{target}.npy",
        models=lambda wildcards: model_folders(wildcards.root, scanners[wildcards.source]),
        features=head_features,
    output:
        logits="{root}/predictions/{source}/{target}.parquet",
        layers="{root}/predictions/{source}/{target}.npz",
        findings="{root}/predictions/{source}/{target}.json",
    log:
        "{root}/logs/predict/{source}/{target}.log",
    conda:
        ENV
    threads: THREADS
    resources:
        **ON_GPU,
        mem_mb=growing(8000, per_gb=100, most=32000),
        runtime=growing(15, per_gb=1),
    params:
        version=network_version("predict"),
        models=lambda wildcards: encoders_of_models(scanners[wildcards.source]),
        request=request,
    script:
        "../../scripts/predict.py"

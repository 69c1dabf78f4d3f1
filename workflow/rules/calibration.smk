# Cross-organ calibration. Templates, training and test slides have a patch store each, so that what a model
# has seen can be read from the DAG.


use rule tile as tile_calibration with:
    input:
        slides=slide_files,
        epoch=EPOCH,
    output:
        patches="results/calibration/patches/{role}/{scanner}.parquet",
        findings="results/calibration/patches/{role}/{scanner}.json",
    log:
        "results/logs/tile_calibration/{role}/{scanner}.log",
    benchmark:
        "results/benchmarks/tile_calibration/{role}/{scanner}.tsv"


use rule pixels as pixels_calibration with:
    input:
        patches="results/calibration/patches/{role}/{scanner}.parquet",
    output:
        pixels="results/calibration/patches/{role}/{scanner}.npy",
        digest="results/calibration/patches/{role}/{scanner}.sha256",
    log:
        "results/logs/pixels_calibration/{role}/{scanner}.log",
    benchmark:
        "results/benchmarks/pixels_calibration/{role}/{scanner}.tsv"


rule fit_translator:
    input:
        patches=site_a("parquet"),
        pixels=site_a("npy"),
        template=site_b,
    output:
        generator=directory("{root}/calibration/translators/{arm}/{target}"),
        findings="{root}/calibration/translators/{arm}/{target}.json",
    log:
        "{root}/logs/fit_translator/{arm}/{target}.log",
    benchmark:
        "{root}/benchmarks/fit_translator/{arm}/{target}.tsv"
    wildcard_constraints:
        arm=any_of(GAN_ARMS),
        target=any_of(study.scanners),
    conda:
        ENV
    threads: THREADS
    resources:
        **ON_GPU,
        mem_mb=growing(8000, per_gb=100, most=32000),
        runtime=translator_minutes,
    params:
        version=network_version("translator"),
        settings=translator_settings,
        target=lambda wildcards: scanners[wildcards.target],
        # Not an output, which Snakemake would delete when the job is killed.
        checkpoints=lambda wildcards: f"{wildcards.root}/calibration/checkpoints/{wildcards.arm}/{wildcards.target}",
        request=request,
    script:
        "../../scripts/fit_translator.py"


rule translate:
    input:
        pixels=site_a("npy"),
        generator="{root}/calibration/translators/{arm}/{target}",
    output:
        "{root}/calibration/translated/{arm}/{target}.npy",
    log:
        "{root}/logs/translate/{arm}/{target}.log",
    wildcard_constraints:
        arm=any_of(GAN_ARMS),
    conda:
        ENV
    threads: THREADS
    resources:
        **ON_GPU,
        mem_mb=growing(8000, per_gb=100, most=32000),
        runtime=growing(20, per_gb=2),
    params:
        version=network_version("translator"),
        request=request,
    script:
        "../../scripts/translate.py"


rule normalise:
    input:
        patches=site_a("parquet"),
        pixels=site_a("npy"),
        template=site_b,
    output:
        "results/calibration/translated/{arm}/{target}.npy",
    log:
        "results/logs/normalise/{arm}/{target}.log",
    wildcard_constraints:
        arm=any_of(BASELINES),
    conda:
        ENV
    resources:
        **ON_CPU,
        mem_mb=growing(4000),
        runtime=growing(20, per_gb=2),
    params:
        version=STAGES["translator"],
    script:
        "../../scripts/normalise.py"


rule train_arm:
    input:
        unpack(arm_data),
    output:
        directory("{root}/calibration/models/{arm}/{scanner}"),
    log:
        "{root}/logs/train_arm/{arm}/{scanner}.log",
    benchmark:
        "{root}/benchmarks/train_arm/{arm}/{scanner}.tsv"
    conda:
        ENV
    threads: THREADS
    resources:
        **ON_GPU,
        mem_mb=growing(8000, per_gb=100, most=32000),
        runtime=growing(30, per_gb=10),
    params:
        version=network_version("classifier"),
        settings=arm_settings,
        request=request,
    script:
        "../../scripts/train_arm.py"


rule score_arms:
    input:
        patches=site_a("parquet"),
        images=source_images,
        models=arm_models,
        test_index="results/calibration/patches/test/{target}.parquet",
    output:
        logits="{root}/calibration/scores/{target}.parquet",
        patients="{root}/calibration/patients/{target}.parquet",
        findings="{root}/calibration/scores/{target}.json",
    log:
        "{root}/logs/score_arms/{target}.log",
    benchmark:
        "{root}/benchmarks/score_arms/{target}.tsv"
    conda:
        ENV
    threads: THREADS
    resources:
        **ON_GPU,
        mem_mb=growing(8000, per_gb=100, most=32000),
        runtime=growing_with_slides(60, per_gb=5),
    params:
        version=network_version("evaluation"),
        settings=score_arms_settings,
        arms=arms_of,
        translated=source_arms,
        request=request,
    script:
        "../../scripts/score_arms.py"


rule evaluate_arms:
    input:
        logits="{root}/calibration/scores/{target}.parquet",
        patients="{root}/calibration/patients/{target}.parquet",
    output:
        "{root}/calibration/evaluation/{target}.json",
    log:
        "{root}/logs/evaluate_arms/{target}.log",
    conda:
        ENV
    resources:
        **ON_CPU,
        mem_mb=growing(2000, per_gb=20000),
        runtime=growing(30, per_gb=500),
    params:
        version=STAGES["evaluation"],
        settings=evaluate_settings,
        arms=arms_of,
    script:
        "../../scripts/evaluate_arms.py"


rule inspect_arms:
    input:
        patches=site_a("parquet"),
        images=source_images,
        test_index="results/calibration/patches/test/{target}.parquet",
        test_pixels="results/calibration/patches/test/{target}.npy",
        encoders=list(frozen_networks().values()),
        models=arm_models if study.calibrates_a_model else [],
    output:
        "results/calibration/inspection/{target}.json",
    log:
        "results/logs/inspect_arms/{target}.log",
    conda:
        ENV
    threads: THREADS
    resources:
        **ON_GPU,
        mem_mb=growing(8000, per_gb=100, most=32000),
        runtime=growing(30),
    params:
        version=network_version("evaluation"),
        settings=inspect_settings,
        networks=dict(names=list(frozen_networks()), scaling=options.pixel_scaling),
        arms=arms_of,
        translated=source_arms,
        request=request,
    script:
        "../../scripts/inspect_arms.py"


rule audit_arms:
    input:
        patches=site_a("parquet"),
        images=source_images,
        test_index="results/calibration/patches/test/{target}.parquet",
        test_pixels="results/calibration/patches/test/{target}.npy",
        template_index="results/calibration/patches/template/{target}.parquet",
        template_pixels="results/calibration/patches/template/{target}.npy",
    output:
        "results/calibration/audit/{target}.json",
    log:
        "results/logs/audit_arms/{target}.log",
    conda:
        ENV
    resources:
        **ON_CPU,
        mem_mb=growing(6000),
        runtime=growing(120),
    params:
        version=STAGES["evaluation"],
        settings=lambda wildcards: dict(comparison_settings(wildcards), cap=calibration.max_compared),
        cohorts=audit_cohorts,
        translated=source_arms,
    script:
        "../../scripts/audit_arms.py"

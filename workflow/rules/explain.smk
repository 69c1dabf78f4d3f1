# Why do the scanners differ, what happens to the same tissue, and which encoder suffers least?


rule measure_appearance:
    input:
        patches="results/patches/{scanner}.parquet",
        pixels="results/patches/{scanner}.npy",
    output:
        measured="results/appearance/scanners/{scanner}.parquet",
        findings="results/appearance/scanners/{scanner}.json",
    log:
        "results/logs/measure_appearance/{scanner}.log",
    conda:
        ENV
    resources:
        **ON_CPU,
        mem_mb=growing(2000),
        runtime=growing(15, per_gb=1),
    params:
        version=STAGES["appearance"],
    script:
        "../../scripts/measure_appearance.py"


rule compare_appearance:
    input:
        each_scanner("results/appearance/scanners/{scanner}.parquet"),
    output:
        "results/appearance/comparison.json",
    log:
        "results/logs/compare_appearance.log",
    conda:
        ENV
    resources:
        **ON_CPU,
        mem_mb=growing(2000, per_gb=20000),
        runtime=growing(20, per_gb=2000),
    params:
        version=STAGES["appearance"],
        settings=dict(n_resamples=options.n_resamples, seed=options.seed[0]),
    script:
        "../../scripts/compare_appearance.py"


rule match:
    input:
        patches="results/patches/{source}.parquet",
        other="results/patches/{target}.parquet",
    output:
        patches="results/matched/{source}/{target}.parquet",
        pixels="results/matched/{source}/{target}.npy",
        findings="results/matched/{source}/{target}.json",
    log:
        "results/logs/match/{source}/{target}.log",
    benchmark:
        "results/benchmarks/match/{source}/{target}.tsv"
    conda:
        ENV
    resources:
        **ON_CPU,
        mem_mb=growing(4000),
        runtime=growing_with_slides(30, per_gb=0.5),
    params:
        version=STAGES["matching"],
        settings=match_settings,
    script:
        "../../scripts/match.py"


rule score_matched:
    input:
        patches="results/matched/{source}/{target}.parquet",
        pixels="results/matched/{source}/{target}.npy",
        encoders=encoder_weights(options.encoders),
        models=matched_models,
    output:
        "{root}/agreement/{source}/{target}.json",
    log:
        "{root}/logs/score_matched/{source}/{target}.log",
    conda:
        ENV
    threads: THREADS
    resources:
        **ON_GPU,
        mem_mb=growing(8000, per_gb=100, most=32000),
        runtime=growing(20, per_gb=3),
    params:
        version=network_version("matching"),
        settings=score_matched_settings,
        request=request,
    script:
        "../../scripts/score_matched.py"


rule rank_encoder:
    input:
        features=each_scanner("results/features/{encoder}/{scanner}.parquet"),
    output:
        "results/ranking/{encoder}.json",
    log:
        "results/logs/rank_encoder/{encoder}.log",
    conda:
        ENV
    resources:
        **ON_CPU,
        mem_mb=growing(2000, per_gb=5000),
        runtime=growing(20, per_gb=30),
    params:
        version=STAGES["ranking"],
        settings=dict(classes=list(study.classes), settings=options.ranking, seed=options.seed[0]),
        encoder=lambda wildcards: encoders[wildcards.encoder],
    script:
        "../../scripts/rank_encoder.py"


rule project:
    input:
        features=[features_of(encoder, scanner) for encoder in options.encoders for scanner in scanners],
        layers=cells("results/predictions/{source}/{target}.npz", every_cell()),
    output:
        "results/projections.json",
    log:
        "results/logs/project.log",
    conda:
        ENV
    resources:
        **ON_CPU,
        mem_mb=growing(2000, per_gb=3000),
        runtime=growing(20, per_gb=5),
    params:
        version=STAGES["ranking"],
        names=dict(encoders=list(options.encoders), sources=study.sources, scanners=study.scanners),
    script:
        "../../scripts/project.py"

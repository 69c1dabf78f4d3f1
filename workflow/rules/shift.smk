# Do the scanners differ, and does it hurt the models?


rule bbsd:
    input:
        logits=["{root}/predictions/{source}/{source}.parquet", "{root}/predictions/{source}/{target}.parquet"],
        layers=["{root}/predictions/{source}/{source}.npz", "{root}/predictions/{source}/{target}.npz"],
    output:
        "{root}/bbsd/{source}/{target}.json",
    log:
        "{root}/logs/bbsd/{source}/{target}.log",
    group:
        "bbsd_tests"
    conda:
        ENV
    resources:
        **ON_CPU,
        mem_mb=growing(1500, per_gb=20000),
        runtime=growing(20, per_gb=1000),
    params:
        version=STAGES["bbsd"],
        settings=bbsd_settings,
        pair=pair_of,
    script:
        "../../scripts/bbsd.py"


rule mmd:
    input:
        features=["results/features/{encoder}/{source}.parquet", "results/features/{encoder}/{target}.parquet"],
        recoloured=["results/recoloured/{encoder}/{source}.parquet", "results/recoloured/{encoder}/{target}.parquet"],
        layers=["results/features/{encoder}/{source}.npz", "results/features/{encoder}/{target}.npz"],
    output:
        "results/mmd/{encoder}/{source}/{target}.json",
    log:
        "results/logs/mmd/{encoder}/{source}/{target}.log",
    group:
        "mmd_tests"
    conda:
        ENV
    resources:
        **ON_CPU,
        mem_mb=growing(2000, per_gb=6000),
        runtime=growing(20, per_gb=100),
    params:
        version=STAGES["mmd"],
        settings=lambda wildcards: dict(
            settings=options.mmd, n_resamples=options.n_resamples, seed=seed_of(wildcards, "mmd")
        ),
        about=lambda wildcards: dict(pair_of(wildcards), encoder=encoders[wildcards.encoder]),
    script:
        "../../scripts/mmd.py"


rule pad:
    input:
        extractor_features,
    output:
        "{root}/pad/{extractor}.json",
    log:
        "{root}/logs/pad/{extractor}.log",
    conda:
        ENV
    threads: THREADS
    resources:
        **ON_GPU,
        mem_mb=growing(6000, per_gb=5000),
        runtime=growing(20, per_gb=30),
    params:
        version=network_version("pad"),
        settings=lambda wildcards: dict(settings=options.pad, seed=seed_of(wildcards, "pad")),
        extractor=lambda wildcards: encoders.get(wildcards.extractor, POOLED),
        request=request,
    script:
        "../../scripts/pad.py"

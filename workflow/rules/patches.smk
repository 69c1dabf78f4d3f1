# From slides to patches. Each slide is decoded once.


rule tile:
    input:
        slides=slide_files,
        epoch=EPOCH,
    output:
        patches="results/patches/{scanner}.parquet",
        findings="results/patches/{scanner}.json",
    log:
        "results/logs/tile/{scanner}.log",
    benchmark:
        "results/benchmarks/tile/{scanner}.tsv"
    conda:
        ENV
    threads: readers
    resources:
        **ON_CPU,
        mem_mb=reader_memory,
        runtime=growing_with_slides(15, per_gb=0.2),
    params:
        version=STAGES["tile"],
        settings=tile_settings,
    script:
        "../../scripts/tile.py"


rule pixels:
    input:
        patches="results/patches/{scanner}.parquet",
    output:
        pixels="results/patches/{scanner}.npy",
        digest="results/patches/{scanner}.sha256",
    log:
        "results/logs/pixels/{scanner}.log",
    benchmark:
        "results/benchmarks/pixels/{scanner}.tsv"
    conda:
        ENV
    threads: readers
    resources:
        **ON_CPU,
        mem_mb=reader_memory,
        runtime=growing_with_slides(15, per_gb=1),
    params:
        version=STAGES["pixels"],
        settings=store_settings,
    script:
        "../../scripts/pixels.py"

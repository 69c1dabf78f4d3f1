# What a study needs from elsewhere. Downloads are local, since compute nodes are often offline.

from scanshift.pipeline.planning.sources import DownloadWeights, GenerateCohort, ImportModel, files_to_download

if options.synthetic:

    rule generate_cohort:
        input:
            inputs(GenerateCohort),
        output:
            GenerateCohort.of(study).files,
        log:
            GenerateCohort.log(),
        conda:
            ENV
        resources:
            **needs.on_cpu,
            mem_mb=growing(4000),
            runtime=needs.minutes(30),
        params:
            **spec(GenerateCohort),
        script:
            "../../scripts/generate_cohort.py"


rule download_slide:
    output:
        "{file}",
    log:
        "results/logs/download_slide{file}.log",
    wildcard_constraints:
        # Only absent files may be outputs, which Snakemake deletes before a forced rerun.
        file=one_of(files_to_download(study, study.slides)),
    localrule: True
    conda:
        ENV
    params:
        record=options.download,
    script:
        "../../scripts/download_slide.py"


rule download_weights:
    input:
        inputs(DownloadWeights),
    output:
        directory(paths.WEIGHTS),
    log:
        DownloadWeights.log(),
    wildcard_constraints:
        kind="encoders|models|calibration",
    priority: 2
    localrule: True
    conda:
        ENV
    params:
        **spec(DownloadWeights),
    script:
        "../../scripts/download_weights.py"


rule import_model:
    input:
        inputs(ImportModel),
    output:
        directory(paths.MODEL),
    log:
        ImportModel.log(),
    wildcard_constraints:
        model=wanted_by(ImportModel, "model"),
    conda:
        ENV
    resources:
        **needs.on_cpu,
        mem_mb=growing(16000),
        runtime=needs.minutes(30),
    params:
        **spec(ImportModel),
    script:
        "../../scripts/import_model.py"

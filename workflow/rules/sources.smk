# What a study needs from elsewhere. These rules are local, since compute nodes are often offline.


if options.synthetic:

    rule generate_cohort:
        input:
            EPOCH,
        output:
            [os.path.relpath(path) for path in study_files()],
        log:
            "results/logs/generate_cohort.log",
        localrule: True
        conda:
            ENV
        params:
            version=STAGES["synthetic"],
            settings=dict(slides=study.slides, side=options.synthetic.side, coco_path=options.annotations),
        script:
            "../../scripts/generate_cohort.py"


rule download_slide:
    output:
        "{file}",
    log:
        "results/logs/download_slide{file}.log",
    wildcard_constraints:
        file=absent_files(),
    localrule: True
    conda:
        ENV
    params:
        record=options.download,
    script:
        "../../scripts/download_slide.py"


rule download_weights:
    input:
        EPOCH,
    output:
        directory("results/weights/{kind}/{network}"),
    log:
        "results/logs/download_weights/{kind}/{network}.log",
    wildcard_constraints:
        kind="encoders|models|calibration",
    localrule: True
    conda:
        ENV
    params:
        version=STAGES["weights"],
        settings=weights_settings,
    script:
        "../../scripts/download_weights.py"


rule import_model:
    input:
        EPOCH,
    output:
        directory("{root}/models/{model}/{scanner}"),
    log:
        "{root}/logs/import_model/{model}/{scanner}.log",
    wildcard_constraints:
        model=any_of(name for name, model in options.models.items() if model.checkpoint),
    localrule: True
    conda:
        ENV
    params:
        version=STAGES["weights"],
        settings=model_settings,
    script:
        "../../scripts/import_model.py"

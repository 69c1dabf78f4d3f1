# From all jobs' findings to tables, and from tables to the report.


rule review_design:
    input:
        epoch=EPOCH,
        slides=each_scanner("results/patches/{scanner}.json"),
    output:
        "results/design.json",
    log:
        "results/logs/review_design.log",
    localrule: True
    conda:
        ENV
    params:
        version=STAGES["aggregate"],
        fingerprint=study_fingerprint,
        study=study,
    script:
        "../../scripts/review_design.py"


rule aggregate:
    input:
        lambda wildcards: findings(wildcards.root),
    output:
        tables=[
            report(f"{{root}}/tables/{name}.csv", caption="../report/table.rst", category="Tables")
            for name in table_names()
        ],
        pictures="{root}/pictures.json",
        jobs="{root}/jobs.json",
    log:
        "{root}/logs/aggregate.log",
    localrule: True
    conda:
        ENV
    params:
        version=STAGES["aggregate"],
        settings=dict(alpha=options.alpha, published=options.published),
        tables=report_tables(),
    script:
        "../../scripts/aggregate.py"


rule summarise_seeds:
    input:
        [f"{root}/tables/{name}.csv" for root in seeds for name in table_names()],
    output:
        report("results/tables/spread.csv", caption="../report/table.rst", category="Tables"),
    log:
        "results/logs/summarise_seeds.log",
    localrule: True
    conda:
        ENV
    params:
        version=STAGES["aggregate"],
    script:
        "../../scripts/summarise_seeds.py"


rule record_provenance:
    input:
        weights=all_weights(),
        stores=all_stores(),
        jobs=[f"{root}/jobs.json" for root in seeds],
    output:
        "results/provenance.json",
    log:
        "results/logs/record_provenance.log",
    localrule: True
    conda:
        ENV
    params:
        version=STAGES["report"],
        config=dict(config=options.model_dump(mode="json") | {"classes": study.classes}),
    script:
        "../../scripts/record_provenance.py"


rule render_report:
    input:
        tables=report_tables(),
        pictures="results/pictures.json",
        provenance="results/provenance.json",
    output:
        page=report("results/report.html", caption="../report/report.rst", category="Report"),
        figures=report(
            directory("results/figures"), patterns=["{name}.png"], caption="../report/figure.rst", category="Figures"
        ),
    log:
        "results/logs/render_report.log",
    localrule: True
    conda:
        ENV
    params:
        version=STAGES["report"],
    script:
        "../../scripts/render_report.py"

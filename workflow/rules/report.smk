# From all jobs' findings to tables, and from tables to the report.

from scanshift.pipeline.planning.report import (
    Aggregate,
    RecordProvenance,
    RenderReport,
    ReviewDesign,
    SummariseSeeds,
    tables_under,
)


rule review_design:
    input:
        inputs(ReviewDesign),
    output:
        paths.DESIGN,
    log:
        ReviewDesign.log(),
    conda:
        ENV
    resources:
        **needs.on_cpu,
        mem_mb=growing(4000),
        runtime=needs.minutes(20),
    params:
        **spec(ReviewDesign),
    script:
        "../../scripts/review_design.py"


rule aggregate:
    input:
        inputs(Aggregate),
    output:
        tables=[
            report(path, caption="../report/table.rst", category="Tables") for path in tables_under(study, "{root}")
        ],
        pictures=paths.PICTURES,
        jobs=paths.DEVICES,
    log:
        Aggregate.log(),
    conda:
        ENV
    resources:
        **needs.on_cpu,
        mem_mb=growing(4000, per_gb=10000),
        runtime=needs.minutes(20),
    params:
        **spec(Aggregate),
    script:
        "../../scripts/aggregate.py"


rule summarise_seeds:
    input:
        inputs(SummariseSeeds),
    output:
        report(paths.SPREAD, caption="../report/table.rst", category="Tables"),
    log:
        SummariseSeeds.log(),
    localrule: True
    conda:
        ENV
    params:
        **spec(SummariseSeeds),
    script:
        "../../scripts/summarise_seeds.py"


rule record_provenance:
    input:
        inputs(RecordProvenance),
    output:
        paths.PROVENANCE,
    log:
        RecordProvenance.log(),
    conda:
        ENV
    resources:
        **needs.on_cpu,
        mem_mb=growing(2000),
        runtime=needs.minutes(20),
    params:
        **spec(RecordProvenance),
    script:
        "../../scripts/record_provenance.py"


rule render_report:
    input:
        inputs(RenderReport),
    output:
        page=report(paths.REPORT, caption="../report/report.rst", category="Report"),
        verdicts=paths.VERDICTS,
        figures=report(
            directory(paths.FIGURES), patterns=["{name}.png"], caption="../report/figure.rst", category="Figures"
        ),
    log:
        RenderReport.log(),
    conda:
        ENV
    threads: 2
    resources:
        **needs.on_cpu,
        mem_mb=growing(4000, per_gb=10000),
        runtime=needs.minutes(30),
    params:
        **spec(RenderReport),
    script:
        "../../scripts/render_report.py"

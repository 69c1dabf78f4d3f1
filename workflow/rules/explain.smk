# Why do the scanners differ, what happens to the same tissue, and which encoder suffers least?

from scanshift.pipeline.planning.explain import (
    CompareAppearance,
    Match,
    MatchPixels,
    MeasureAppearance,
    Project,
    RankEncoder,
    ScoreMatched,
)


rule measure_appearance:
    input:
        inputs(MeasureAppearance),
    output:
        measured=paths.APPEARANCE_VALUES,
        findings=paths.APPEARANCE,
    log:
        MeasureAppearance.log(),
    conda:
        ENV
    resources:
        **needs.on_cpu,
        mem_mb=growing(2000),
        runtime=needs.growing_with_slides(15, per_gb=0.3),
    params:
        **spec(MeasureAppearance),
    script:
        "../../scripts/measure_appearance.py"


rule compare_appearance:
    input:
        inputs(CompareAppearance),
    output:
        paths.APPEARANCE_TESTS,
    log:
        CompareAppearance.log(),
    conda:
        ENV
    resources:
        **needs.on_cpu,
        mem_mb=growing(2000, per_gb=20000),
        runtime=needs.minutes(20, per_gb=2000),
    params:
        **spec(CompareAppearance),
    script:
        "../../scripts/compare_appearance.py"


rule match:
    input:
        inputs(Match),
    output:
        patches=paths.MATCHED_INDEX,
        findings=paths.REGISTRATION,
    log:
        Match.log(),
    conda:
        ENV
    resources:
        **needs.on_cpu,
        mem_mb=growing(4000),
        runtime=needs.growing_with_slides(30, per_gb=0.5),
    params:
        **spec(Match),
    script:
        "../../scripts/match.py"


rule match_pixels:
    input:
        inputs(MatchPixels),
    output:
        paths.MATCHED_PIXELS,
    log:
        MatchPixels.log(),
    conda:
        ENV
    resources:
        **needs.on_cpu,
        mem_mb=growing(4000),
        runtime=needs.growing_with_slides(15, per_gb=0.1),
    params:
        **spec(MatchPixels),
    script:
        "../../scripts/match_pixels.py"


rule score_matched:
    input:
        inputs(ScoreMatched),
    output:
        logits=paths.MATCHED_LOGITS,
        findings=paths.AGREEMENT,
    log:
        ScoreMatched.log(),
    conda:
        ENV
    threads: THREADS
    resources:
        **placed(ScoreMatched),
        mem_mb=NETWORK_MEMORY,
        runtime=with_onnx(ScoreMatched, needs.growing_with_slides(20, per_gb=0.1)),
    params:
        **spec(ScoreMatched),
    script:
        "../../scripts/score_matched.py"


rule rank_encoder:
    input:
        inputs(RankEncoder),
    output:
        paths.RANKING,
    log:
        RankEncoder.log(),
    conda:
        ENV
    resources:
        **needs.on_cpu,
        mem_mb=growing(2000, per_gb=5000),
        runtime=needs.minutes(20, per_gb=30),
    params:
        **spec(RankEncoder),
    script:
        "../../scripts/rank_encoder.py"


rule project:
    input:
        inputs(Project),
    output:
        paths.PROJECTIONS,
    log:
        Project.log(),
    conda:
        ENV
    resources:
        **needs.on_cpu,
        mem_mb=growing(2000, per_gb=3000),
        runtime=needs.minutes(20, per_gb=5),
    params:
        **spec(Project),
    script:
        "../../scripts/project.py"

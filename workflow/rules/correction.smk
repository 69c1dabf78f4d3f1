# Can a correction in front of a model keep its calls on a new scanner?

from scanshift.pipeline.planning.correction import Correct, DownloadGuide, FindDirections


rule download_guide:
    input:
        inputs(DownloadGuide),
    output:
        directory(paths.GUIDE),
    log:
        DownloadGuide.log(),
    priority: 2
    localrule: True
    conda:
        ENV
    params:
        **spec(DownloadGuide),
    script:
        "../../scripts/download_guide.py"


rule correct:
    input:
        inputs(Correct),
    output:
        folder=directory(paths.CORRECTIONS),
        findings=paths.CORRECTION_TRIALS,
    log:
        Correct.log(),
    conda:
        ENV
    threads: THREADS
    resources:
        **needs.on_gpu,
        mem_mb=NETWORK_MEMORY,
        runtime=needs.growing_with_slides(40, per_gb=2),
    params:
        **spec(Correct),
    script:
        "../../scripts/correct.py"


rule find_directions:
    input:
        inputs(FindDirections),
    output:
        paths.DIRECTIONS,
    log:
        FindDirections.log(),
    conda:
        ENV
    threads: THREADS
    resources:
        **needs.on_gpu,
        mem_mb=NETWORK_MEMORY,
        runtime=needs.growing_with_slides(20, per_gb=1),
    params:
        **spec(FindDirections),
    script:
        "../../scripts/find_directions.py"

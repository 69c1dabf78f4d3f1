# Why do a model's calls change between two scanners?

from scanshift.pipeline.planning.causes import FindCauses


rule find_causes:
    input:
        inputs(FindCauses),
    output:
        paths.MODEL_CAUSES,
    log:
        FindCauses.log(),
    conda:
        ENV
    threads: THREADS
    resources:
        **needs.on_gpu,
        mem_mb=NETWORK_MEMORY,
        runtime=needs.minutes(30, per_gb=3),
    params:
        **spec(FindCauses),
    script:
        "../../scripts/find_causes.py"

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
        **placed(FindCauses),
        mem_mb=NETWORK_MEMORY,
        runtime=with_onnx(FindCauses, needs.minutes(30, per_gb=3)),
    params:
        **spec(FindCauses),
    script:
        "../../scripts/find_causes.py"

# May each model go live on each other scanner?

from scanshift.pipeline.planning.acceptance import Accept


rule accept:
    input:
        inputs(Accept),
    output:
        paths.ACCEPTANCE,
    log:
        Accept.log(),
    group:
        "acceptance_tests"
    conda:
        ENV
    resources:
        **needs.on_cpu,
        mem_mb=growing(2000, per_gb=20000, most=8000),
        runtime=needs.minutes(15),
        test_slot=1,
    params:
        **spec(Accept),
    script:
        "../../scripts/accept.py"

# Do the scanners differ, and does it hurt the models?

from scanshift.pipeline.planning.shift import BbsdJob, MmdJob, PadJob


rule bbsd:
    input:
        inputs(BbsdJob),
    output:
        paths.BBSD,
    log:
        BbsdJob.log(),
    group:
        "bbsd_tests"
    conda:
        ENV
    resources:
        **needs.on_cpu,
        mem_mb=growing(1500, per_gb=20000),
        runtime=needs.minutes(20, per_gb=1000),
        test_slot=1,
    params:
        **spec(BbsdJob),
    script:
        "../../scripts/bbsd.py"


rule mmd:
    input:
        inputs(MmdJob),
    output:
        paths.MMD,
    log:
        MmdJob.log(),
    group:
        "mmd_tests"
    conda:
        ENV
    resources:
        **needs.on_cpu,
        mem_mb=growing(2000, per_gb=6000),
        runtime=needs.minutes(20, per_gb=100),
        test_slot=1,
    params:
        **spec(MmdJob),
    script:
        "../../scripts/mmd.py"


rule pad:
    input:
        inputs(PadJob),
    output:
        paths.PAD,
    log:
        PadJob.log(),
    conda:
        ENV
    threads: THREADS
    resources:
        **needs.on_gpu,
        mem_mb=growing(6000, per_gb=5000),
        runtime=needs.minutes(20, per_gb=30),
    params:
        **spec(PadJob),
    script:
        "../../scripts/pad.py"

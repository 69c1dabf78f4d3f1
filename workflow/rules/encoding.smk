# Frozen encoders. A shard's slides are decoded once for all of them.

from scanshift.pipeline.planning.encoding import Encode, EncodeSample, EncodeTissue, Features


rule encode:
    input:
        inputs(Encode),
    output:
        paths.SHARD,
    log:
        Encode.log(),
    conda:
        ENV
    threads: encoding_threads(Encode)
    resources:
        **placed(Encode),
        mem_mb=sized(Encode, needs.encoding_memory),
        runtime=sized(Encode, needs.encoding_minutes),
    params:
        **spec(Encode),
    script:
        "../../scripts/encode.py"


rule encode_tissue:
    input:
        inputs(EncodeTissue),
    output:
        paths.TISSUE_SHARD,
    log:
        EncodeTissue.log(),
    conda:
        ENV
    threads: encoding_threads(EncodeTissue)
    resources:
        **placed(EncodeTissue),
        mem_mb=sized(EncodeTissue, needs.encoding_memory),
        runtime=sized(EncodeTissue, needs.encoding_minutes),
    params:
        **spec(EncodeTissue),
    script:
        "../../scripts/encode.py"


rule features:
    input:
        inputs(Features),
    output:
        features=paths.FEATURES,
        findings=paths.ENCODING,
    log:
        Features.log(),
    wildcard_constraints:
        encoder=wanted_by(Features, "encoder"),
    conda:
        ENV
    resources:
        **needs.on_cpu,
        mem_mb=sized(Features, needs.gathering_memory),
        runtime=needs.growing_with_slides(15, per_gb=0.05),
    params:
        **spec(Features),
    script:
        "../../scripts/features.py"


rule encode_sample:
    input:
        inputs(EncodeSample),
    output:
        recoloured=paths.RECOLOURED,
        layers=paths.FEATURE_LAYERS,
    log:
        EncodeSample.log(),
    wildcard_constraints:
        encoder=wanted_by(EncodeSample, "encoder"),
    conda:
        ENV
    threads: encoding_threads(EncodeSample)
    resources:
        **placed(EncodeSample),
        mem_mb=NETWORK_MEMORY,
        runtime=with_onnx(EncodeSample, needs.minutes(20, per_gb=3)),
    params:
        **spec(EncodeSample),
    script:
        "../../scripts/encode_sample.py"

# From slides to patches. Pixels are stored only for a model that trains on them.

from scanshift.pipeline.planning.patches import Pixels, TileJob, TileTissue


rule tile:
    input:
        inputs(TileJob),
    output:
        patches=paths.INDEX,
        findings=paths.TILING,
    log:
        TileJob.log(),
    conda:
        ENV
    threads: needs.readers
    resources:
        **needs.on_cpu,
        mem_mb=reader_memory,
        runtime=needs.growing_with_slides(15, per_gb=0.5),
    params:
        **spec(TileJob),
    script:
        "../../scripts/tile.py"


rule tile_tissue:
    input:
        inputs(TileTissue),
    output:
        patches=paths.TISSUE_INDEX,
        findings=paths.TISSUE_TILING,
    log:
        TileTissue.log(),
    conda:
        ENV
    threads: needs.readers
    resources:
        **needs.on_cpu,
        mem_mb=reader_memory,
        runtime=needs.growing_with_slides(15, per_gb=0.5),
    params:
        **spec(TileTissue),
    script:
        "../../scripts/tile.py"


rule pixels:
    input:
        inputs(Pixels),
    output:
        pixels=paths.PIXELS,
        digest=paths.PIXEL_DIGEST,
    log:
        Pixels.log(),
    conda:
        ENV
    threads: needs.readers
    resources:
        **needs.on_cpu,
        mem_mb=reader_memory,
        runtime=needs.growing_with_slides(15, per_gb=1),
    params:
        **spec(Pixels),
    script:
        "../../scripts/pixels.py"

from scanshift.pipeline.job import running

from scanshift.base.slide_cache import STUDY_CACHE
from scanshift.base.storage import write_frame
from scanshift.base.tables import write_layers
from scanshift.models.device import claim
from scanshift.models.encoding import encode_sample
from scanshift.models.runner import Runner
from scanshift.models.weights import load_backbone
from scanshift.slides.pixels import open_patches

with running(snakemake.params) as job, claim(job.request) as device:
    index, pixels = open_patches(job.patches)
    runner = Runner(pixels, device, STUDY_CACHE, snakemake.threads)
    encoder = runner.register(load_backbone(job.weights, job.scaling), job.weights, job.scaling)
    recoloured, layers = encode_sample(encoder, index, runner, job.max_recoloured)
    write_frame(job.output("recoloured"), recoloured)
    write_layers(job.output("layers"), {"encoder": dict(layers)})

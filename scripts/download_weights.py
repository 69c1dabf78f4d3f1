from scanshift.pipeline.job import running

from scanshift.models.weights import fetch
from scanshift.study.networks import as_begun

with running(snakemake.params) as job:
    fetch(as_begun(job.encoder, trained_here=job.kind != "encoders"), job.patch_size, job.output("folder"))

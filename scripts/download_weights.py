from scanshift.pipeline.job import running

from scanshift.models.weights import fetch

with running(snakemake.params) as job:
    fetch(job.encoder, job.patch_size, job.output("folder"))

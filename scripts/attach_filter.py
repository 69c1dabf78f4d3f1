from scanshift.pipeline.job import running

from scanshift.base.storage import whole
from scanshift.models.weights import attach_filter

with running(snakemake.params) as job, whole(job.output("folder")) as folder:
    attach_filter(job.trained, job.limits, folder)

from scanshift.pipeline.job import running

from scanshift.base.storage import whole
from scanshift.calibration.attached_filter import attach_filter

with running(snakemake.params) as job, whole(job.output("folder")) as folder:
    attach_filter(job.trained, job.limits, folder)

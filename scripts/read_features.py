from scanshift.pipeline.job import running

from scanshift.base.storage import write_findings, write_frame
from scanshift.pipeline.stored_features import sample_features

with running(snakemake.params) as job:
    features, findings = sample_features(job.cohort, job.classes, job.max_per_slide)
    write_frame(job.output("features"), features)
    write_findings(job.output("findings"), findings)

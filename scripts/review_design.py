from scanshift.pipeline.job import running

from scanshift.base.storage import write_findings
from scanshift.pipeline.preflight.description import review

with running(snakemake.params) as job:
    write_findings(job.output("findings"), review(job.study))

from scanshift.pipeline.job import running

from scanshift.base.slide_cache import STUDY_CACHE
from scanshift.base.storage import read_frame, tagged, write_findings, write_frame
from scanshift.slides.matching import register_cohorts

with running(snakemake.params) as job:
    source = read_frame(job.indexes[job.source])
    index, findings = register_cohorts(
        source, job.fixed, job.moving, job.patches, job.settings, skip_damaged=job.skip_damaged, cache=STUDY_CACHE
    )
    write_frame(job.output("patches"), index)
    write_findings(job.output("findings"), tagged(findings, source=job.source, target=job.target))

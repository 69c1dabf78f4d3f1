from scanshift.pipeline.job import running

from scanshift.base.slide_cache import STUDY_CACHE
from scanshift.base.storage import write_findings, write_frame
from scanshift.slides.tiling import tile_cohort

with running(snakemake.params) as job:
    index, findings = tile_cohort(
        job.cohort,
        job.patches,
        job.classes,
        all_tissue=job.all_tissue,
        threads=snakemake.threads,
        skip_damaged=job.skip_damaged,
        cache=STUDY_CACHE,
    )
    write_findings(job.output("findings"), findings)
    write_frame(job.output("patches"), index)

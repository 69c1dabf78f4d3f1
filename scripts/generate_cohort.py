from scanshift.pipeline.job import running

from scanshift.demo.cohort import generate

with running(snakemake.params) as job:
    generate(job.slides, job.side, job.coco, affine_only=job.affine_only, staged=bool(job.staged))

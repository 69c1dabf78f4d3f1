from scanshift.job import job

from scanshift.demo.cohort import generate

with job(snakemake.log):
    generate(**snakemake.params.settings)

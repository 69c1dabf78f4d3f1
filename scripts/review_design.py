from scanshift.job import job

from scanshift.preflight.check import review
from scanshift.storage import write_json

with job(snakemake.log):
    write_json(snakemake.output[0], review(snakemake.params.study))

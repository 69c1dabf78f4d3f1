from scanshift.job import job

from scanshift.slides.tiling import tile_cohort
from scanshift.storage import write_frame, write_json

with job(snakemake.log):
    index, findings = tile_cohort(**snakemake.params.settings, threads=snakemake.threads)
    write_json(snakemake.output.findings, findings)
    write_frame(snakemake.output.patches, index)

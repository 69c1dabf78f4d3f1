from scanshift.pipeline.job import job

from scanshift.pipeline.download import download

with job(snakemake.log):
    download(snakemake.params.record, snakemake.output[0])

from scanshift.job import job

from scanshift.download import download

with job(snakemake.log):
    download(snakemake.params.record, snakemake.output[0])

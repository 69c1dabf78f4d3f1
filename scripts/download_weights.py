from scanshift.job import job

from scanshift.models.weights import fetch

with job(snakemake.log):
    settings = snakemake.params.settings
    fetch(settings["encoder"], settings["patch_size"], snakemake.output[0])

from scanshift.job import job

from scanshift.provenance import describe_store, describe_weights, record
from scanshift.storage import read_json, write_json

with job(snakemake.log):
    files = snakemake.input
    provenance = record(
        snakemake.params.config["config"],
        weights=map(describe_weights, files.weights),
        inputs=map(describe_store, files.stores),
        jobs=(entry for path in files.jobs for entry in read_json(path)["jobs"]),
    )
    write_json(snakemake.output[0], provenance)

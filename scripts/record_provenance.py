from scanshift.pipeline.job import running

from itertools import starmap

from scanshift.base.storage import read_json, write_json
from scanshift.pipeline.provenance import describe_store, describe_streamed, describe_weights, record

with running(snakemake.params) as job:
    provenance = record(
        job.config,
        weights=map(describe_weights, job.weights),
        inputs=[*map(describe_store, job.digests), *starmap(describe_streamed, job.streamed)],
        jobs=(entry for path in job.devices for entry in read_json(path)["jobs"]),
    )
    write_json(job.output("provenance"), provenance)

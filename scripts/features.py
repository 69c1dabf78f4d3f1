from scanshift.pipeline.job import running

import numpy as np

from scanshift.base.encoded import EncodedPatches
from scanshift.base.storage import tagged, write_findings, write_frame
from scanshift.base.tables import with_matrix

with running(snakemake.params) as job:
    encoded = EncodedPatches(job.encoded)
    features = encoded.read(np.arange(len(encoded.index)))
    write_frame(job.output("features"), with_matrix(encoded.index.drop(columns="turn"), "feature", features))
    what = f"features of {job.encoder} on {job.scanner}"
    write_findings(job.output("findings"), tagged({"jobs": encoded.devices()}, job=what, scanner=job.scanner))

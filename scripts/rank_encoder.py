from scanshift.pipeline.job import running

from scanshift.base.sampling import with_splits
from scanshift.base.storage import read_frame, tagged, write_findings
from scanshift.shift.ranking import rank_encoder

with running(snakemake.params) as job:
    features = {scanner: with_splits(read_frame(path), job.splits) for scanner, path in job.features.items()}
    findings = rank_encoder(features, job.classes, job.settings, job.seed)
    write_findings(job.output("findings"), tagged(findings, encoder=job.encoder))

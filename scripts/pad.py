from scanshift.pipeline.job import running

from scanshift.base.sampling import with_splits
from scanshift.base.storage import read_frame, tagged, write_findings
from scanshift.models.device import claim
from scanshift.shift.discriminator import pad

with running(snakemake.params) as job, claim(job.request) as device:
    features = {scanner: with_splits(read_frame(path), job.splits) for scanner, path in job.features.items()}
    findings = tagged(pad(features, job.settings, device, job.seed), extractor=job.extractor)
    write_findings(job.output("findings"), findings | device.findings(f"PAD* of {job.extractor}"))

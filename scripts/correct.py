from scanshift.pipeline.job import running

from scanshift.base.storage import merge, whole, write_findings
from scanshift.models.device import claim
from scanshift.pipeline.study_corrections import correct_scanner

with running(snakemake.params) as job, claim(job.request) as device, whole(job.output("folder")) as folder:
    findings = correct_scanner(job, device, folder)
    write_findings(job.output("findings"), merge([findings, device.findings(f"corrections of {job.target}")]))

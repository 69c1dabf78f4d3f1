from scanshift.pipeline.job import running

from pathlib import Path

from scanshift.base.storage import merge, read_findings, write_json
from scanshift.base.tables import write_tables
from scanshift.pipeline.conclusions import conclude

with running(snakemake.params) as job:
    findings = merge(map(read_findings, job.findings))
    tables = conclude(findings, job.alpha, job.published)
    write_tables({name: tables[name] for name in job.tables}, Path(job.root, "tables"))
    write_json(job.output("pictures"), {"pictures": findings.get("pictures", [])})
    write_json(job.output("jobs"), {"jobs": findings.get("jobs", [])})

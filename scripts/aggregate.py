from scanshift.job import job

from pathlib import Path

from scanshift.analysis.conclusions import conclude
from scanshift.storage import merge, read_json, write_json
from scanshift.tables import write_tables

with job(snakemake.log):
    output, findings = snakemake.output, merge(map(read_json, snakemake.input))
    tables = conclude(findings, **snakemake.params.settings)
    write_tables({Path(path).stem: tables[Path(path).stem] for path in output.tables}, Path(output.tables[0]).parent)
    write_json(output.pictures, {"pictures": findings.get("pictures", [])})
    write_json(output.jobs, {"jobs": findings.get("jobs", [])})

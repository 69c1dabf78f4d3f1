from scanshift.pipeline.job import running

from scanshift.base.storage import read_json, whole
from scanshift.base.tables import read_tables
from scanshift.report.outcomes import verdicts_text
from scanshift.report.page import write_report

with running(snakemake.params) as job:
    pictures, provenance = read_json(job.pictures)["pictures"], read_json(job.provenance)
    tables = read_tables(job.tables)
    with whole(job.output("verdicts")) as scratch:
        scratch.write_text(verdicts_text(tables, provenance) + "\n", encoding="utf-8")
    write_report(tables, pictures, provenance, job.output("page"), job.output("figures"))

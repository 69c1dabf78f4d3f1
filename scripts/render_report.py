from scanshift.job import job

from scanshift.report.page import write_report
from scanshift.storage import read_json
from scanshift.tables import read_tables

with job(snakemake.log):
    files, output = snakemake.input, snakemake.output
    pictures, provenance = read_json(files.pictures)["pictures"], read_json(files.provenance)
    write_report(read_tables(files.tables), pictures, provenance, output.page, output.figures)

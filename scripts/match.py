from scanshift.job import job

from scanshift.slides.matching import match
from scanshift.storage import read_frame, tagged, write_frame, write_json

with job(snakemake.log):
    settings, output = snakemake.params.settings, snakemake.output
    index, findings = match(read_frame(snakemake.input.patches), **settings, path=output.pixels)
    write_frame(output.patches, index)
    write_json(output.findings, tagged(findings, source=settings["fixed"].scanner, target=settings["moving"].scanner))

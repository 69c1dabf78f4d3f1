from scanshift.job import job

from scanshift.analysis.ranking import rank_encoder
from scanshift.storage import read_frame, tagged, write_json
from scanshift.tables import by_scanner

with job(snakemake.log):
    findings = rank_encoder(by_scanner(map(read_frame, snakemake.input.features)), **snakemake.params.settings)
    write_json(snakemake.output[0], tagged(findings, encoder=snakemake.params.encoder))

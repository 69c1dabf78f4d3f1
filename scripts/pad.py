from scanshift.job import job

from scanshift.models.device import claim
from scanshift.models.discriminator import pad
from scanshift.storage import read_frame, tagged, write_json
from scanshift.tables import by_scanner

with job(snakemake.log), claim(snakemake.params.request) as device:
    extractor = snakemake.params.extractor
    findings = pad(by_scanner(map(read_frame, snakemake.input)), device=device, **snakemake.params.settings)
    write_json(snakemake.output[0], tagged(findings, extractor=extractor) | device.findings(f"PAD* of {extractor}"))

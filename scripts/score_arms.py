from scanshift.job import job

from scanshift.calibration.arms import score_arms
from scanshift.models.device import claim
from scanshift.slides.pixels import PixelStore
from scanshift.storage import merge, read_frame, write_frame, write_json

with job(snakemake.log), claim(snakemake.params.request) as device:
    files, output, params = snakemake.input, snakemake.output, snakemake.params
    images = dict(zip(params.translated, map(PixelStore, files.images), strict=True))
    folders = dict(zip(params.arms, files.models, strict=True))
    logits, patients, findings = score_arms(read_frame(files.patches), images, folders, device, **params.settings)
    write_frame(output.logits, logits)
    write_frame(output.patients, patients)
    write_json(output.findings, merge([findings, device.findings(f"scoring arms on {snakemake.wildcards.target}")]))

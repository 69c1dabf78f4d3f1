from scanshift.job import job

import shutil
from pathlib import Path

import numpy as np

from scanshift.calibration.networks import save_generator
from scanshift.calibration.translator import SAMPLES, fit_translator
from scanshift.digests import digest, stamp
from scanshift.models.device import claim
from scanshift.slides.pixels import PixelStore
from scanshift.storage import read_frame, tagged, whole, write_json

with job(snakemake.log), claim(snakemake.params.request) as device:
    files, params, arm = snakemake.input, snakemake.params, snakemake.wildcards.arm
    training, template = np.flatnonzero(read_frame(files.patches)["split"] == "train"), PixelStore(files.template)
    sites = [(PixelStore(files.pixels), training), (template, np.arange(len(template)))]
    scratch, fingerprint = Path(params.checkpoints), digest(params.version, params.settings, list(map(stamp, files)))
    generator, findings = fit_translator(
        sites, **params.settings, device=device, folder=scratch, fingerprint=fingerprint
    )
    with whole(snakemake.output.generator) as folder:
        shutil.copytree(scratch / SAMPLES, folder / SAMPLES)
        save_generator(generator, folder)
    findings = tagged(findings, arm=arm, target=params.target) | device.findings(f"CycleGAN {arm} for {params.target}")
    write_json(snakemake.output.findings, findings)
    shutil.rmtree(scratch)

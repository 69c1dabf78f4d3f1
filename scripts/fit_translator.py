from scanshift.pipeline.job import running

import shutil
from pathlib import Path

import numpy as np

from scanshift.base.records import Records
from scanshift.base.storage import read_frame, tagged, whole, write_findings
from scanshift.calibration.translator import Translator
from scanshift.models.device import claim
from scanshift.pipeline.planning.paths import CHECKPOINTS
from scanshift.slides.arrays import PixelStore

with running(snakemake.params) as job, claim(job.request) as device:
    training, template = np.flatnonzero(read_frame(job.store.index)["split"] == "train"), PixelStore(job.template)
    scratch = Path(job.path(CHECKPOINTS))  # not an output, which Snakemake would delete when the job is killed
    lineage = Records().lineage(snakemake.params.fingerprint, job.inputs())
    translator = Translator(job.gan, device, job.seed, scratch, lineage)
    translator.fit((PixelStore(job.store.pixels), training), (template, np.arange(len(template))))
    with whole(job.output("generator")) as folder:
        translator.save(folder)
    findings = tagged(translator.findings, arm=job.arm, target=job.target)
    write_findings(job.output("findings"), findings | device.findings(f"CycleGAN {job.arm} for {job.target}"))
    shutil.rmtree(scratch)

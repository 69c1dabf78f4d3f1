from scanshift.pipeline.job import running

from scanshift.base.storage import merge, read_frame, write_findings, write_frame
from scanshift.calibration.arms import score_arms
from scanshift.models.device import claim
from scanshift.slides.arrays import PixelStore

with running(snakemake.params) as job, claim(job.request) as device:
    logits, patients, findings = score_arms(
        read_frame(job.index),
        {arm: PixelStore(path) for arm, path in job.images.items()},
        job.models,
        device,
        source=job.source,
        cohort=job.cohort,
        patches=job.patches,
        classes=job.classes,
        limits=job.limits,
        diagnoses=job.diagnoses,
        seed=job.seed,
    )
    write_frame(job.output("logits"), logits)
    write_frame(job.output("patients"), patients)
    write_findings(job.output("findings"), merge([findings, device.findings(f"scoring arms on {job.target}")]))

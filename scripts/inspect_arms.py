from scanshift.pipeline.job import running

from scanshift.base.storage import read_frame, write_findings
from scanshift.calibration.inspection import inspect_arms
from scanshift.models.classifier import load_classifier
from scanshift.models.device import claim
from scanshift.models.weights import load_backbone
from scanshift.slides.arrays import PixelStore

with running(snakemake.params) as job, claim(job.request) as device:
    findings = inspect_arms(
        read_frame(job.index),
        {arm: PixelStore(path) for arm, path in job.images.items()},
        (read_frame(job.test.index), PixelStore(job.test.pixels)),
        ((name, load_backbone(folder, job.scaling)) for name, folder in job.encoders.items()),
        ((arm, load_classifier(folder)) for arm, folder in job.models.items()),
        device,
        source=job.source,
        target=job.target,
        mmd=job.mmd,
        cap=job.cap,
        n_resamples=job.n_resamples,
        seed=job.seed,
    )
    write_findings(job.output("findings"), findings | device.findings(f"inspecting arms on {job.target}"))

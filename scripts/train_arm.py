from scanshift.pipeline.job import running

from scanshift.base.storage import read_frame, whole
from scanshift.calibration.arms import train_arm
from scanshift.models.device import claim
from scanshift.slides.arrays import PixelStore

with running(snakemake.params) as job, claim(job.request) as device, whole(job.output("folder")) as folder:
    train_arm(
        read_frame(job.store.index),
        PixelStore(job.store.pixels),
        job.weights,
        folder,
        device,
        f"training {job.output('folder')}",
        settings=job.settings,
        classes=job.classes,
        diagnoses=job.diagnoses,
        scaling=job.scaling,
        patches=job.patches,
        seed=job.seed,
    )

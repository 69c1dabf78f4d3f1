from scanshift.job import job

from scanshift.calibration.arms import train_arm
from scanshift.models.device import claim
from scanshift.slides.pixels import PixelStore
from scanshift.storage import read_frame, whole

with job(snakemake.log), claim(snakemake.params.request) as device, whole(snakemake.output[0]) as folder:
    files, what = snakemake.input, f"training {snakemake.output[0]}"
    given = read_frame(files.patches), PixelStore(files.pixels), next(iter(files.weights), None)
    train_arm(*given, folder, device, what, **snakemake.params.settings)

from scanshift.job import job

import numpy as np

from scanshift.calibration.stains import normaliser, sample_pixels
from scanshift.slides.pixels import PixelStore, write_array
from scanshift.storage import read_frame

with job(snakemake.log):
    pixels, template = PixelStore(snakemake.input.pixels), PixelStore(snakemake.input.template)
    training = np.flatnonzero(read_frame(snakemake.input.patches)["split"] == "train")
    samples = sample_pixels(pixels, training), sample_pixels(template, np.arange(len(template)))
    write_array(snakemake.output[0], pixels.shape, map(normaliser(snakemake.wildcards.arm, *samples), pixels.batches()))

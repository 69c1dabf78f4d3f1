from scanshift.pipeline.job import running

import numpy as np

from scanshift.base.storage import read_frame
from scanshift.slides.arrays import PixelStore, write_array
from scanshift.transforms.stains import Normaliser

with running(snakemake.params) as job:
    pixels, template = PixelStore(job.store.pixels), PixelStore(job.template)
    training = np.flatnonzero(read_frame(job.store.index)["split"] == "train")
    normaliser = Normaliser(job.arm).fit((pixels, training), (template, np.arange(len(template))))
    write_array(job.output("pixels"), pixels.shape, map(normaliser.transform, pixels.batches()))

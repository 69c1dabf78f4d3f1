from scanshift.pipeline.job import running

from scanshift.models.cyclegan import load_generator, translate
from scanshift.models.device import claim
from scanshift.slides.arrays import PixelStore, write_array

with running(snakemake.params) as job, claim(job.request) as device:
    pixels = PixelStore(job.pixels)
    write_array(job.output("pixels"), pixels.shape, translate(load_generator(job.generator), pixels, device))

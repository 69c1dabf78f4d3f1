from scanshift.job import job

from scanshift.calibration.networks import load_generator, translate
from scanshift.models.device import claim
from scanshift.slides.pixels import PixelStore, write_array

with job(snakemake.log), claim(snakemake.params.request) as device:
    pixels, generator = PixelStore(snakemake.input.pixels), load_generator(snakemake.input.generator)
    write_array(snakemake.output[0], pixels.shape, translate(generator, pixels, device))

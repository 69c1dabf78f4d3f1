from scanshift.job import job

from scanshift.slides.pixels import write_pixels
from scanshift.storage import read_frame, whole

with job(snakemake.log), whole(snakemake.output.digest) as digest:
    index = read_frame(snakemake.input.patches)
    sha256 = write_pixels(snakemake.output.pixels, index, **snakemake.params.settings, threads=snakemake.threads)
    digest.write_text(sha256)

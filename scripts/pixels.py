from scanshift.pipeline.job import running

from scanshift.base.slide_cache import STUDY_CACHE
from scanshift.base.storage import read_frame, whole
from scanshift.slides.pixels import SlidePixels
from scanshift.slides.stores import write_store

with running(snakemake.params) as job, whole(job.output("digest")) as digest:
    pixels = SlidePixels(read_frame(job.index), job.cohort, job.patches)
    digest.write_text(write_store(job.output("pixels"), pixels, STUDY_CACHE, threads=snakemake.threads))

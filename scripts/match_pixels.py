from scanshift.pipeline.job import running

from scanshift.base.slide_cache import STUDY_CACHE
from scanshift.slides.matched_pixels import open_pairs
from scanshift.slides.stores import write_store

with running(snakemake.params) as job:
    _, pairs = open_pairs(job.pairs)
    write_store(job.output("pixels"), pairs, STUDY_CACHE)

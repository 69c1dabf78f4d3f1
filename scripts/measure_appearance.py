from scanshift.pipeline.job import running

from scanshift.base.slide_cache import STUDY_CACHE
from scanshift.base.storage import write_findings, write_frame
from scanshift.shift.appearance import describe_scanner
from scanshift.slides.appearance import METRICS, measure_slides
from scanshift.slides.pictures import gallery
from scanshift.slides.pixels import open_patches

with running(snakemake.params) as job:
    index, pixels = open_patches(job.patches)
    values = index[["scanner", "path", "unit", "label"]].join(measure_slides(index, pixels, STUDY_CACHE), how="inner")
    write_frame(job.output("measured"), values)
    write_findings(job.output("findings"), describe_scanner(values, METRICS) | gallery(index, pixels))

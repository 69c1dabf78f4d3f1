from scanshift.job import job

from scanshift.analysis.appearance import describe_scanner
from scanshift.slides.appearance import METRICS, measure_all
from scanshift.slides.pictures import gallery
from scanshift.slides.pixels import PixelStore
from scanshift.storage import read_frame, write_frame, write_json

with job(snakemake.log):
    index, pixels = read_frame(snakemake.input.patches), PixelStore(snakemake.input.pixels)
    values = index[["scanner", "path", "unit", "label"]].join(measure_all(pixels.batches()))
    write_frame(snakemake.output.measured, values)
    write_json(snakemake.output.findings, describe_scanner(values, METRICS) | gallery(index, pixels))

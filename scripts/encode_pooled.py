from scanshift.job import job

from scanshift.models.classifier import load_classifier
from scanshift.models.device import claim
from scanshift.models.encoding import encode
from scanshift.slides.pixels import PixelStore
from scanshift.storage import merge, read_frame, write_frame, write_json

with job(snakemake.log), claim(snakemake.params.request) as device:
    files, what = snakemake.input, "features of the pooled model"
    model = load_classifier(files.model)
    for index, pixels, output in zip(files.patches, files.pixels, snakemake.output.features, strict=True):
        write_frame(output, encode(model.body, read_frame(index), PixelStore(pixels), device, what)[0])
    write_json(snakemake.output.findings, merge([model.findings, device.findings(what)]))

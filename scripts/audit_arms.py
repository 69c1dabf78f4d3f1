from scanshift.job import job

from scanshift.calibration.audit import Store, audit_arms
from scanshift.slides.pixels import PixelStore
from scanshift.storage import read_frame, write_json

with job(snakemake.log):
    files, params, index = snakemake.input, snakemake.params, read_frame(snakemake.input.patches)
    images = {
        arm: Store(index, PixelStore(path), params.cohorts["training"])
        for arm, path in zip(params.translated, files.images, strict=True)
    }
    template = Store(read_frame(files.template_index), PixelStore(files.template_pixels), params.cohorts["template"])
    test = Store(read_frame(files.test_index), PixelStore(files.test_pixels), params.cohorts["test"])
    write_json(snakemake.output[0], audit_arms(images, template, test, **params.settings))

from scanshift.job import job

from scanshift.calibration.inspection import inspect_arms
from scanshift.models.classifier import load_classifier
from scanshift.models.device import claim
from scanshift.models.weights import load_backbone
from scanshift.slides.pixels import PixelStore
from scanshift.storage import read_frame, write_json

with job(snakemake.log), claim(snakemake.params.request) as device:
    files, params = snakemake.input, snakemake.params
    encoders = (load_backbone(folder, params.networks["scaling"]) for folder in files.encoders)
    findings = inspect_arms(
        read_frame(files.patches),
        dict(zip(params.translated, map(PixelStore, files.images), strict=True)),
        (read_frame(files.test_index), PixelStore(files.test_pixels)),
        zip(params.networks["names"], encoders, strict=True),
        zip(params.arms, map(load_classifier, files.models), strict=False),  # without labels there is no model
        device,
        **params.settings,
    )
    write_json(snakemake.output[0], findings | device.findings(f"inspecting arms on {snakemake.wildcards.target}"))

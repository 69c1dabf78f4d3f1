from scanshift.job import job

from scanshift.models.classifier import load_classifier
from scanshift.models.device import claim
from scanshift.models.matched import score_matched
from scanshift.models.weights import load_backbone
from scanshift.slides.pixels import PixelStore
from scanshift.storage import read_frame, write_json

with job(snakemake.log), claim(snakemake.params.request) as device:
    files, settings = snakemake.input, snakemake.params.settings
    encoders = (load_backbone(folder, settings["scaling"]) for folder in files.encoders)
    folders = iter(files.models)
    models = {
        scanner: {name: (load_classifier(next(folders)), encoder) for name, encoder in own.items()}
        for scanner, own in settings["models"].items()
    }
    findings = score_matched(
        read_frame(files.patches),
        PixelStore(files.pixels),
        zip(settings["encoders"], encoders, strict=True),
        models,
        device,
        retrieve=settings["retrieve"],
        seed=settings["seed"],
    )
    write_json(snakemake.output[0], findings | device.findings(f"matched patches of {' and '.join(models)}"))

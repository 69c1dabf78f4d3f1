from scanshift.pipeline.job import running

from scanshift.base.slide_cache import STUDY_CACHE
from scanshift.base.storage import merge, read_frame, write_findings, write_frame
from scanshift.base.tables import matrix, write_layers
from scanshift.models.classifier import load_classifier
from scanshift.models.device import claim
from scanshift.models.prediction import predict
from scanshift.models.runner import Runner
from scanshift.pipeline.stored_features import INDEX_COLUMNS
from scanshift.slides.pixels import open_patches

with running(snakemake.params) as job, claim(job.request) as device:
    features = {encoder: matrix(read_frame(path), "feature") for encoder, path in job.features.items()}
    if job.patches:
        index, pixels = open_patches(job.patches)
        runner = Runner(pixels, device, STUDY_CACHE)
    else:
        (table,) = job.features.values()
        index, pixels, runner = read_frame(table, INDEX_COLUMNS).assign(turn=0), None, None
    on_own_scanner = job.source == job.target
    models = {
        name: (load_classifier(model.folder), features[model.encoder] if model.encoder else pixels)
        for name, model in job.models.items()
    }
    for name, model in job.models.items():
        if model.imported and not model.encoder:
            runner.register(models[name][0], model.folder)
    logits, layers = predict(models, index, device, at_home=on_own_scanner, runner=runner)
    write_frame(job.output("logits"), logits)
    write_layers(job.output("layers"), layers)
    training = [classifier.findings for classifier, _ in models.values()] if on_own_scanner else []
    write_findings(
        job.output("findings"),
        merge([*training, device.findings(f"models of {job.source} on {job.target}", job.target)]),
    )

from scanshift.job import job

from scanshift.models.classifier import load_classifier
from scanshift.models.device import claim
from scanshift.models.prediction import predict
from scanshift.slides.pixels import PixelStore
from scanshift.storage import merge, read_frame, write_frame, write_json
from scanshift.tables import matrix, write_layers

with job(snakemake.log), claim(snakemake.params.request) as device:
    files, output = snakemake.input, snakemake.output
    source, target = snakemake.wildcards.source, snakemake.wildcards.target
    pixels, features = PixelStore(files.pixels), iter(files.features)
    models = {
        name: (load_classifier(folder), matrix(read_frame(next(features)), "feature") if encoder else pixels)
        for (name, encoder), folder in zip(snakemake.params.models.items(), files.models, strict=True)
    }
    logits, layers = predict(models, read_frame(files.patches), device, at_home=source == target)
    write_frame(output.logits, logits)
    write_layers(output.layers, layers)
    trained = [classifier.findings for classifier, _ in models.values() if source == target]
    write_json(output.findings, merge([*trained, device.findings(f"models of {source} on {target}")]))

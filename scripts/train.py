from scanshift.job import job

import pandas as pd

from scanshift.models.classifier import reference
from scanshift.models.device import claim
from scanshift.models.training import fit, labelled_examples, new_classifier, save_trained
from scanshift.slides.pixels import PixelStore
from scanshift.storage import read_frame, whole
from scanshift.tables import matrix

with job(snakemake.log), claim(snakemake.params.request) as device, whole(snakemake.output[0]) as folder:
    files, settings = snakemake.input, snakemake.params.settings
    model, classes, scaling, seed = (settings[key] for key in ("model", "classes", "scaling", "seed"))
    what = f"training {snakemake.output[0]}"
    about = {"patches": settings["patches"].model_dump(), "scaling": scaling}
    if model.encoder:
        index = read_frame(files.features)
        inputs, weights = matrix(index, "feature"), None
        about["encoder"] = reference(files.encoder, folder)
    else:
        index = pd.concat(map(read_frame, files.patches), ignore_index=True)
        inputs, weights = PixelStore(*files.pixels), next(iter(files.weights), None)
    examples = labelled_examples(inputs, index, classes, what)
    classifier = new_classifier(model, inputs.shape, classes, scaling, weights, seed)
    history = fit(classifier, examples, model, device, seed, what=what)
    save_trained(classifier, history, folder, **device.findings(what), **about)

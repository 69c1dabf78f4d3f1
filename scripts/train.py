from scanshift.pipeline.job import running

import numpy as np
import pandas as pd

from scanshift.base.storage import read_frame, whole
from scanshift.base.tables import matrix
from scanshift.correction.directions import blind_to, without
from scanshift.models.classifier import reference
from scanshift.models.device import claim
from scanshift.models.training import fit, labelled_examples, new_classifier, save_trained
from scanshift.slides.arrays import PixelStore

with running(snakemake.params) as job, claim(job.request) as device, whole(job.output("folder")) as folder:
    what = f"training {job.output('folder')}"
    about = {"patches": job.patches.model_dump(), "scaling": job.scaling}
    if job.features:
        index = read_frame(job.features)
        inputs = matrix(index, "feature")
        about = about | {"encoder": reference(job.encoder, folder)} if job.encoder else {}  # else it takes no slides
    else:
        index = pd.concat([read_frame(store.index) for store in job.stores], ignore_index=True)
        inputs = PixelStore(*(store.pixels for store in job.stores))
    if job.directions:
        directions = np.load(job.directions)[: job.settings.remove_directions]
        inputs = without(inputs, directions)
    examples = labelled_examples(inputs, index, job.classes, what)
    classifier = new_classifier(job.settings, inputs.shape, job.classes, job.scaling, job.weights, job.seed)
    history = fit(classifier, examples, job.settings, device, job.seed, what=what)
    if job.directions:
        blind_to(classifier, directions)
    save_trained(classifier, history, folder, **device.findings(what), **about)

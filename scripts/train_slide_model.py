from scanshift.pipeline.job import running

import numpy as np

from scanshift.base.storage import whole
from scanshift.correction.directions import BagsWithout, blind_to
from scanshift.models.device import claim
from scanshift.models.slide_level.bags import open_bags
from scanshift.models.slide_level.models import about_features
from scanshift.models.slide_level.training import train_attention
from scanshift.models.training import save_trained

with running(snakemake.params) as job, claim(job.request) as device, whole(job.output("folder")) as folder:
    what = f"training {job.output('folder')}"
    bags = open_bags(job.bags)
    if job.directions:
        directions = np.load(job.directions)[: job.settings.remove_directions]
        bags = BagsWithout(bags, directions)
    classifier, history = train_attention(bags, job.classes, job.settings, device, job.seed, what)
    if job.directions:
        blind_to(classifier, directions)
    about = about_features(job.encoder, job.patches, job.scaling, folder)
    save_trained(classifier, history, folder, **device.findings(what), **about)

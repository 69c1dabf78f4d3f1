from scanshift.pipeline.job import running

from itertools import chain

import numpy as np

from scanshift.base.errors import InputError
from scanshift.base.slide_cache import STUDY_CACHE
from scanshift.base.storage import whole
from scanshift.correction.directions import bag_differences, main_directions, matched_differences
from scanshift.models.device import claim
from scanshift.models.runner import Runner
from scanshift.models.slide_level.bags import open_bags
from scanshift.models.weights import load_backbone
from scanshift.slides.matched_pixels import open_pairs

with running(snakemake.params) as job, claim(job.request) as device:
    differences = [bag_differences(open_bags(job.bags), open_bags(other)) for other in job.other_bags]
    encoder = load_backbone(job.weights, job.scaling) if job.pairs else None
    for index, pairs in map(open_pairs, job.pairs):
        runner = Runner(pairs, device, STUDY_CACHE)
        differences.append(matched_differences(index, runner, runner.register(encoder, job.weights, job.scaling)))
    directions = main_directions(chain(*differences))
    if not directions.shape[1]:
        raise InputError(job.no_pairs())
    with whole(job.output("directions")) as scratch, scratch.open("wb") as stream:
        np.save(stream, directions)

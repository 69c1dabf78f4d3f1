from scanshift.pipeline.job import running

import numpy as np

from scanshift.base.slide_cache import STUDY_CACHE
from scanshift.base.storage import read_frame, write_json
from scanshift.models.device import claim
from scanshift.models.encoding import encode_shard
from scanshift.models.runner import Runner
from scanshift.models.weights import load_backbone
from scanshift.pipeline.migration.features import earlier_features
from scanshift.pipeline.pace import record_pace
from scanshift.slides.pixels import SlidePixels

with running(snakemake.params) as job, claim(job.request) as device:
    index = read_frame(job.index)
    runner = Runner(SlidePixels(index, job.cohort, job.patches, job.stored), device, STUDY_CACHE, snakemake.threads)
    encoders = {
        name: runner.register(load_backbone(folder, job.scaling), folder, job.scaling)
        for name, folder in job.encoders.items()
    }
    runner.earlier = {encoders[name]: earlier_features(name, job.scanner, index) for name in encoders}
    rows = np.flatnonzero(index["path"].isin([slide.path for slide in job.cohort.slides]))
    parts = encode_shard(encoders, index, rows, runner, sampled=job.rule == "encode")
    write_json(job.output("shard"), {"parts": parts})
    record_pace(job, runner.pace)

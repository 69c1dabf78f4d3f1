from scanshift.pipeline.job import running

from scanshift.base.slide_cache import STUDY_CACHE
from scanshift.base.storage import read_findings, read_frame, write_findings
from scanshift.models.classifier import load_classifier
from scanshift.models.device import claim
from scanshift.models.runner import Runner
from scanshift.models.weights import load_backbone
from scanshift.shift.model_causes import ExplainedModel, model_causes
from scanshift.slides.matched_pixels import MatchedPixels

with running(snakemake.params) as job, claim(job.request) as device:
    models = [
        ExplainedModel(name, scanner, load_classifier(model.folder), model.encoder, job.cutoffs[name])
        for scanner, trained in job.models.items()
        for name, model in trained.items()
    ]
    index = read_frame(job.store.index)
    pairs = MatchedPixels(index, *job.cohorts, job.patches, job.store.pixels)
    runner = Runner(pairs, device, STUDY_CACHE)
    encoders = {
        name: runner.register(load_backbone(folder, job.scaling), folder, job.scaling)
        for name, folder in job.encoders.items()
    }
    findings = model_causes(
        index,
        pairs,
        read_findings(job.registration).get("registration", []),
        models,
        encoders,
        device,
        cohorts=job.cohorts,
        patches=job.patches,
        max_patches=job.max_patches,
        runner=runner,
    )
    what = f"causes between {job.source} and {job.target}"
    write_findings(job.output("findings"), findings | device.findings(what))

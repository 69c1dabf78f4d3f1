from scanshift.pipeline.job import running

import pandas as pd

from scanshift.base.storage import merge, write_findings, write_frame
from scanshift.models.device import claim
from scanshift.models.slide_level.bags import open_bags
from scanshift.models.slide_level.models import load_slide_model
from scanshift.models.slide_level.prediction import predict_slides

with running(snakemake.params) as job, claim(job.request) as device:
    frames, findings, on_own_scanner = [], [], job.source == job.target
    for encoder, source in job.bags.items():
        models = {name: load_slide_model(own.folder) for name, own in job.models.items() if own.encoder == encoder}
        frames.append(predict_slides(models, open_bags(source), device, at_home=on_own_scanner))
        findings += [{"jobs": model.description.get("jobs", [])} for model in models.values() if on_own_scanner]
    write_frame(job.output("logits"), pd.concat(frames))
    findings.append(device.findings(f"slide-level models of {job.source} on {job.target}"))
    write_findings(job.output("findings"), merge(findings))

from scanshift.pipeline.job import running

from scanshift.base.encoded import EncodedPatches
from scanshift.base.slide_cache import STUDY_CACHE
from scanshift.base.storage import read_findings, write_findings, write_frame
from scanshift.models.classifier import load_classifier
from scanshift.models.device import claim
from scanshift.models.runner import Runner
from scanshift.models.weights import load_backbone
from scanshift.pipeline.planning.paths import RESULTS
from scanshift.shift.matched_networks import run_on_matched
from scanshift.slides.matched_pixels import open_pairs
from scanshift.slides.recutting import held_out_as_scanned

with running(snakemake.params) as job, claim(job.request) as device:
    index, pairs = open_pairs(job.pairs)
    runner = Runner(pairs, device, STUDY_CACHE)
    encoders = {
        name: runner.register(load_backbone(folder, job.scaling), folder, job.scaling)
        for name, folder in job.encoders.items()
    }
    models = {scanner: {} for scanner in job.models}
    for scanner, trained in job.models.items():
        for name, model in trained.items():
            classifier = load_classifier(model.folder)
            if model.imported and not model.encoder:
                runner.register(classifier, model.folder)
            models[scanner][name] = classifier, model.encoder
    logits, findings = run_on_matched(
        index,
        pairs,
        encoders.items(),
        models,
        device,
        retrieve=job.root == RESULTS,
        seed=job.seed,
        runner=runner,
        as_scanned=held_out_as_scanned(pairs, index),
        residuals={row["source_path"]: row.get("residual") for row in read_findings(job.registration)["registration"]},
        encoded={name: EncodedPatches(files) for name, files in job.encoded.items()},
    )
    write_frame(job.output("logits"), logits)
    what = f"matched patches of {job.source} and {job.target}"
    write_findings(job.output("findings"), findings | device.findings(what))

from scanshift.pipeline.job import running

from scanshift.base.storage import merge, read_findings, read_frame, write_findings
from scanshift.pipeline.patch_acceptance import PatchOutputs, judge_patch_models
from scanshift.slides.arrays import PixelStore
from scanshift.slides.changed_specimens import changed_patches
from scanshift.validation.rescans import unmatched_paths

with running(snakemake.params) as job:
    pair = job.matched
    outputs = PatchOutputs(
        source=job.source,
        target=job.target,
        on_source=read_frame(job.logits[job.source]),
        on_target=read_frame(job.logits[job.target]),
        matched=read_frame(pair.logits) if pair else None,
        scanned=job.scanned,
        failed_paths=unmatched_paths(read_findings(pair.registration)["registration"]) if pair else (),
    )
    findings = judge_patch_models(outputs, job.models, job.margins, job.per_specimen, job.seed)
    if pair:
        index, pixels = read_frame(pair.store.index), PixelStore(pair.store.pixels)
        findings = merge([findings, changed_patches(findings, index, pixels, pair.scanners, job.pictured)])
    write_findings(job.output("findings"), findings)

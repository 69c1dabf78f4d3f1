from scanshift.pipeline.job import running

from scanshift.base.storage import read_frame, write_findings
from scanshift.calibration.audit import AuditedPatches, audit_arms
from scanshift.slides.arrays import PixelStore

with running(snakemake.params) as job:
    stores = {
        role: AuditedPatches(read_frame(store.index), PixelStore(store.pixels), job.cohorts[role])
        for role, store in job.stores.items()
    }
    source = stores["training"]
    images = {arm: AuditedPatches(source.index, PixelStore(path), source.cohort) for arm, path in job.images.items()}
    findings = audit_arms(
        images, stores["template"], stores["test"], cap=job.cap, n_resamples=job.n_resamples, seed=job.seed
    )
    write_findings(job.output("findings"), findings)

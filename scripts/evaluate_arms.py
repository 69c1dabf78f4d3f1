from scanshift.pipeline.job import running

from scanshift.base.storage import read_frame, write_findings
from scanshift.calibration.evaluation import evaluate_arms

with running(snakemake.params) as job:
    findings = evaluate_arms(
        read_frame(job.logits),
        read_frame(job.patients),
        source=job.source,
        target=job.target,
        arms=job.arms,
        classes=job.classes,
        draws=job.draws,
        n_resamples=job.n_resamples,
        seed=job.seed,
    )
    write_findings(job.output("findings"), findings)

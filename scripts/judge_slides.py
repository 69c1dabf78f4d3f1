from scanshift.pipeline.job import running

from scanshift.base.storage import merge, read_frame, tagged, write_findings
from scanshift.pipeline.slide_findings import accept_slides, compare_slides

with running(snakemake.params) as job:
    source, target = read_frame(job.logits[job.source]), read_frame(job.logits[job.target])
    parts, options = [], {"draws": job.draws, "n_resamples": job.n_resamples, "seed": job.seed}
    for name, judged in job.models.items():
        parts.append(compare_slides(source, target, name, judged, **options))
        if job.source != job.target:
            parts.append(accept_slides(source, target, name, judged, job.margins, job.scanned))
    write_findings(job.output("findings"), tagged(merge(parts), source=job.source, target=job.target))

from scanshift.pipeline.job import running

from scanshift.base.storage import merge, read_frame, write_findings
from scanshift.shift.appearance import compare_scanners
from scanshift.slides.appearance import METRICS

with running(snakemake.params) as job:
    sets = {scanner: read_frame(path) for scanner, path in job.measured.items()}
    tests = [compare_scanners({a: sets[a], b: sets[b]}, METRICS, job.n_resamples, job.seed) for a, b in job.pairs]
    write_findings(job.output("findings"), merge(tests))

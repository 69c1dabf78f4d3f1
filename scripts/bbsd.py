from scanshift.pipeline.job import running

from scanshift.base.storage import merge, read_frame, tagged, write_findings
from scanshift.base.tables import read_layers
from scanshift.shift.bbsd import compare_models
from scanshift.shift.layers import representation_shift

with running(snakemake.params) as job:
    source, target = read_frame(job.logits[job.source]), read_frame(job.logits[job.target])
    tests = compare_models(
        source, target, job.classes, draws=job.draws, n_resamples=job.n_resamples, seed=job.seed, cutoffs=job.cutoffs
    )
    layers = representation_shift(read_layers(job.layers[job.source]), read_layers(job.layers[job.target]), "model")
    write_findings(job.output("findings"), tagged(merge([tests, layers]), source=job.source, target=job.target))

from scanshift.pipeline.job import running

from scanshift.base.storage import merge, read_frame, tagged, write_findings
from scanshift.base.tables import read_layers
from scanshift.shift.layers import representation_shift
from scanshift.shift.mmd import compare_features

with running(snakemake.params) as job:
    pair = job.source, job.target
    source, target = (read_frame(job.features[scanner]) for scanner in pair)
    recoloured = [read_frame(path) for path in job.recoloured.values()]
    tests = compare_features(
        source, target, recoloured, settings=job.settings, n_resamples=job.n_resamples, seed=job.seed
    )
    stages = [{job.encoder: read_layers(path).get("encoder", {})} for path in job.layers.values()]
    findings = merge([tests, representation_shift(*stages, kind="encoder")]) if stages else tests
    write_findings(job.output("findings"), tagged(findings, source=job.source, target=job.target, encoder=job.encoder))

from scanshift.pipeline.job import running

from scanshift.base.storage import merge, read_frame, tagged, write_findings
from scanshift.base.tables import read_layers
from scanshift.shift.layers import project_features, project_models

with running(snakemake.params) as job:
    parts = []
    for encoder, by_scanner in job.features.items():
        parts.append(tagged(project_features(map(read_frame, by_scanner.values())), network=encoder))
    for source, by_target in job.layers.items():
        layers = {target: read_layers(path) for target, path in by_target.items()}
        parts.append(tagged(project_models(layers), source=source))
    write_findings(job.output("findings"), merge(parts))

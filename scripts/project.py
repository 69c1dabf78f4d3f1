from scanshift.job import job

from scanshift.analysis.layers import project_features, project_models
from scanshift.storage import merge, read_frame, tagged, write_json
from scanshift.tables import read_layers

with job(snakemake.log):
    names, features, layers = snakemake.params.names, iter(snakemake.input.features), iter(snakemake.input.layers)
    parts = [
        tagged(project_features(read_frame(next(features)) for _ in names["scanners"]), network=encoder)
        for encoder in names["encoders"]
    ]
    parts += [
        tagged(project_models({target: read_layers(next(layers)) for target in names["scanners"]}), source=source)
        for source in names["sources"]
    ]
    write_json(snakemake.output[0], merge(parts))

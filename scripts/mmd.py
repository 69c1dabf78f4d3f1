from scanshift.job import job

from scanshift.analysis.layers import representation_shift
from scanshift.analysis.mmd import compare_features
from scanshift.storage import merge, read_frame, tagged, write_json
from scanshift.tables import read_layers

with job(snakemake.log):
    files, about = snakemake.input, snakemake.params.about
    recoloured = [read_frame(path) for path in files.recoloured]
    tests = compare_features(*map(read_frame, files.features), recoloured, **snakemake.params.settings)
    stages = [{about["encoder"]: read_layers(path).get("encoder", {})} for path in files.layers]
    write_json(snakemake.output[0], tagged(merge([tests, representation_shift(*stages, kind="encoder")]), **about))

from scanshift.job import job

from scanshift.analysis.bbsd import compare_models
from scanshift.analysis.layers import representation_shift
from scanshift.storage import merge, read_frame, tagged, write_json
from scanshift.tables import read_layers

with job(snakemake.log):
    tests = compare_models(*map(read_frame, snakemake.input.logits), **snakemake.params.settings)
    layers = representation_shift(*map(read_layers, snakemake.input.layers), kind="model")
    write_json(snakemake.output[0], tagged(merge([tests, layers]), **snakemake.params.pair))

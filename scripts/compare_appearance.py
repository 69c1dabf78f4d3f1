from scanshift.job import job

from scanshift.analysis.appearance import compare_sets
from scanshift.slides.appearance import METRICS
from scanshift.storage import read_frame, write_json
from scanshift.tables import by_scanner

with job(snakemake.log):
    sets = by_scanner(map(read_frame, snakemake.input))
    tests = compare_sets(sets, METRICS, ("source", "target"), **snakemake.params.settings)
    write_json(snakemake.output[0], {"appearance_tests": list(tests)})

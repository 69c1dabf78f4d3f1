from scanshift.job import job

from itertools import groupby
from os.path import dirname

from scanshift.analysis.spread import spread
from scanshift.tables import read_tables, write_table

with job(snakemake.log):
    repeats = [read_tables(paths) for _, paths in groupby(snakemake.input, dirname)]
    write_table("spread", spread(repeats), snakemake.output[0])

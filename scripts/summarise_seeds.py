from scanshift.pipeline.job import running

from scanshift.base.tables import read_tables, write_table
from scanshift.shift.aggregates import spread

with running(snakemake.params) as job:
    write_table("spread", spread([read_tables(paths) for paths in job.tables.values()]), job.output("spread"))

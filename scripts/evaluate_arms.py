from scanshift.job import job

from scanshift.calibration.evaluation import evaluate_arms
from scanshift.storage import read_frame, write_json

with job(snakemake.log):
    scores = read_frame(snakemake.input.logits), read_frame(snakemake.input.patients)
    write_json(snakemake.output[0], evaluate_arms(*scores, arms=snakemake.params.arms, **snakemake.params.settings))

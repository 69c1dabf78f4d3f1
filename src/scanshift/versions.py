"""A version for each stage. Snakemake does not see library code: raise one when a stage's results change."""

STAGES = {
    "synthetic": 1,
    "tile": 1,
    "pixels": 1,
    "weights": 1,
    "features": 1,
    "train": 1,
    "predict": 1,
    "bbsd": 1,
    "mmd": 1,
    "pad": 1,
    "appearance": 1,
    "matching": 1,
    "ranking": 1,
    "translator": 1,
    "classifier": 1,
    "evaluation": 1,
    "aggregate": 1,
    "report": 1,
}

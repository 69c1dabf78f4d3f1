"""How `compare` grows with ten times the cases, on random numbers: python benchmarks/compare_growth.py

With another checkout's `src` on PYTHONPATH, it measures that one. Times are CPU seconds, without the report.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from scanshift.commands import compare

RNG = np.random.default_rng(0)


def embeddings(specimens: int, patches: int) -> pd.DataFrame:
    centres, ids = np.repeat(RNG.normal(size=(specimens, 64)), patches, axis=0), np.repeat(range(specimens), patches)
    sides = {name: pd.DataFrame(centres + RNG.normal(size=centres.shape)).add_prefix("f") for name in "AB"}
    return pd.concat(side.assign(scanner=name, specimen=ids) for name, side in sides.items())


def probabilities(cases: int, classes: int) -> pd.DataFrame:
    labels = RNG.integers(classes, size=cases)
    logits = RNG.normal(size=(cases, classes)) + 3 * np.eye(classes)[labels]
    sides = {name: softmax(logits + RNG.normal(0, 0.1, logits.shape), axis=1) for name in "AB"}
    about = {"specimen": range(cases), "label": labels}
    return pd.concat(pd.DataFrame(own).add_prefix("p_").assign(scanner=name, **about) for name, own in sides.items())


def seconds(table: pd.DataFrame) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        table.to_parquet(file := Path(scratch, "table.parquet"), index=False)
        start = time.process_time()
        compare.compare(file, Path(scratch, "out"))
        return time.process_time() - start


CASES = {
    "slides": ("specimens with one embedding", 300, lambda count: embeddings(count, 1)),
    "patches": ("specimens with 10 embedded patches", 50, lambda count: embeddings(count, 10)),
    "classes": ("labelled cases of 30 classes", 200, lambda count: probabilities(count, 30)),
}

if __name__ == "__main__":
    vars(compare)["write_report"] = lambda *_, **__: None
    seconds(embeddings(20, 1))  # imports
    for name in sys.argv[1:] or CASES:
        what, count, make = CASES[name]
        once, tenfold = seconds(make(count)), seconds(make(10 * count))
        print(f"{count:,} and {10 * count:,} {what}: {once:.1f} s and {tenfold:.1f} s, {tenfold / once:.1f} times")

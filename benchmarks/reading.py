"""Patches a second, beside the baseline: python benchmarks/reading.py FOLDER, on a folder from cohort.py."""

import os
import sys
import tempfile
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from baseline import loader
from timing import timed

from scanshift.models.device import CPU
from scanshift.models.feeding import Feeder
from scanshift.slides.arrays import PixelStore
from scanshift.slides.pixels import write_pixels
from scanshift.slides.tiling import tile_cohort
from scanshift.study.plan import load_study
from scanshift.study.settings import Patches


def cut(folder: Path, scanner: str, out: Path, mpp: float | None = None) -> pd.DataFrame:
    """What a scanner's `tile` and `pixels` jobs do."""
    study, patches = load_study([folder / "study.yaml"]), Patches(mpp=mpp)
    index = tile_cohort(study.cohort(scanner), patches, study.classes)[0]
    write_pixels(out / f"{scanner}.npy", index, study.cohort(scanner), patches)
    return index


def cut_all(folder: Path, out: Path, indices: list[pd.DataFrame], mpp: float | None) -> None:
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        jobs = [pool.submit(cut, folder, name, out, mpp) for name in load_study([folder / "study.yaml"]).scanners]
        indices[:] = [job.result() for job in jobs]


def one_pass(out: Path) -> None:
    store = PixelStore(*out.glob("*.npy"))
    order = np.random.default_rng(0).permutation(len(store))
    deque(Feeder(store, CPU).batches(np.array_split(order, len(order) // 64)), maxlen=0)


if __name__ == "__main__":
    folder, indices = Path(sys.argv[1]), []
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        out = Path(scratch)
        resampled = timed(cut_all, folder, out, indices, 4.0) + timed(one_pass, out)
        rates = {"tiling and a first pass, resampled to 4 µm/px": sum(map(len, indices)) / resampled}
        first = timed(cut_all, folder, out, indices, None) + timed(one_pass, out)
        index = pd.concat(indices)
        rates |= {"tiling and a first pass": len(index) / first, "a later pass": len(index) / timed(one_pass, out)}
    baseline = len(index) / timed(lambda: deque(loader(folder, index), maxlen=0))
    print(f"{len(index):,} patches; baseline: {baseline:,.0f} patches/s")
    for name, rate in rates.items():
        print(f"{name}: {rate:,.0f} patches/s, {rate / baseline:.1f} times the baseline")

"""Patches of 224 px at 0.5 µm/px from 40x slides: python benchmarks/slide_reading.py formats|cores|overlap [SIDE]

`formats` counts patches for each CPU second beside a plain OpenSlide loader. `cores` reads one slide with one thread
and with two. `overlap` feeds a stand-in network, which takes a fixed time for each batch and uses no core.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections import deque
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from big_slides import PATCHES, PlainLoader, index_of, stream_of, write_slide
from timing import timed

from scanshift.base.slide_cache import SlideCache
from scanshift.slides.pixels import read_patches
from scanshift.slides.reader import SlideReader

IN_MEMORY = 6144  # the side of the formats that are written from one array
TURN, MOST = 25, 600  # patches


def cpu_seconds(patches: Iterable[np.ndarray]) -> float:
    start = time.process_time()
    deque(patches, maxlen=0)
    return time.process_time() - start


def read_ahead(index: pd.DataFrame, threads: int) -> None:
    with stream_of(index).read_ahead([np.arange(len(index))], threads) as reading:
        for chunks in reading:
            deque(chunks, maxlen=0)


def side_by_side(cells: pd.DataFrame, resampler: str) -> np.ndarray:
    """The loader's rate and ours. They take turns, so that both meet the same load on the machine."""
    loader, turns = PlainLoader(cells), len(cells) // TURN
    with SlideReader(cells["path"].iloc[0], PATCHES.model_copy(update={"resampler": resampler})) as reader:
        ways = map(loader.__getitem__, range(len(cells))), read_patches(reader, cells, PATCHES.size)
        seconds = [[cpu_seconds(islice(way, TURN)) for way in ways] for _ in range(turns)]
    return TURN * turns / np.sum(seconds, axis=0)


def formats(folder: Path, side: int) -> None:
    for suffix in ("svs", "tif", "dcm", "mrxs", "ndpi"):
        own = IN_MEMORY if suffix in ("mrxs", "ndpi") else side
        index = index_of([write_slide(folder / suffix / f"slide.{suffix}", own)], own)
        ways = {"all patches": (index, "auto")}
        if suffix == "svs":
            ways["a tenth, drawn at random"] = index.sample(frac=0.1, random_state=0).sort_index(), "auto"
            ways["pillow_lanczos"] = index.head(MOST // 3), "pillow_lanczos"
        for way, (cells, resampler) in ways.items():
            plain, ours = side_by_side(cells.head(MOST), resampler)
            print(
                f"{suffix}, {way}: {ours:.0f} patches a CPU second, {ours / plain:.1f} times the loader's {plain:.0f}"
            )


def in_two_processes(index: pd.DataFrame) -> None:
    """Each reads half of the slide. They share no interpreter, so this is the most that the machine gives."""
    halves = [index.iloc[: len(index) // 2], index.iloc[len(index) // 2 :].reset_index(drop=True)]
    readers = [multiprocessing.get_context("fork").Process(target=read_ahead, args=(half, 1)) for half in halves]
    for reader in readers:
        reader.start()
    for reader in readers:
        reader.join()


def cores(folder: Path, side: int) -> None:
    index = index_of([write_slide(folder / "slide.svs", side)], side)
    turns = [
        [timed(read_ahead, index, 1), timed(read_ahead, index, 2), timed(in_two_processes, index)] for _ in range(5)
    ]
    one, two, apart = len(index) / np.median(turns, axis=0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{len(index):,} patches: {one:.0f} a second on one core, and {two:.0f} on two ({two / one:.2f} times)")
    print(f"Two processes that read half each: {apart:.0f} a second ({apart / one:.2f} times). Medians of five turns.")
    print(f"Peak memory: {peak:.2f} GB")


def overlap(folder: Path, side: int) -> None:
    import torch

    from scanshift.models.device import CPU
    from scanshift.models.runner import Runner

    class StandIn(torch.nn.Module):
        def __init__(self, rate: float) -> None:
            super().__init__()
            self.rate = rate

        def forward(self, patches: torch.Tensor) -> torch.Tensor:
            time.sleep(len(patches) / self.rate)
            return torch.zeros(len(patches), 1024)

    torch.set_num_threads(1)
    index = index_of([write_slide(folder / f"{number}.svs", side) for number in range(4)], side)
    for rate in (800, 3000):
        runner = Runner(stream_of(index), CPU, SlideCache(folder / f"cache_{rate}"), threads=2)
        network = runner.register(StandIn(rate), folder / "no_weights")
        runner.fill([network], runner.pixels.parts(), "encoding")
        share = runner.pace.patches / runner.pace.seconds / rate
        print(f"A network of {rate} patches a second reaches {share:.0%} of that. {runner.pace}")


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (formats, cores, overlap)}
    parser = argparse.ArgumentParser()
    parser.add_argument("measure", choices=measures)
    parser.add_argument("side", type=int, nargs="?", default=20_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measures[args.measure](Path(scratch), args.side)

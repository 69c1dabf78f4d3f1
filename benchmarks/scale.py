"""How time and memory grow with many slides and with a huge one: python benchmarks/scale.py"""

import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import imagecodecs
import pandas as pd
import tifffile
from timing import timed

from scanshift.demo.cohort import write_pyramid
from scanshift.demo.tissue import section

MODELS = "models: {tuned: {network: resnet18.a1_in1k}, two_layer: {network: mlp}}\n"
ENCODER = "encoders: {small: {weights: test_resnet, random_weights: true}}\n"
STAGES = {"tile": "tile/s0", "pixels": "pixels/s0", "features": "features/small/s0"}


def study(folder: Path, slide: Path, scanners: int, slides: int, settings: str = "") -> None:
    """Every row is a link to one file."""
    folder.mkdir()
    rows = [
        {"path": f"{scanner}_{number}.tif", "scanner": f"s{scanner}", "specimen": number, "label": "ab"[number % 2]}
        for scanner, number in product(range(scanners), range(slides))
    ]
    for row in rows:
        os.link(slide, folder / row["path"])
    pd.DataFrame(rows).to_csv(folder / "slides.csv", index=False)
    (folder / "study.yaml").write_text(f"slides: slides.csv\n{ENCODER}{settings}")


def run(folder: Path, *arguments: str) -> None:
    command = [sys.executable, "-m", "scanshift", "run", "study.yaml", *arguments]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def show(what: str, folder: Path, stages: list[str]) -> None:
    """From Snakemake's records of the jobs, which include each one's start-up."""
    for stage in stages:
        record = pd.read_csv(folder / f"results/benchmarks/{STAGES[stage]}.tsv", sep="\t").iloc[0]
        print(f"{what}, {stage}: {record['s']:.1f} s, {record['max_rss'] / 1000:.2f} GB", flush=True)


def write_huge(path: Path, side: int = 100_000) -> None:
    tile = imagecodecs.jpeg8_encode(section("huge", 1024, ["Dermis"]).pixels[256:768, 256:768].copy(), level=30)
    with tifffile.TiffWriter(path, bigtiff=True) as writer:
        for level, length in enumerate(side // 4**level for level in range(4)):
            layout = {"shape": (length, length, 3), "dtype": "uint8", "tile": (512, 512), "subfiletype": int(level > 0)}
            tiles = (tile for _ in range((-(-length // 512)) ** 2))
            writer.write(tiles, **layout, compression="jpeg", photometric="ycbcr", metadata=None)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        write_pyramid(root / "small.tif", section("small", 1800, ["Dermis"]).pixels, 0.5)
        study(root / "wide", root / "small.tif", 10, 500, MODELS)
        for attempt in ("first", "second"):
            print(f"10 scanners x 500 slides, {attempt} dry run: {timed(run, root / 'wide', '-n'):.1f} s", flush=True)
        for count in (20, 200):
            study(root / str(count), root / "small.tif", 2, count)
            run(root / str(count), "results/features/small/s0.parquet")
            show(f"{count} slides", root / str(count), list(STAGES))
        write_huge(root / "huge.tif")
        study(root / "huge", root / "huge.tif", 2, 1)
        run(root / "huge", "results/patches/s0.npy")
        show("100,000 px slide", root / "huge", ["tile", "pixels"])

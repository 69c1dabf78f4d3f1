"""A GPU's own figures: python benchmarks/card.py [--out FILE] [--check] [--tiny]

From generated 40x slides to a ViT-L's features, beside the bare network and beside a plain loader in 15 workers; and
the CycleGAN's steps at the paper's size. Weights are random, and the work is sized to the card, so that it takes a few
minutes on any. `--tiny` only tries this script, with small networks and on any device.
"""

import argparse
import json
import math
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from big_slides import EXTENT, PlainLoader, index_of, stream_of, tissue, write_slide
from timing import timed
from torch.utils.data import DataLoader

from scanshift.base.slide_cache import SlideCache
from scanshift.calibration.translator import Translator
from scanshift.models.device import Device, claim
from scanshift.models.inference import run, to_device
from scanshift.models.loaders import open_network
from scanshift.models.runner import Runner
from scanshift.slides.arrays import PixelStore
from scanshift.study.calibration import Gan
from scanshift.study.config import Compute
from scanshift.study.hardware import Request, count_cores
from scanshift.study.settings import Encoder

TARGET, TARGET_CORES = 0.85, 16  # of the bare network's rate
SLIDES, WORKERS, BATCH = 4, 15, 256
PAPERS_GAN = {"width": 64, "downsamples": 2, "blocks": 9, "norm": "instance", "crop": 512, "batch_size": 1}
PAPERS_GAN |= {"discriminator_width": 64, "discriminator_layers": 3}  # as in config/muscid.yaml


@torch.no_grad()
def encode(encoder: torch.nn.Module, batches: list[torch.Tensor] | DataLoader, device: Device) -> None:
    with device.autocast():
        for batch in batches:
            features = encoder(batch.to(device.where, non_blocking=True))
    features.cpu()


def encoding(folder: Path, name: str, seconds: float, device: Device) -> dict[str, float]:
    """Each of the three ways runs for about `seconds`, or less."""
    encoder = to_device(open_network(Encoder(weights=name, random_weights=True)), device)
    patches = np.random.default_rng(0).integers(256, size=(BATCH, 224, 224, 3), dtype=np.uint8)
    run(encoder, patches, device)  # chooses kernels, and the size of a batch
    batch = torch.tensor(patches, device=device.where)
    count = math.ceil(seconds / 2 / timed(encode, encoder, [batch], device))
    bare = count * BATCH / timed(encode, encoder, [batch] * count, device)

    side = EXTENT * math.ceil(math.sqrt(min(seconds * bare, 100_000) / SLIDES))
    index: pd.DataFrame = index_of([write_slide(folder / f"{number}.svs", side) for number in range(SLIDES)], side)
    runner = Runner(stream_of(index), device, SlideCache(folder / "cache"), count_cores())
    runner.fill([runner.register(encoder, folder / "no_weights")], runner.pixels.parts(), "encoding")
    ours = runner.pace.patches / runner.pace.seconds

    workers = min(WORKERS, count_cores())
    some = index.head(math.ceil(seconds * 200 * workers))
    loader = DataLoader(PlainLoader(some), BATCH // 4, num_workers=workers, pin_memory=device.is_cuda)
    plain = len(some) / timed(encode, encoder, loader, device)
    return {
        "patches": len(index),
        "bare_patches_a_second": bare,
        "patches_a_second": ours,
        "share_of_bare": ours / bare,
        "share_waiting_for_pixels": runner.pace.waited / runner.pace.seconds,
        "loader_workers": workers,
        "loader_patches_a_second": plain,
        "times_the_loader": ours / plain,
    }


def cyclegan(folder: Path, settings: dict[str, object], steps: int, device: Device) -> float:
    """Steps a second, from the difference of two trainings, which leaves out starting and the checkpoint."""
    np.save(folder / "crops.npy", np.stack([tissue()[start : start + 512, :512] for start in range(0, 512, 32)]))
    store = PixelStore(folder / "crops.npy")

    def seconds(name: str, count: int) -> float:
        gan = Gan(**settings, min_steps=count, max_steps=count, check_every=count)
        translator = Translator(gan, device, 0, folder / name, name)
        return timed(translator.fit, (store, np.arange(8)), (store, np.arange(8, 16)))

    seconds("warm", 2)
    return steps / (seconds("long", steps + 2) - seconds("short", 2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--out", type=Path, help="a JSON file for the figures")
    parser.add_argument("--check", action="store_true", help="need a GPU, and fail if the target is missed")
    parser.add_argument("--tiny", action="store_true")
    args = parser.parse_args()
    name, seconds, gan, steps = (
        ("test_vit", 0.3, {}, 10) if args.tiny else ("vit_large_patch16_224", 30, PAPERS_GAN, 100)
    )
    with (
        tempfile.TemporaryDirectory() as scratch,
        claim(Request(Compute(gpu="required" if args.check else "auto"))) as device,
    ):
        figures = {**device.findings(name)["jobs"][0], "cores": count_cores()}
        figures |= encoding(Path(scratch), name, seconds, device)
        figures["cyclegan_steps_a_second"] = cyclegan(Path(scratch), gan, steps, device)
    print(text := json.dumps(figures, indent=1))
    if args.out:
        args.out.write_text(text + "\n")
    if args.check and figures["share_of_bare"] < TARGET:
        missed = (
            f"Slides were encoded at {figures['share_of_bare']:.0%} of the bare network's rate, below {TARGET:.0%}."
        )
        if figures["cores"] >= TARGET_CORES:
            sys.exit(missed)
        print(f"{missed} That target is for {TARGET_CORES} cores, and this machine has {figures['cores']}.")

"""ResNet18 training and ViT-B features, each beside the baseline and beside a batch that is already on the device.

python benchmarks/networks.py [FOLDER] [PATCHES] [--check]

FOLDER is from cohort.py; without it, one specimen is generated. It uses a GPU where there is one, and random weights.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import timm
import torch
from baseline import loader
from reading import cut
from timing import timed

from scanshift.models.device import Device, claim
from scanshift.models.inference import run
from scanshift.models.training import Examples, Gradients, fit, new_classifier
from scanshift.models.weights import fetch, load_backbone
from scanshift.slides.arrays import PixelStore
from scanshift.stats import ks_test, mmd_test
from scanshift.study.config import Compute
from scanshift.study.hardware import Request
from scanshift.study.settings import Encoder, Trainable

RESNET, VIT = "resnet18", "vit_base_patch16_224"
OVER_THE_BASELINE, OF_THE_BARE_RATE = 8, 0.85  # the first is for ResNet18 alone
PATCHES_ON_A_CARD, PATCHES_ON_A_CPU = 16_384, 128
TRAINING_BATCH, ENCODING_BATCH = 64, 256


def plain(name: str, batches: Iterable, device: Device) -> None:
    train = name == RESNET
    network = timm.create_model(name, num_classes=2).to(device.where).train(train)
    optimiser = torch.optim.Adam(network.parameters(), 1e-4)
    for images, labels in batches:
        with torch.set_grad_enabled(train):
            loss = torch.nn.functional.cross_entropy(network(images.to(device.where)), labels.to(device.where))
        if train:
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        loss.item()


def bare_training(classifier: torch.nn.Module, batch: torch.Tensor, count: int, device: Device) -> None:
    gradients, optimiser = (
        Gradients(classifier.train(), device, ""),
        torch.optim.Adam(classifier.parameters(), fused=True),
    )
    labels = torch.arange(len(batch), device=device.where) % 2
    for _ in range(count // len(batch)):
        loss = gradients(batch, labels)
        optimiser.step()
    loss.cpu()


@torch.no_grad()
def bare_encoding(encoder: torch.nn.Module, batch: torch.Tensor, count: int, device: Device) -> None:
    with device.autocast():
        for _ in range(count // len(batch)):
            features = encoder(batch)
    features.cpu()


def warm_time(task: Callable[[], object], device: Device) -> float:
    if device.is_cuda:
        task()  # cuDNN chooses its kernels
    return timed(task)


def main(folder: Path, count: int, out: Path, device: Device) -> bool:
    """Whether the targets are met. Patches are repeated up to `count`."""
    index, other = cut(folder, "cs2", out), cut(folder, "gt450", out)
    rows, stores = np.resize(np.arange(len(index)), count), [PixelStore(out / f"{own}.npy") for own in ("cs2", "gt450")]
    for name in (RESNET, VIT):
        fetch(Encoder(weights=name, random_weights=True), 224, out / name)
    settings, encoder = Trainable(epochs=1, batch_size=TRAINING_BATCH), load_backbone(out / VIT, "normalised")
    classifier = new_classifier(settings, stores[0].shape, ["normal", "tumor"], "normalised", out / RESNET, 0)
    examples = Examples(stores[0], np.arange(len(index)) % 2, rows, rows[:8])
    batch = torch.tensor(stores[0][rows[: ENCODING_BATCH if device.is_cuda else TRAINING_BATCH]], device=device.where)
    tasks = {
        RESNET: (
            lambda: fit(classifier, examples, settings, device, 0),
            lambda: bare_training(classifier, batch[:TRAINING_BATCH], count, device),
        ),
        VIT: (lambda: run(encoder, stores[0], device, rows), lambda: bare_encoding(encoder, batch, count, device)),
    }
    print(device.findings("benchmark")["jobs"][0])
    met = True
    for name, (task, bare_task) in tasks.items():
        ours, bare = warm_time(task, device), warm_time(bare_task, device)
        baseline = timed(plain, name, loader(folder, index.iloc[rows]), device)
        rate = f"{name}: {count / ours:,.1f} patches/s"
        print(f"{rate}, {baseline / ours:.1f} times the baseline, and {bare / ours:.0%} of the bare network's rate")
        met &= bare / ours >= OF_THE_BARE_RATE and (name != RESNET or baseline / ours >= OVER_THE_BASELINE)

    for bf16 in (False, True) if device.is_cuda else ():
        sides = [(store, replace(device, bf16=bf16), np.arange(min(len(index), len(other)))) for store in stores]
        mmd = mmd_test(*(run(encoder, *side) for side in sides), n_resamples=1).statistic
        ks = ks_test(*(np.diff(run(classifier, *side)) for side in sides), n_resamples=1).statistic
        print(f"{'bf16' if bf16 else 'fp32'} inference: MMD {mmd:.4f}, KS {ks:.4f}")
    return met


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("patches", type=int, nargs="?", help="a multiple of 256")
    parser.add_argument("--check", action="store_true", help="need a GPU, and fail if a target is missed")
    args = parser.parse_args()
    compute = Compute(gpu="required" if args.check else "auto", threads=os.cpu_count())
    with tempfile.TemporaryDirectory() as scratch, claim(Request(compute)) as device:
        folder = args.folder or Path(scratch, "cohort")
        if not args.folder:
            subprocess.run([sys.executable, Path(__file__).with_name("cohort.py"), folder, "1"], check=True)
        count = args.patches or (PATCHES_ON_A_CARD if device.is_cuda else PATCHES_ON_A_CPU)
        met = main(folder, count, Path(scratch), device)
    if args.check and not met:
        sys.exit(f"A target was missed: {OVER_THE_BASELINE} times the baseline, or {OF_THE_BARE_RATE:.0%} of bare.")

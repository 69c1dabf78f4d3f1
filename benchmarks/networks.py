"""ResNet18 training and ViT-B features beside the baseline: python benchmarks/networks.py FOLDER [PATCHES]

FOLDER is from cohort.py. It uses a GPU where there is one, and random weights.
"""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import timm
import torch
from baseline import loader
from reading import cut
from timing import timed

from scanshift.hardware import Request
from scanshift.models.device import Device, claim
from scanshift.models.inference import run
from scanshift.models.training import Examples, fit, new_classifier
from scanshift.models.weights import fetch, load_backbone
from scanshift.slides.pixels import PixelStore
from scanshift.stats import ks_test, mmd_test
from scanshift.study.config import Compute
from scanshift.study.settings import Encoder, Trainable

RESNET, VIT = "resnet18", "vit_base_patch16_224"


def plain(name: str, batches: torch.utils.data.DataLoader, device: Device, train: bool) -> None:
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


def main(folder: Path, most: int, out: Path, device: Device) -> None:
    index, other = cut(folder, "cs2", out)[:most], np.arange(len(cut(folder, "gt450", out)[:most]))
    rows, stores = np.arange(len(index)), [PixelStore(out / f"{name}.npy") for name in ("cs2", "gt450")]
    for name in (RESNET, VIT):
        fetch(Encoder(weights=name, random_weights=True), 224, out / name)
    settings, encoder = Trainable(epochs=1), load_backbone(out / VIT, "normalised")
    classifier = new_classifier(settings, stores[0].shape, ["normal", "tumor"], "normalised", out / RESNET, 0)
    examples = Examples(stores[0], (index["label"] == "tumor").to_numpy(int), rows, rows[:8])
    tasks = {
        RESNET: lambda: fit(classifier, examples, settings, device, 0),
        VIT: lambda: run(encoder, stores[0], device, rows),
    }
    print(device.findings("benchmark")["jobs"][0])
    for name, task in tasks.items():
        if device.is_cuda:
            task()  # cuDNN chooses its kernels
        ours, baseline = timed(task), timed(plain, name, loader(folder, index), device, name == RESNET)
        print(f"{name}: {len(rows) / ours:,.1f} patches/s, {baseline / ours:.1f} times the baseline")

    for bf16 in (False, True) if device.is_cuda else ():
        sides = [(store, replace(device, bf16=bf16), own) for store, own in zip(stores, (rows, other), strict=True)]
        mmd = mmd_test(*(run(encoder, *side) for side in sides), n_resamples=1).statistic
        ks = ks_test(*(np.diff(run(classifier, *side)) for side in sides), n_resamples=1).statistic
        print(f"{'bf16' if bf16 else 'fp32'} inference: MMD {mmd:.4f}, KS {ks:.4f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, claim(Request(Compute(threads=os.cpu_count()))) as device:
        main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 10**9, Path(scratch), device)

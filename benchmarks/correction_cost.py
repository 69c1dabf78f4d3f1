"""What corrections of pixels cost beside ResNet50: python benchmarks/correction_cost.py [PATCHES]

It uses a GPU where there is one, and random weights. On a CPU it counts the CPU time of one thread.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from scanshift.correction.pixel_module import PixelModule
from scanshift.models.device import Device, claim
from scanshift.models.inference import to_device
from scanshift.models.weights import fetch, load_backbone
from scanshift.study.config import Compute
from scanshift.study.hardware import Request
from scanshift.study.settings import Encoder
from scanshift.transforms.pixels import AffineColour, ColourAndSpectrum, Spectrum

SIDE = 224
REPEATS = 3


@torch.no_grad()
def seconds(network: torch.nn.Module, batch: torch.Tensor, device: Device) -> float:
    """The least of several passes, after one that warms up."""
    clock, found = time.perf_counter if device.is_cuda else time.process_time, []
    for _ in range(REPEATS + 1):
        start = clock()
        with device.autocast():
            network(batch).flatten()[0].item()  # waits for the device
        found.append(clock() - start)
    return min(found[1:])


def main(count: int | None, folder: Path, device: Device) -> None:
    count = count or (256 if device.is_cuda else 16)
    patches = np.random.default_rng(0).integers(256, size=(count, SIDE, SIDE, 3), dtype=np.uint8)
    batch = torch.from_numpy(patches).to(device.where)
    fetch(Encoder(weights="resnet50", random_weights=True), SIDE, folder)
    network = seconds(to_device(load_backbone(folder, "normalised"), device), batch, device)
    print(f"ResNet50 on {device.where}: {1000 * network / count:.2f} ms a patch")
    for kind in (AffineColour, Spectrum, ColourAndSpectrum):  # every colour map is one table
        own = seconds(PixelModule(kind().fit(patches[:4], patches[:4])).to(device.where), batch, device)
        print(f"{kind.name}: {1000 * own / count:.2f} ms a patch, {own / network:.1%} of ResNet50")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, claim(Request(Compute())) as claimed:
        main(int(sys.argv[1]) if sys.argv[1:] else None, Path(scratch, "resnet50"), claimed)

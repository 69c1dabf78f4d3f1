"""Measures what the imitated scanners copy from real rescans: python benchmarks/real_scanners.py DATA

docs/results.md says what DATA holds. Tone curves, saturation and noise come from the cytology slides, whose colours
run from black to glass. Sharpness is measured there, on one region of skin from the five imitated scanners, and on
crops from three more.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image
from scipy.optimize import least_squares

from scanshift.demo.scanners import SCANNERS, SHARPENING_SIGMA, bend_tones, saturate_by_hue
from scanshift.slides.appearance import grey
from scanshift.slides.reader import SlideReader
from scanshift.slides.registration import cut, from_features, offset, refine

SIZE = 128
N_PATCHES = 80
N_COLOURS = 20_000
MIN_CORRELATION = 0.97
BAND = np.linspace(0.03, 0.3, 10)  # cycles a pixel


def matched_patches(
    reference: Path, other: Path, size: int = SIZE, count: int = N_PATCHES
) -> tuple[np.ndarray, np.ndarray]:
    """The patches of the reference that hold most cells, and the same from the other scan, to within a pixel."""
    with SlideReader(str(reference)) as fixed, SlideReader(str(other)) as moving:
        affine = next(from_features(fixed, moving))
        xs = list(range(0, fixed.size[0] - size, size))
        ys = range(0, fixed.size[1] - size, 2 * size)
        cells = np.array([(x, y, size) for y in ys for x in xs], dtype=float)
        patches = np.array([patch for y in ys for patch in fixed.read_row(xs, y, size, size)])
        fullest = np.argsort([-np.quantile(np.abs(p - np.median(p)), 0.9) for p in map(grey, patches)])[:count]
        affine = refine("features", affine, cells[fullest], patches[fullest], moving).affine
        pairs = [(patches[row], cut(moving, affine, cells[row], size)) for row in fullest]
    first, second = zip(*(pair for pair in pairs if np.linalg.norm(offset(*pair)) < 1), strict=True)
    return np.array(first), np.array(second)


def _blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma)


def _same_cells(patch: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Where two patches correlate locally. Dust moves between scans."""
    a, b = (_blurred(grey(p), 1.5) for p in (patch, other))
    covariance, variance_a, variance_b = (
        _blurred(x * y, 3) - _blurred(x, 3) * _blurred(y, 3) for x, y in ((a, b), (a, a), (b, b))
    )
    return covariance > MIN_CORRELATION * np.sqrt(np.abs(variance_a * variance_b))


def colour_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Blurred, so that neither sharpness nor an offset passes for colour, and drawn evenly over the tones."""
    same = np.array(list(map(_same_cells, first, second)))
    a, b = (np.array([_blurred(patch, 1.5) for patch in side])[same] for side in (first, second))
    tones = (a.mean(axis=1) // 16).astype(int)
    weights = 1 / np.maximum(np.bincount(tones), 500)[tones]
    drawn = np.random.default_rng(0).choice(len(a), N_COLOURS, p=weights / weights.sum())
    return a[drawn], b[drawn]


def fit_colour(a: np.ndarray, b: np.ndarray) -> dict[str, object]:
    def errors(values: np.ndarray) -> np.ndarray:
        swing = complex(*values[3:])
        bent = bend_tones(saturate_by_hue(a, abs(swing), np.angle(swing, deg=True)), np.exp(values[:3]))
        design = np.column_stack([bent, np.ones(len(a))]).astype(float)
        return (design @ np.linalg.lstsq(design, b)[0] - b).ravel()

    found = least_squares(errors, np.full(5, 0.1), diff_step=1e-2).x
    swing = complex(*found[3:])
    return {
        "gammas": np.exp(found[:3]).round(2),
        "swing": abs(swing),
        "peak": np.angle(swing, deg=True) % 360,
        "error_affine": errors(np.zeros(5)).std(),
        "error_full": errors(found).std(),
    }


def amplitudes(patches: np.ndarray) -> np.ndarray:
    """The root of the mean power in each ring of BAND."""
    side = patches.shape[1]
    window = np.outer(np.hanning(side), np.hanning(side))
    power = np.mean([np.abs(np.fft.fft2((g - g.mean()) * window)) ** 2 for g in map(grey, patches)], axis=0)
    rings = np.digitize(np.hypot(*np.meshgrid(np.fft.fftfreq(side), np.fft.fftfreq(side))), BAND)
    return np.sqrt([power[rings == ring].mean() for ring in range(1, len(BAND))])


def fit_sharpening(first: np.ndarray, second: np.ndarray) -> float:
    """The amount of `rendering.sharpen` that gives the ratio of the spectra, whatever the contrast."""
    removed = 1 - np.exp(-2 * (np.pi * SHARPENING_SIGMA * (BAND[1:] + BAND[:-1]) / 2) ** 2)
    slope, contrast = np.polyfit(removed, amplitudes(second) / amplitudes(first), 1)
    return slope / contrast


def glass_noise(patches: np.ndarray) -> float:
    """The sd in levels within the quieter half of all blocks of 8 px, which are glass."""
    blocks = patches.reshape(len(patches), SIZE // 8, 8, SIZE // 8, 8, 3).astype(np.float32)
    return float(np.quantile(blocks.std(axis=(2, 4)).mean(axis=-1), 0.25))


def cytology(folder: Path) -> pd.DataFrame:
    rows = []
    for specimen, scans in pd.read_csv(folder / "slides.csv").groupby("specimen"):
        paths = {scan.scanner: folder / scan.path for scan in scans.itertuples()}
        reference = paths.pop("Aperio")
        for scanner, path in paths.items():
            first, second = matched_patches(reference, path)
            row = {"scanner": scanner, "specimen": specimen, "patches": len(first)}
            row |= fit_colour(*colour_pairs(first, second))
            row |= {"sharpening": fit_sharpening(first, second)}
            rows.append(row | {"noise": glass_noise(second), "noise_aperio": glass_noise(first)})
    return pd.DataFrame(rows).sort_values("scanner")


def skin(folder: Path) -> pd.Series:
    """The cs2 region through each colour map is the comparison, since channels differ in sharpness."""
    regions = {
        name: np.array(Image.open(folder / f"region_{name}.png").convert("RGB"))[:236, :236] for name in SCANNERS
    }
    amounts = {
        name: fit_sharpening(SCANNERS[name].recolour(regions["cs2"])[None], region[None])
        for name, region in regions.items()
    }
    return pd.Series(amounts)


def mitoses(folder: Path) -> pd.Series:
    """At the scanners' own resolution, where the other images are reduced; but each case is on one scanner only."""
    crops = {
        scanner: np.array([Image.open(folder / path).convert("RGB") for path in rows["path"]])
        for scanner, rows in pd.read_csv(folder / "slides.csv").groupby("scanner")
    }
    return pd.Series({name: fit_sharpening(crops["aperio_cs2"], own) for name, own in crops.items()})


if __name__ == "__main__":
    data = Path(sys.argv[1])
    print("Cytology, against the Aperio. Errors of colour and noise are in levels.")
    print(cytology(data / "cytology").round(2).to_string(index=False))
    print("Sharpening in skin, against cs2.")
    print(skin(data / "multiscanner_scc").round(2).to_string())
    print("Sharpening in crops around mitoses, against the Aperio CS2.")
    print(mitoses(data / "midog21").round(2).to_string())

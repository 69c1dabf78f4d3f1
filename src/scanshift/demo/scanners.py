"""Five imitated scanners.

The colour maps and scales were measured on the Multi-Scanner Canine Cutaneous SCC data set (Wilm et al. 2023,
doi 10.5281/zenodo.7418555, CC BY 4.0). A map takes cs2's [r, g, b, 1], from 0 to 1, to another scanner's RGB.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scanner:
    mpp: float
    colour_map: tuple[tuple[float, ...], ...] = ((1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0))
    rotated: bool = False  # by a quarter turn, on pure white fill

    def recolour(self, pixels: np.ndarray) -> np.ndarray:
        matrix = np.array(self.colour_map, dtype=np.float32)
        return np.rint(pixels @ matrix[:, :3].T + 255 * matrix[:, 3]).clip(0, 255).astype(np.uint8)


SCANNERS = {
    "cs2": Scanner(4.00),
    "nz20": Scanner(
        3.59, ((0.926, 0.355, -0.418, 0.108), (-0.074, 1.093, 0.028, -0.006), (0.066, 0.276, 0.265, 0.363))
    ),
    "nz210": Scanner(
        3.49, ((0.947, -0.001, -0.28, 0.316), (0.386, 0.783, -0.198, 0.044), (0.251, 0.172, 0.147, 0.394))
    ),
    "p1000": Scanner(
        3.92,
        ((0.957, 0.173, -0.276, 0.199), (-0.028, 1.345, -0.092, -0.077), (0.265, 0.162, 0.254, 0.375)),
        rotated=True,
    ),
    "gt450": Scanner(4.16, ((0.433, 0.172, -0.104, 0.517), (0.214, 0.467, 0.0, 0.369), (0.087, 0.222, 0.148, 0.567))),
}

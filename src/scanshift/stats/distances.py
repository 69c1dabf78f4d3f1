"""Wasserstein distances on the line and on the circle."""

import numpy as np


def _cdf_gaps(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pooled values in order, and the difference between the CDFs after each, column by column."""
    pooled = np.concatenate([x, y]).astype(np.float64)
    steps = np.concatenate([np.full(len(x), 1 / len(x)), np.full(len(y), -1 / len(y))])
    order = np.argsort(pooled, axis=0)
    return np.take_along_axis(pooled, order, axis=0), np.cumsum(steps[order], axis=0)


def wasserstein(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The first Wasserstein distance between two samples, for each column."""
    values, gaps = _cdf_gaps(x, y)
    return (np.abs(gaps[:-1]) * np.diff(values, axis=0)).sum(axis=0)


def circular_wasserstein(x: np.ndarray, y: np.ndarray) -> float:
    """The same for angles in turns (0 to 1), where mass may travel either way round."""
    values, gaps = _cdf_gaps(x % 1, y % 1)
    lengths = np.diff(values, append=values[0] + 1)
    level = np.quantile(gaps, 0.5, weights=lengths, method="inverted_cdf")
    return float(lengths @ np.abs(gaps - level))


def circular_mean(turns: np.ndarray) -> float:
    return float(np.angle(np.exp(2j * np.pi * turns).mean()) / (2 * np.pi) % 1)


def unwrap(turns: np.ndarray, centre: float) -> np.ndarray:
    """Angles laid on a line, with the cut opposite `centre`."""
    return (turns - centre + 0.5) % 1 - 0.5 + centre

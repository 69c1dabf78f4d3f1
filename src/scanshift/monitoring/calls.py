"""The calls that a laboratory reads: their charts, and the size of a change in their terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.special import ndtr, ndtri

from scanshift.base.rows.monitoring import Alarm, Monitored
from scanshift.monitoring.scans import DatedScans
from scanshift.monitoring.signals import Signal, share_signal
from scanshift.stats.calls import calls_of

# Without calls: what lies above the baseline's median of a signal's measure.
HALVES = {
    "level": "scores above the baseline's median",
    "spread": "scores outside the baseline's middle half",
    "distance": "cases beyond the baseline's median distance",
    "direction": "cases on one side of the baseline's centre",
}


@dataclass(frozen=True)
class Calls:
    """How scores become calls. With `names` alone, a call is the likeliest of those classes."""

    cutoffs: Sequence[float] = ()
    names: Sequence[str] = ()  # of the grades from the lowest, or of the classes

    def kinds(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """For each kind of call that is charted, the scans that have it. Of two calls, that is the positive one."""
        if not len(self.cutoffs) and not self.names:
            return {}
        calls = calls_of(values[:, 0], self.cutoffs) if len(self.cutoffs) else calls_of(values)
        if len(self.cutoffs) == 1:
            return {f"calls of {self.names[1]}" if self.names else "positives": calls == 1}
        names = self.names or self._ranges()
        return {f"calls of {name}": calls == number for number, name in enumerate(names)}

    def _ranges(self) -> list[str]:
        between = [f"{low:g} to under {high:g}" for low, high in pairwise(self.cutoffs)]
        return [f"under {self.cutoffs[0]:g}", *between, f"{self.cutoffs[-1]:g} or more"]


def call_signals(calls: Calls, cases: DatedScans, blocks: np.ndarray, n: int, of_scores: list[Signal]) -> list[Signal]:
    """A chart for each kind of call. Control slides are asked about the level of the score behind it."""
    kinds, levels = calls.kinds(cases.values), of_scores[::2]
    signals = []
    for number, (kind, counted) in enumerate(kinds.items()):
        signal = share_signal(
            f"calls: {kind.removeprefix('calls of ')}", 1 / len(kinds), counted, cases.days, blocks, n
        )
        level = levels[number if len(levels) > 1 else 0]
        signals.append(replace(signal, reference=level.reference, view=level.view, doubtful=level.doubtful))
    return signals


def _halves(signal: Signal, new: np.ndarray) -> tuple[str, np.ndarray, np.ndarray]:
    assert signal.view and signal.reference is not None
    measure, values = signal.view(new)
    reference = measure(signal.reference)
    middle = np.median(reference)
    return HALVES[signal.name.split()[1]], reference > middle, measure(values) > middle


def size_of_change(calls: Calls, signal: Signal, baseline: np.ndarray, changed: np.ndarray) -> Alarm:
    """The kind of call whose share moved most. Without calls, what the chart of the cases, `signal`, measures."""
    before, since = calls.kinds(baseline), calls.kinds(changed)
    if before:
        kind = max(before, key=lambda own: abs(since[own].mean() - before[own].mean()))
        return {"counted": kind, "before": before[kind].mean(), "since": since[kind].mean()}
    kind, earlier, later = _halves(signal, changed)
    return {"counted": kind, "before": earlier.mean(), "since": later.mean()}


def size_in_sight(calls: Calls, signal: Signal, values: np.ndarray, n: int, detectable: float) -> Monitored:
    """The shares of the highest call in the first `n` cases and since, and after a rise of `detectable`."""
    if kinds := calls.kinds(values):
        kind, counted = list(kinds.items())[-1]
        earlier, later = counted[:n], counted[n:]
    else:
        kind, earlier, later = _halves(signal, values[n:])
    raised = ndtr(ndtri((earlier.sum() + 0.5) / (len(earlier) + 1)) + detectable)
    recent = later.mean() if len(later) else None
    return {"counted": kind, "baseline_share": earlier.mean(), "recent_share": recent, "detectable_share": raised}

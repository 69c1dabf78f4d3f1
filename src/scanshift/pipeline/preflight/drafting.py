"""The first settings of a study, from what its slides are like."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import ceil, comb
from statistics import median
from typing import Any

from scanshift.pipeline.preflight.probes import Probe, Size
from scanshift.study.config import Config

USUAL_SIZE, CUT_SIZES = 224, range(16, 513)
NORMAL = re.compile(
    r"(normal|benign|healthy|negative|background|stroma|control)\b|no[nt]?[ _-]|non(tumo|neo|mal|can)", re.I
)


@dataclass
class Draft:
    """The values of study.yaml.j2."""

    coco: str | None
    names: dict[str, int]  # in the classes' order, each with the number of slides that show it
    size: int
    mpp: float | str | None
    n_resamples: int | None  # where the default is too few
    models: bool
    pyramid: bool = True
    reference: str | None = None
    own_model: dict[str, Any] | None = None  # the settings of a trained checkpoint, which is then all that is tested


def may_be_cut(size: Size) -> bool:
    return size[0] == size[1] and size[0] in CUT_SIZES


def class_names(shown: Iterable[Iterable[str]]) -> dict[str, int]:
    """From each slide's names. Those that sound normal come first, since a later class wins over an earlier one."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for names in shown:
        for name in sorted(set(names)):
            spellings[name.casefold()][name] += 1
    counts = {own.most_common(1)[0][0]: own.total() for own in spellings.values()}
    return {name: counts[name] for name in sorted(counts, key=lambda name: (not NORMAL.match(name), name.casefold()))}


def patch_settings(by_scanner: Mapping[str, list[Probe]]) -> tuple[int, float | str | None]:
    """Size and scale, such that every scanner gives patches."""
    probes = [probe for own in by_scanner.values() for probe in own]
    size, *other_sizes = {probe.size for probe in probes}
    if not other_sizes and may_be_cut(size) and not any(probe.annotated for probe in probes):
        return size[0], None
    mpp = None
    if all(probe.mpp for probe in probes):
        mpp = float(f"{max(median(probe.mpp or 0 for probe in own) for own in by_scanner.values()):.3g}")

    def side(probe: Probe) -> float:
        return min(probe.scanned) * (probe.mpp / mpp if mpp and probe.mpp else 1)

    room = min(median(map(side, own)) for own in by_scanner.values())
    # `auto` keeps native pixels until the sheet gives every slide's scale.
    return min(USUAL_SIZE, max(1, int(room // 16)) * 16), mpp or "auto"


def resamples_for(scanners: int) -> int | None:
    default, alpha = (Config.model_fields[key].default for key in ("n_resamples", "alpha"))
    needed = ceil(comb(scanners, 2) / alpha)
    return 2 * needed if needed > default else None

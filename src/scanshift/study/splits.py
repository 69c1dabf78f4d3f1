"""Train, validation and test splits, by unit."""

from collections import defaultdict
from collections.abc import Hashable, Mapping

from scanshift.digests import derive_seed

SHARES = {"train": 0.60, "val": 0.15, "test": 0.25}
SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def _draw(unit: str, seed: int) -> float:
    return derive_seed("split", seed, unit) / 2**63


def hashed_split(unit: str, seed: int) -> str:
    """Depends on this unit alone, so that a new specimen moves no other."""
    draw = _draw(unit, seed)
    return "train" if draw < SHARES["train"] else "val" if draw < 1 - SHARES["test"] else "test"


def stratified_splits(
    strata: Mapping[str, Hashable], seed: int, shares: Mapping[str, float] = SHARES
) -> dict[str, str]:
    """Deal each stratum's units out to the split that is furthest below its share."""
    members = defaultdict(list)
    for unit in sorted(strata, key=lambda unit: _draw(unit, seed)):
        members[strata[unit]].append(unit)
    splits = {}
    for units in members.values():
        dealt = dict.fromkeys(shares, 0)
        for seen, unit in enumerate(units, 1):
            split = max(shares, key=lambda name: shares[name] * seen - dealt[name])
            dealt[split] += 1
            splits[unit] = split
    return splits

"""Train, validation and test splits, by unit."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping
from functools import partial
from math import fsum

from scanshift.base.digests import derive_seed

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


def balanced_splits(traits: Mapping[str, Collection[Hashable]], seed: int) -> dict[str, str]:
    """Splits that give each trait, such as a scanner or a class on it, about its shares. A unit may have many.

    Strata of whole combinations would hold a unit each, and all would go to `train`. Here the units with the rarest
    traits are dealt first, each to the split in which its traits are furthest below their share.

    Examples
    --------
    >>> sorted(balanced_splits({"1": {"a", "b"}, "2": {"a", "c"}, "3": {"a"}, "4": {"a"}}, seed=0).values())
    ['test', 'train', 'train', 'val']
    """
    counts = Counter(trait for own in traits.values() for trait in own)
    dealt: dict[Hashable, Counter[str]] = defaultdict(Counter)

    def shortfall(unit: str, split: str) -> float:
        gaps = (SHARES[split] * (dealt[trait].total() + 1) - dealt[trait][split] for trait in traits[unit])
        return round(fsum(gaps), 9)

    splits = {}
    for unit in sorted(traits, key=lambda unit: (min(map(counts.__getitem__, traits[unit])), _draw(unit, seed))):
        splits[unit] = max(SHARES, key=partial(shortfall, unit))
        for trait in traits[unit]:
            dealt[trait][splits[unit]] += 1
    return splits

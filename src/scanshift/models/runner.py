"""Running fixed networks over a stream of patches, with what each gave for each slide kept in the cache."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np
from torch import nn

from scanshift.base.digests import digest, sha256
from scanshift.base.errors import DamagedSlides
from scanshift.base.keys import stage_key
from scanshift.base.records import Records
from scanshift.base.sampling import subset
from scanshift.base.slide_cache import Entry, SlideCache, entry_name
from scanshift.models.device import Device
from scanshift.models.inference import MAX_ACTIVATIONS, recording, run
from scanshift.slides.streaming import Part, Stream

Network = TypeVar("Network", bound=nn.Module)


class StoredOutputs(Protocol):
    def find(
        self, rows: np.ndarray, batch: np.ndarray, encode: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray | None: ...


class Runner:
    """A batch never spans two parts, so a part's outputs do not depend on which others are in the cohort."""

    def __init__(self, pixels: Stream, device: Device, cache: SlideCache, threads: int = 1) -> None:
        self.pixels, self.device, self.cache, self.threads = pixels, device, cache, threads
        self.earlier: dict[nn.Module, StoredOutputs | None] = {}  # that the first release left
        self._keys: dict[nn.Module, str] = {}

    def register(self, network: Network, folder: str | Path, scaling: str | None = None) -> Network:
        """Keep the outputs of `network`, which was loaded from `folder` with this pixel scaling."""
        files = sorted(file for file in Path(folder).rglob("*") if file.is_file() and not file.name.startswith("."))
        stages = [stage_key("features"), stage_key("weights")]
        made_from = Records().lineage("", [str(folder)])  # such as a factory's module, which the folder does not hold
        self._keys[network] = digest([sha256(file) for file in files], made_from, scaling, self.device.bf16, stages)
        return network

    def over(self, pixels: Stream) -> "Runner":
        """The networks that are registered so far, on other patches."""
        other = Runner(pixels, self.device, self.cache, self.threads)
        other._keys = dict(self._keys)
        return other

    def knows(self, network: nn.Module) -> bool:
        return network in self._keys

    def name(self, kind: str, network: nn.Module, *parts: object) -> str:
        """Of an entry that follows from the network and from `parts`."""
        return entry_name(kind, self._keys[network], *parts)

    def fill(self, networks: Sequence[nn.Module], parts: Sequence[Part], what: str) -> None:
        """Cache each network's outputs for each part. A part is decoded once for all that lack it."""
        due: dict[tuple[nn.Module, ...], list[Part]] = defaultdict(list)
        for part in parts:
            lacking = tuple(own for own in networks if not self.cache.has(self.name("outputs", own, part.key)))
            if lacking:
                due[lacking].append(part)
        problems = []
        for lacking, own in due.items():
            try:
                self._compute(lacking, own, what)
            except DamagedSlides as error:
                problems += error.problems
        if problems:
            raise DamagedSlides(*problems)

    def _compute(self, networks: Sequence[nn.Module], parts: Sequence[Part], what: str) -> None:
        def outputs_of(network: nn.Module, rows: np.ndarray, batch: np.ndarray) -> np.ndarray:
            encode = partial(run, network, device=self.device, what=what)
            earlier = self.earlier.get(network)
            found = earlier.find(rows, batch, encode) if earlier else None
            return encode(batch) if found is None else found

        def work(rows: np.ndarray, batch: np.ndarray) -> list[np.ndarray]:
            return [outputs_of(network, rows, batch) for network in networks]

        about = {key: value for key, value in self.device.findings(what)["jobs"][0].items() if key != "job"}
        for part, chunks in self.pixels.apply(parts, work, what, self.threads):
            for network, outputs in zip(networks, zip(*chunks, strict=True), strict=True):
                entry = Entry(about, {"values": np.concatenate(outputs)})
                self.cache.put(self.name("outputs", network, part.key), entry)

    def outputs(self, network: nn.Module, rows: np.ndarray | None = None, what: str = "patches") -> np.ndarray:
        """As `inference.run`, through the cache if the network is registered."""
        if not self.knows(network):
            return run(network, self.pixels, self.device, rows, what)
        parts = self.pixels.parts(rows)
        self.fill([network], parts, what)
        entries = [self.cache.need(self.name("outputs", network, part.key)) for part in parts]
        return np.concatenate([entry.arrays["values"] for entry in entries])

    def layers(self, network: nn.Module, rows: np.ndarray) -> Mapping[str, np.ndarray]:
        """Each stage's pooled activations on a sample of `rows`."""
        rows = subset(rows, MAX_ACTIVATIONS)

        def compute() -> Entry:
            with recording(network, np.arange(len(rows))) as layers:
                run(network, self.pixels, self.device, rows)
            return Entry({"stages": list(layers)}, {f"stage_{i}": values for i, values in enumerate(layers.values())})

        entry = self.cache.keep(self.name("layers", network, self.pixels.key(rows)), compute)
        return {stage: entry.arrays[f"stage_{i}"] for i, stage in enumerate(entry.about["stages"])}

"""Running fixed networks over a stream of patches, with what each gave for each slide kept in the cache."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from torch import nn

from scanshift.base.digests import digest, sha256
from scanshift.base.errors import DamagedSlides
from scanshift.base.keys import stage_key
from scanshift.base.logs import progress
from scanshift.base.lookups import cached
from scanshift.base.pace import Pace
from scanshift.base.records import Records
from scanshift.base.sampling import subset
from scanshift.base.slide_cache import Entry, SlideCache, entry_name
from scanshift.models.device import Device
from scanshift.models.feeding import host_buffer
from scanshift.models.inference import MAX_ACTIVATIONS, recording, run, stages_of
from scanshift.models.passes import Computed, Pass, StoredOutputs
from scanshift.models.programs import OnnxProgram
from scanshift.slides.read_ahead import Chunk
from scanshift.slides.streaming import Part, Stream

Network = TypeVar("Network", bound=nn.Module)

NO_ROWS = np.zeros(0, dtype=int)


def network_key(folder: str | Path, scaling: str | None, device: Device) -> str:
    """Changes with all that shapes the outputs of the network in `folder`."""
    files = sorted(file for file in Path(folder).rglob("*") if file.is_file() and not file.name.startswith("."))
    contents = cached(f"weights/{digest(str(folder))}", files, lambda: [sha256(file) for file in files])
    made_from = Records().lineage("", [str(folder)])  # such as a factory's module, which the folder does not hold
    return digest(contents, made_from, scaling, device.bf16, [stage_key("features"), stage_key("weights")])


def _layers_entry(layers: Mapping[str, np.ndarray]) -> Entry:
    return Entry({"stages": list(layers)}, {f"stage_{i}": values for i, values in enumerate(layers.values())})


class Runner:
    """A batch never spans two parts, so a part's outputs do not depend on which others are in the cohort."""

    def __init__(self, pixels: Stream, device: Device, cache: SlideCache, threads: int = 1) -> None:
        self.pixels, self.device, self.cache, self.threads = pixels, device, cache, threads
        self.earlier: dict[nn.Module, StoredOutputs | None] = {}
        self.pace = Pace(threads, device.is_cuda)
        self.observe: Callable[[Chunk], None] = lambda _: None  # sees the pixels that `fill` decodes
        self._keys: dict[nn.Module, str] = {}

    def register(self, network: Network, folder: str | Path, scaling: str | None = None) -> Network:
        """Keep the outputs of `network`, which was loaded from `folder` with this pixel scaling."""
        self._keys[network] = network_key(folder, scaling, self.device)
        return network

    def over(self, pixels: Stream) -> "Runner":
        """The same networks on other patches."""
        other = Runner(pixels, self.device, self.cache, self.threads)
        other._keys = self._keys
        return other

    def knows(self, network: nn.Module) -> bool:
        return network in self._keys

    def name(self, kind: str, network: nn.Module, *parts: object) -> str:
        """Of an entry that follows from the network and from `parts`."""
        return entry_name(kind, self._keys[network], *parts)

    def fill(
        self, networks: Sequence[nn.Module], parts: Sequence[Part], what: str, layers_of: np.ndarray = NO_ROWS
    ) -> None:
        """Cache each network's outputs for each part. A part is decoded once for all that lack it.

        `layers_of` are the rows that `layers` will be asked for. Their sample is recorded as it passes.
        """
        due: dict[tuple[nn.Module, ...], list[Part]] = defaultdict(list)
        for part in parts:
            lacking = tuple(own for own in networks if not self.cache.has(self.name("outputs", own, part.key)))
            if lacking:
                due[lacking].append(part)
        problems = []
        for lacking, own in due.items():
            try:
                self._compute(lacking, own, subset(layers_of, MAX_ACTIVATIONS), what)
            except DamagedSlides as error:
                problems += error.problems
        if problems:
            raise DamagedSlides(*problems)

    def _compute(self, networks: Sequence[nn.Module], parts: Sequence[Part], sampled: np.ndarray, what: str) -> None:
        began = time.perf_counter()
        passing = Pass({network: self.earlier.get(network) for network in networks}, sampled, self.device, what)
        rows, buffer = [part.rows for part in parts], partial(host_buffer, self.device)
        stored: Future[None] | None = None
        with ThreadPoolExecutor(1) as writer, self.pixels.read_ahead(rows, self.threads, buffer) as reading:
            reading.before_waiting = passing.collect
            for part, chunks in zip(progress(parts, what), reading, strict=True):
                for chunk in chunks:
                    passing.launch(chunk)
                    self.observe(chunk)
                    self.pace.patches += len(chunk.rows)
                computed = passing.take()
                if stored:
                    stored.result()
                stored = writer.submit(self._store, part, computed, sampled) if reading.is_intact else None
        if stored:
            stored.result()
        self.pace.seconds += time.perf_counter() - began
        self.pace.waited += reading.waited
        reading.refuse_damaged()

    def _store(self, part: Part, computed: Mapping[nn.Module, Computed], sampled: np.ndarray) -> None:
        recorded = part.rows[np.isin(part.rows, sampled)]
        for network, gave in computed.items():
            layers = {stage: np.concatenate(chunks) for stage, chunks in gave.layers.items()}
            if {len(values) for values in layers.values()} == {len(recorded)}:  # not if some came from `earlier`
                self.cache.put(self.name("layers", network, self.pixels.key(recorded)), _layers_entry(layers))
            about = {key: value for key, value in self.device.findings("")["jobs"][0].items() if key != "job"}
            if any(isinstance(own, OnnxProgram) and not own.is_on_a_card for own in network.modules()):
                about["device"] = "CPU"
            entry = Entry(about, {"values": np.concatenate(gave.outputs)})
            self.cache.put(self.name("outputs", network, part.key), entry)

    def outputs(
        self, network: nn.Module, rows: np.ndarray | None = None, what: str = "patches", layers_of: np.ndarray = NO_ROWS
    ) -> np.ndarray:
        """As `inference.run`, through the cache if the network is registered."""
        if not self.knows(network):
            return run(network, self.pixels, self.device, rows, what, threads=self.threads)
        parts = self.pixels.parts(rows)
        self.fill([network], parts, what, layers_of)
        entries = [self.cache.need(self.name("outputs", network, part.key)) for part in parts]
        return np.concatenate([entry.arrays["values"] for entry in entries])

    def layers(self, network: nn.Module, rows: np.ndarray) -> Mapping[str, np.ndarray]:
        """Each stage's pooled activations on a sample of `rows`. Only what `fill` did not record is computed."""
        if not stages_of(network):
            return {}
        rows = subset(rows, MAX_ACTIVATIONS)
        released = self.cache.get(self.name("layers", network, self.pixels.key(rows)))  # 0.1 kept the sample whole
        entries = [released] if released else self._layers_by_part(network, self.pixels.parts(rows))
        return {
            stage: np.concatenate([entry.arrays[f"stage_{i}"] for entry in entries])
            for i, stage in enumerate(entries[0].about["stages"])
        }

    def _layers_by_part(self, network: nn.Module, parts: Sequence[Part]) -> list[Entry]:
        entries = {
            part.key: entry for part in parts if (entry := self.cache.get(self.name("layers", network, part.key)))
        }
        if missing := [part for part in parts if part.key not in entries]:
            rows = np.concatenate([part.rows for part in missing])
            with recording(network, np.arange(len(rows))) as layers:
                run(network, self.pixels, self.device, rows, threads=self.threads)
            for part in missing:
                own = np.isin(rows, part.rows)
                entries[part.key] = _layers_entry({stage: values[own] for stage, values in layers.items()})
                self.cache.put(self.name("layers", network, part.key), entries[part.key])
        return [entries[part.key] for part in parts]

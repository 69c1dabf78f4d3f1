"""Running fixed networks over a stream of patches, with what each gave for each slide kept in the cache."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np
import torch
from torch import nn

from scanshift.base.digests import digest, sha256
from scanshift.base.errors import DamagedSlides
from scanshift.base.keys import stage_key
from scanshift.base.logs import progress
from scanshift.base.pace import Pace
from scanshift.base.records import Records
from scanshift.base.sampling import subset
from scanshift.base.slide_cache import Entry, SlideCache, entry_name
from scanshift.models.classifier import Classifier
from scanshift.models.device import Device
from scanshift.models.feeding import Feeder, host_buffer, uploaded
from scanshift.models.inference import MAX_ACTIVATIONS, collected, launched, recording, run, to_device
from scanshift.models.programs import OnnxProgram
from scanshift.slides.read_ahead import Chunk
from scanshift.slides.streaming import Part, Stream

Network = TypeVar("Network", bound=nn.Module)


class StoredOutputs(Protocol):
    def find(
        self, rows: np.ndarray, batch: np.ndarray, encode: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray | None: ...


class _Pass:
    """Several networks' outputs for one chunk after another. On a card, a chunk is uploaded while the last one runs."""

    def __init__(self, earlier: Mapping[nn.Module, StoredOutputs | None], device: Device, what: str) -> None:
        self.earlier, self.device, self.what = earlier, device, what
        self._outputs: dict[nn.Module, list[np.ndarray]] = {to_device(own, device).eval(): [] for own in earlier}
        self._running: dict[nn.Module, torch.Tensor] = {}

    def launch(self, chunk: Chunk) -> None:
        feeder = Feeder(uploaded(chunk.pixels, self.device), self.device)
        self.collect()
        for network, earlier in self.earlier.items():
            encode = partial(run, network, device=self.device, what=self.what)
            found = earlier.find(chunk.rows, chunk.pixels, encode) if earlier else None
            if found is None:
                self._running[network] = launched(network, feeder, np.arange(len(chunk.rows)), self.what)
            else:
                self._outputs[network].append(found)

    def collect(self) -> None:
        for network, running in self._running.items():
            values = collected(running, self.what)
            self._outputs[network].append(values[0] if isinstance(network, Classifier) else values)
        self._running.clear()

    def take(self) -> dict[nn.Module, list[np.ndarray]]:
        """Each network's outputs for the chunks since this was last called."""
        self.collect()
        taken, self._outputs = self._outputs, {network: [] for network in self._outputs}
        return taken


class Runner:
    """A batch never spans two parts, so a part's outputs do not depend on which others are in the cohort."""

    def __init__(self, pixels: Stream, device: Device, cache: SlideCache, threads: int = 1) -> None:
        self.pixels, self.device, self.cache, self.threads = pixels, device, cache, threads
        self.earlier: dict[nn.Module, StoredOutputs | None] = {}  # that the first release left
        self.pace = Pace(threads, device.is_cuda)
        self.observe: Callable[[Chunk], None] = lambda _: None  # sees the pixels that `fill` decodes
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
        began = time.perf_counter()
        passing = _Pass({network: self.earlier.get(network) for network in networks}, self.device, what)
        rows, buffer = [part.rows for part in parts], partial(host_buffer, self.device)
        stored: Future[None] | None = None
        with ThreadPoolExecutor(1) as writer, self.pixels.read_ahead(rows, self.threads, buffer) as reading:
            reading.before_waiting = passing.collect
            for part, chunks in zip(progress(parts, what), reading, strict=True):
                for chunk in chunks:
                    passing.launch(chunk)
                    self.observe(chunk)
                    self.pace.patches += len(chunk.rows)
                outputs = passing.take()
                if stored:
                    stored.result()
                stored = writer.submit(self._store, part, outputs) if reading.is_intact else None
        if stored:
            stored.result()
        self.pace.seconds += time.perf_counter() - began
        self.pace.waited += reading.waited
        reading.refuse_damaged()

    def _store(self, part: Part, outputs: Mapping[nn.Module, list[np.ndarray]]) -> None:
        for network, chunks in outputs.items():
            about = {key: value for key, value in self.device.findings("")["jobs"][0].items() if key != "job"}
            if any(isinstance(own, OnnxProgram) and not own.is_on_a_card for own in network.modules()):
                about["device"] = "CPU"
            self.cache.put(self.name("outputs", network, part.key), Entry(about, {"values": np.concatenate(chunks)}))

    def outputs(self, network: nn.Module, rows: np.ndarray | None = None, what: str = "patches") -> np.ndarray:
        """As `inference.run`, through the cache if the network is registered."""
        if not self.knows(network):
            return run(network, self.pixels, self.device, rows, what, threads=self.threads)
        parts = self.pixels.parts(rows)
        self.fill([network], parts, what)
        entries = [self.cache.need(self.name("outputs", network, part.key)) for part in parts]
        return np.concatenate([entry.arrays["values"] for entry in entries])

    def layers(self, network: nn.Module, rows: np.ndarray) -> Mapping[str, np.ndarray]:
        """Each stage's pooled activations on a sample of `rows`."""
        rows = subset(rows, MAX_ACTIVATIONS)

        def compute() -> Entry:
            with recording(network, np.arange(len(rows))) as layers:
                run(network, self.pixels, self.device, rows, threads=self.threads)
            return Entry({"stages": list(layers)}, {f"stage_{i}": values for i, values in enumerate(layers.values())})

        entry = self.cache.keep(self.name("layers", network, self.pixels.key(rows)), compute)
        return {stage: entry.arrays[f"stage_{i}"] for i, stage in enumerate(entry.about["stages"])}

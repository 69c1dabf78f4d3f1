"""The files of a published network, whether in a local folder or on the Hugging Face hub."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from scanshift.base.errors import listing
from scanshift.models.checkpoints import Tensors, read_tensors
from scanshift.models.failures import LoadError
from scanshift.study.presets import without_hub_prefix
from scanshift.study.settings import CHECKPOINT_SUFFIXES

USUAL_WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # the preferred first


@dataclass(frozen=True)
class Repository:
    name: str  # a folder, or a hub id with an optional `@revision`
    is_local: bool

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(name, Path(name).is_dir())

    def file(self, name: str, *, required: bool = False) -> Path | None:
        """From the hub it is downloaded, with the token that the hub's own tools keep."""
        if self.is_local:
            return Path(self.name, name) if Path(self.name, name).is_file() else None
        from huggingface_hub import errors, hf_hub_download

        repository, _, revision = without_hub_prefix(self.name).partition("@")
        try:
            return Path(hf_hub_download(repository, name, revision=revision or None))
        except errors.EntryNotFoundError as error:
            if required and isinstance(error, errors.LocalEntryNotFoundError):  # the hub did not answer, or refused
                raise
            return None

    def json(self, name: str, *, required: bool = False) -> dict[str, Any]:
        """Empty if there is no such file. With `required`, a hub that cannot be asked is an error."""
        path = self.file(name, required=required)
        try:
            return json.loads(path.read_bytes()) if path else {}
        except ValueError as error:
            raise LoadError(f"its {name} is not valid JSON ({error}).") from None

    def _weight_files(self) -> list[Path]:
        for name in USUAL_WEIGHTS:
            if path := self.file(name):
                return [path]
            if index := self.json(f"{name}.index.json"):
                shards = {shard: self.file(shard, required=True) for shard in sorted(set(index["weight_map"].values()))}
                if absent := [shard for shard, path in shards.items() if not path]:
                    raise LoadError(f"{listing(absent)} of its weights are missing.")
                return [path for path in shards.values() if path]
        if not self.is_local:
            self.file(USUAL_WEIGHTS[0], required=True)
            raise LoadError(f"it has none of {listing(USUAL_WEIGHTS)}. Download its weights, and give that file.")
        others = sorted(path for path in Path(self.name).iterdir() if path.name.lower().endswith(CHECKPOINT_SUFFIXES))
        if len(others) != 1:
            found = listing(path.name for path in others)
            raise LoadError(f"the folder must hold one weights file, such as {USUAL_WEIGHTS[0]}; found {found}.")
        return others

    def tensors(self, entry: str | None = None) -> Tensors:
        return {name: own for path in self._weight_files() for name, own in read_tensors(path, entry).items()}

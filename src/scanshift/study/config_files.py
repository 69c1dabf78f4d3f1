"""From YAML files to a validated config with absolute paths."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from scanshift.study.config import Config
from scanshift.study.networks import module_file, split_factory
from scanshift.study.protocol import read_protocol
from scanshift.study.settings import CHECKPOINT_SUFFIXES, PROGRAM_SUFFIXES
from scanshift.study.yaml_files import absolute, read_yaml, validated

DEFAULT_ENCODERS = {"imagenet_resnet18": {"weights": "resnet18.a1_in1k"}}
SYNTHETIC_FOLDER = "results/synthetic"
WEIGHT_SUFFIXES = (*CHECKPOINT_SUFFIXES, *PROGRAM_SUFFIXES)
COLLECTIONS = ("classes", "encoders", "models")


def _networks(layer: dict[str, Any]) -> Iterator[dict[str, Any]]:
    sections = [layer.get("encoders"), layer.get("models"), layer.get("calibration")]
    for section in sections:
        if isinstance(section, dict):
            yield from (entry for entry in section.values() if isinstance(entry, dict))


def _is_path(key: str, entry: dict[str, Any], base: Path) -> bool:
    """As against a timm name or a hub id."""
    name, path = entry[key], absolute(entry[key], base)
    if key == "checkpoint" or name.startswith((".", "~")) or name.lower().endswith(WEIGHT_SUFFIXES):
        return True
    if os.path.exists(os.path.join(path, "config.json")):
        return True
    if key == "network":
        return False
    return os.path.isfile(path) or bool(entry.get("factory") or (entry.get("preset") and os.path.isdir(path)))


def _anchor_factory(entry: dict[str, Any], base: Path) -> None:
    """A module beside the study wins over an installed one, and options that name files there are paths."""
    folder, module, function = split_factory(entry["factory"].replace("\\", "/"))
    if module and (folder or module_file(module, str(base))):
        entry["factory"] = f"{os.path.join(absolute(folder, base), module)}:{function}"
    options = entry.get("options")
    for key, value in options.items() if isinstance(options, dict) else ():
        if isinstance(value, str) and set(value) & set("./\\") and os.path.exists(absolute(value, base)):
            entry["options"][key] = absolute(value, base)


def _anchor(layer: dict[str, Any], base: Path) -> None:
    for key in ("slides", "folder"):
        if isinstance(layer.get(key), str | int):
            layer[key] = absolute(layer[key], base)
    for entry in _networks(layer):
        for key in ("weights", "network", "checkpoint"):
            if entry.get(key) and isinstance(entry[key], str) and _is_path(key, entry, base):
                entry[key] = absolute(entry[key], base)
        if isinstance(entry.get("factory"), str):
            _anchor_factory(entry, base)
        if isinstance(entry.get("protocol"), str):
            entry["protocol"] = absolute(entry["protocol"], base)


def _take_cutoffs(given: dict[str, Any]) -> None:
    """Every job that makes calls reads the model's `cutoff`, so a protocol's is put there."""
    models = given.get("models")
    for name, entry in models.items() if isinstance(models, dict) else ():
        if isinstance(entry, dict) and isinstance(entry.get("protocol"), str):
            own = read_protocol(entry["protocol"]).of_model(name)
            if own.cutoffs and entry.get("cutoff") is None:
                entry["cutoff"] = own.cutoffs[0]


def _merged(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(lower)
    for key, value in upper.items():
        if isinstance(value, Mapping):
            value = _merged(result[key] if isinstance(result.get(key), Mapping) else {}, value)
        result[key] = value
    return result


def merge_layers(files: Sequence[str | Path], overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Later files win over earlier ones, and `overrides` over all. Paths start at the file that names them."""
    layers = [(read_yaml(Path(file)), Path(file).absolute().parent) for file in files]
    layers.append((_merged({}, overrides or {}), Path.cwd()))
    given: dict[str, Any] = {}
    annotations_base = Path.cwd()
    for layer, base in layers:
        _anchor(layer, base)
        annotations_base = base if "annotations" in layer else annotations_base
        given = _merged(given, layer)
    given = {key: value for key, value in given.items() if value is not None or key not in COLLECTIONS}
    _take_cutoffs(given)
    if given.get("synthetic") is not None:
        # Whatever `folder` says: generating into a folder of real slides would overwrite them.
        given["folder"] = absolute(SYNTHETIC_FOLDER, Path.cwd())
    if isinstance(given.get("annotations"), str):
        given["annotations"] = absolute(given["annotations"], Path(str(given.get("folder") or annotations_base)))
    if not given.get("encoders") and not given.get("models"):
        given["encoders"] = DEFAULT_ENCODERS
    if isinstance(given.get("calibration"), dict) and isinstance(given.get("patches"), dict):
        given = _merged({"calibration": {"patches": given["patches"]}}, given) if given["patches"] else given
    return given


def validate(given: Mapping[str, Any], origin: str) -> Config:
    return validated(Config, given, origin)

"""From YAML files to a validated config with absolute paths."""

import os
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from scanshift.base.errors import InputError, listing
from scanshift.study.config import Config
from scanshift.study.networks import module_file, split_factory
from scanshift.study.settings import CHECKPOINT_SUFFIXES, PROGRAM_SUFFIXES

MAX_CONFIG_BYTES = 1_000_000
DEFAULT_ENCODERS = {"imagenet_resnet18": {"weights": "resnet18.a1_in1k"}}
SYNTHETIC_FOLDER = "results/synthetic"
WEIGHT_SUFFIXES = (*CHECKPOINT_SUFFIXES, *PROGRAM_SUFFIXES)
COLLECTIONS = ("classes", "encoders", "models")


class TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for pydantic to type, so that a scanner `007` or a class `no` keeps its name."""

    yaml_implicit_resolvers: ClassVar[dict] = {  # type: ignore[misc]
        start: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for start, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise InputError(f"{path} is larger than {MAX_CONFIG_BYTES:,} bytes. Is it the study's YAML file?")
    try:
        with path.open("rb") as stream:
            content = yaml.load(stream, TextLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML (UTF-8, indented with spaces): {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold keys such as `slides: slides.csv`.")
    return content


def absolute(path: object, base: Path) -> str:
    """Windows separators are accepted: a study is often written on one machine and run on another."""
    return os.path.normpath(base / os.path.expanduser(str(path).replace("\\", "/")))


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


def model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(model_in, get_args(annotation))), None)


def _keys_at(location: Sequence[str | int]) -> list[str]:
    model: type[BaseModel] = Config
    steps = iter(location)
    for step in steps:
        model = model_in(model.model_fields[str(step)].annotation) or model
        if step in COLLECTIONS:
            next(steps)  # the user's own name for the entry
    return list(model.model_fields)


def _explain(error: Mapping[str, Any]) -> tuple[str, str]:
    location = error["loc"]
    if error["type"] == "extra_forbidden":
        keys = _keys_at(location[:-1])
        near = get_close_matches(str(location[-1]).lower(), keys, n=1, cutoff=0.5)
        text = f"unknown key. Did you mean '{near[0]}'?" if near else f"unknown key. Known: {listing(keys)}."
    elif error["type"] == "missing":
        text = "this key is required."
    elif error["type"] == "value_error":
        text = f"{error['ctx']['error']}."
    else:
        # pydantic appends the name of each member of a union that it tried.
        location = [step for step in location if "[" not in str(step) and "constrained-" not in str(step)]
        text = f"{error['msg']}; found {str(error['input'])[:80]!r}."
    return ".".join(map(str, location)), text


def validate(given: Mapping[str, Any], origin: str) -> Config:
    try:
        return Config.model_validate(given)
    except ValidationError as failure:
        problems = dict(reversed([_explain(error) for error in failure.errors()]))
        raise InputError(*(": ".join(filter(None, (origin, *item))) for item in sorted(problems.items()))) from None

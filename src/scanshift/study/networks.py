"""Where a network comes from, and the local files that it depends on. Free of torch: the Snakefile asks too."""

import ast
import os
import re
from collections.abc import Iterator
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from scanshift.base.digests import digest
from scanshift.base.keys import FIRST_VERSION, study_keys
from scanshift.base.lookups import cached
from scanshift.study.presets import without_hub_prefix
from scanshift.study.settings import Encoder, Loading, Model, Patches, Trainable

if TYPE_CHECKING:
    from scanshift.study.plan import Study

AnyLoading = TypeVar("AnyLoading", bound=Loading)

HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+(@\S+)?")
GENERATED = re.compile(r"\.|__pycache__")
INSTALLED = {"site-packages", "dist-packages"}


class Origin(StrEnum):
    FACTORY = "factory"
    EXPORTED = "exported program"
    ONNX = "ONNX file"
    FILE = "weights file"
    FOLDER = "folder"
    HUB = "hub repository"
    TIMM = "timm name"

    @property
    def is_remote(self) -> bool:
        return self in (Origin.HUB, Origin.TIMM)


PROGRAMS = {".pt2": Origin.EXPORTED, ".onnx": Origin.ONNX}


def origin_of(encoder: Encoder) -> Origin:
    """What `weights` names. A path that exists wins over a name that is spelt alike."""
    path = Path(encoder.weights)
    if encoder.factory:
        return Origin.FACTORY
    if path.suffix.lower() in PROGRAMS:
        return PROGRAMS[path.suffix.lower()]
    if (path / "config.json").is_file() or (path.is_absolute() and path.is_dir()):
        return Origin.FOLDER
    if path.is_file() or path.is_absolute() or encoder.architecture:
        return Origin.FILE
    return Origin.HUB if HUB_ID.fullmatch(without_hub_prefix(encoder.weights)) else Origin.TIMM


def split_factory(factory: str) -> tuple[str, str, str]:
    """The folder (empty for an installed package), the module and the function of `[folder/]module:function`."""
    location, _, function = factory.rpartition(":")
    folder, module = os.path.split(location)
    return folder, module.removesuffix(".py"), function


def module_file(module: str, folder: str) -> Path | None:
    """The source of a module in `folder`."""
    stem = Path(folder, *module.split("."))
    return next((file for file in (stem / "__init__.py", Path(f"{stem}.py")) if os.path.isfile(file)), None)


def _installed_in(module: str) -> str:
    """The folder that holds an installed module's package, or nothing. It is not imported."""
    try:
        spec = find_spec(module.partition(".")[0])
    except (ImportError, ValueError):
        return ""
    places = [*(spec.submodule_search_locations or [spec.origin or ""])] if spec else []
    return os.path.dirname(places[0]) if places else ""


def factory_files(factory: str) -> list[Path]:
    """Its module, and what that imports from the same folder. Of a package that pip manages, its list of digests."""
    folder, module, _ = split_factory(factory)
    folder = folder or _installed_in(module)
    source = module_file(module, folder) if folder else None
    if source is None:
        return []
    if Path(folder).name in INSTALLED:
        return [source, *sorted(Path(folder).glob(f"{module.partition('.')[0]}-*.dist-info/RECORD"))]
    found, waiting = {source}, [source]
    while waiting:  # the modules that it imports from the same folder
        file = waiting.pop()
        own = {module_file(name, folder) for name in _imported_names(file, Path(folder))}
        fresh = {path for path in own if path} - found
        found |= fresh
        waiting += fresh
    return sorted(found)


def _imported_names(file: Path, root: Path) -> Iterator[str]:
    """Every module that a file may import, with the packages above it."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # importing it will say what is wrong
        return
    package = file.relative_to(root).parts[:-1]
    names = [package]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [tuple(alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else ()
            module = node.module.split(".") if node.module else []
            names += [(*start, *module, alias.name) for alias in node.names]
    for parts in names:
        yield from (".".join(parts[:end]) for end in range(1, len(parts) + 1))


def _tensor_locations(message: Any) -> Iterator[str]:
    if message.DESCRIPTOR.name == "TensorProto":
        yield from (entry.value for entry in message.external_data if entry.key == "location")
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _tensor_locations(part)


def _external_data(path: Path) -> list[str]:
    """The files beside an ONNX file in which it keeps tensors."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        return sorted(set(_tensor_locations(onnx.load(path, "protobuf", load_external_data=False))))
    except DecodeError:  # loading it will say so
        return []


def _files_at(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(file for file in path.iterdir() if not file.name.startswith("."))
    if path.suffix.lower() == ".onnx" and path.is_file():
        beside = cached(f"onnx-{digest(str(path))}", [path], lambda: _external_data(path))
        return [path, *(path.parent / name for name in beside)]
    return [path]


def source_of(network: Loading) -> Encoder | None:
    """What is loaded for an encoder or a model: its checkpoint, or the network that training starts from."""
    if isinstance(network, Model) and network.imported:
        return network.trained
    if isinstance(network, Trainable):
        return network.backbone
    return network if isinstance(network, Encoder) else None


def is_local(network: Loading) -> bool:
    source = source_of(network)
    return source is not None and not origin_of(source).is_remote


def networks_of(study: "Study") -> Iterator[tuple[str, Loading, Patches]]:
    """Each network that a study names, encoders first, with its key in the config and the patches that it gets."""
    config = study.config
    for name, encoder in {} if study.from_features else config.encoders.items():
        yield f"encoders.{name}", encoder, config.patches
    for name, model in config.models.items():
        yield f"models.{name}", model, config.patches
    if config.calibration:
        yield "calibration.classifier", config.calibration.classifier, config.calibration.patches


def local_files(network: Loading) -> list[Path]:
    """Every local file that an encoder or a model depends on: weights, a folder's files, and a factory's code.

    A network from the hub has none. Files that do not exist are left out.

    >>> local_files(Encoder(weights="resnet18.a1_in1k"))
    []
    """
    source = source_of(network)
    if source is None or origin_of(source).is_remote:
        return []
    paths = [source.weights] if source.weights else []
    options = [value for value in source.options.values() if isinstance(value, str) and os.path.isabs(value)]
    files = [file for path in paths + options for file in _files_at(Path(path))]
    for folder in map(Path, options):  # a publisher's code may read from any depth
        deeper = sorted(file.relative_to(folder) for file in folder.glob("*/**/*"))
        files += [folder / file for file in deeper if not any(map(GENERATED.match, file.parts))]
    if source.factory:
        files += factory_files(source.factory)
    return [file for file in files if file.is_file()]


def as_begun(network: AnyLoading, *, trained_here: bool = False) -> AnyLoading:
    """A study keeps the preprocessing of the release that began it. What it trains has no deployment to match."""
    if network.as_published is None and (trained_here or study_keys().begun_by == FIRST_VERSION):
        return network.model_copy(update={"as_published": False})
    return network

"""One slide's features, as CLAM, TRIDENT and STAMP write them, as AnnData, or as NumPy arrays."""

import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import h5py
import numpy as np

from scanshift.base.errors import InputError, listing
from scanshift.base.sampling import subset
from scanshift.base.storage import whole
from scanshift.scores.table_files import cell_text
from scanshift.scores.torch_files import Tensor, load_arrays, save_arrays, with_values
from scanshift.study.stored_features import HDF5_SUFFIXES, NUMPY_SUFFIXES, is_feature_file

FEATURE_KEYS = ("features", "feats", "X")  # CLAM and TRIDENT; STAMP; AnnData
MAX_VALUES = 2_000_000_000  # of one file: over a million patches of the widest encoders
STAMP_CODE_HASH = re.compile(r"-[0-9a-f]{8}$")
# What a file may say of its patches, and how a message names it.
GEOMETRY = {"patch_size": "patch size in pixels", "magnification": "magnification", "tile_um": "patch size in µm"}
TOOLS = {"extractor": "STAMP", "target_magnification": "TRIDENT", "base_width": "LazySlide"}  # by what only it states
NARROWEST = 5  # features of a bare array; fewer are positions


@dataclass(frozen=True)
class FeatureFile:
    """What the file does not say is None."""

    path: Path
    features: np.ndarray  # patches x features, float32. A slide without tissue has no rows
    coords: np.ndarray | None  # patches x 2, in `coords_unit`
    n_patches: int  # in the file, before any cap
    coords_unit: str = "px"  # level-0 pixels, or "um"
    encoder: str | None = None
    patch_size: float | None = None  # pixels, as cut
    magnification: float | None = None  # that the patches were cut at
    tile_um: float | None = None  # a patch's side on the glass
    extent: float | None = None  # a patch's side in level-0 pixels
    level: float | None = None  # of the pyramid, at which `patch_size` counts
    overlap: float | None = None  # pixels
    tool: str | None = None
    stored_as: str = "float32"


def plain_name(encoder: str) -> str:
    """The same for all spellings of an encoder.

    >>> plain_name("chief_ctranspath-0a1b2c3d") == plain_name("CHIEF-CTransPath")
    True
    """
    return re.sub(r"[-_ ]", "", STAMP_CODE_HASH.sub("", encoder).casefold())


def _feature_key(stored: Mapping[str, Any], path: Path) -> str:
    for key in FEATURE_KEYS:
        if key in stored:
            return key
    advice = " This is a file of patch positions; give the one with their features." if "coords" in stored else ""
    raise InputError(f"{path} has no data set 'features' or 'feats'; found {listing(stored)}.{advice}")


def _patches_by_features(data: Any, path: Path) -> tuple[int, int]:
    """One vector is a slide's embedding, and some published files have a leading axis of length 1."""
    shape = getattr(data, "shape", None)
    if isinstance(data, h5py.Group):
        raise InputError(f"{path} holds a sparse matrix or a group. Save the features as a dense array.")
    if not shape or data.dtype.kind not in "fiu" or len(shape) > 3 or (len(shape) == 3 and shape[0] != 1):
        raise InputError(f"{path}: the features must be numbers, patches by features; their shape is {shape}.")
    if data.size > MAX_VALUES:
        raise InputError(f"{path} holds {data.size:,} numbers, and the limit is {MAX_VALUES:,}.")
    if len(shape) == 1:
        return min(1, shape[0]), shape[0]
    return shape[-2] if shape[-1] else 0, shape[-1]


def _rows(data: Any, rows: np.ndarray, n_patches: int) -> np.ndarray:
    """Of an HDF5 data set, only `rows` are read."""
    if len(rows) == n_patches:
        return np.asarray(data[()]).reshape(n_patches, data.shape[-1])
    return data[0, rows] if data.ndim == 3 else data[rows]


def _stated(attributes: Mapping[str, Any], *names: str) -> str | None:
    """TRIDENT writes an unknown value as the text `None`."""
    for name in names:
        value = attributes.get(name)
        if np.isscalar(value) and (text := cell_text(value)) not in ("", "None"):
            return text
    return None


def _stated_number(attributes: Mapping[str, Any], *names: str) -> float | None:
    text = _stated(attributes, *names)
    return float(text) if text and re.fullmatch(r"\d+(\.\d*)?", text) else None


def _feature_file(
    path: Path, data: Any, coords: Any, attributes: Mapping[str, Any], cap: int | None, seed: int
) -> FeatureFile:
    n_patches, _ = _patches_by_features(data, path)
    rows = np.arange(n_patches) if cap is None else subset(np.arange(n_patches), cap, seed)
    features = _rows(data, rows, n_patches).astype(np.float32)
    if not np.isfinite(features).all():
        raise InputError(f"{path}: some features are not finite. Encode the slide again, in float32 if it overflowed.")
    has_coords = getattr(coords, "shape", None) in ((n_patches, 2), (1, n_patches, 2))
    encoder = _stated(attributes, "encoder", "extractor")
    return FeatureFile(
        path,
        features,
        coords=_rows(coords, rows, n_patches) if has_coords else None,
        n_patches=n_patches,
        coords_unit=_stated(attributes, "unit") or ("um" if "extractor" in attributes else "px"),
        encoder=STAMP_CODE_HASH.sub("", encoder) if encoder else None,
        patch_size=_stated_number(attributes, "patch_size", "tile_size_px"),
        magnification=_stated_number(attributes, "target_magnification"),
        tile_um=_stated_number(attributes, "tile_size_um", "tile_size"),
        extent=_stated_number(attributes, "patch_size_level0", "base_width"),
        level=_stated_number(attributes, "patch_level"),
        overlap=_stated_number(attributes, "overlap"),
        tool=next((tool for key, tool in TOOLS.items() if key in attributes), None),
        stored_as=data.dtype.name,
    )


def _values(item: Any) -> Any:
    return item.values() if isinstance(item, Tensor) else item


def _arrays_in(path: Path) -> Any:
    """Of any file but HDF5: one array, or several by name."""
    if path.suffix.lower() not in NUMPY_SUFFIXES:
        return load_arrays(path)
    try:
        content = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(content, np.ndarray):
            return content
        with content:
            return {name: array[()] for name, array in content.items()}
    except (ValueError, EOFError, BadZipFile) as error:
        raise InputError(f"{path} cannot be read as an array of numbers: {error}") from None


def _named(content: Any) -> dict[str, Any]:
    return content if isinstance(content, dict) else {"features": content}


def _tile_spec(stored: h5py.File) -> dict[str, Any]:
    """What LazySlide says of its tiles, under the other tools' names."""
    spec = {key: own[()] for key, own in stored.get("uns/tile_spec", {}).items() if getattr(own, "shape", None) == ()}
    width, mpp = _stated_number(spec, "width"), _stated_number(spec, "mpp")
    if not width:
        return {}
    extent = round(width * (_stated_number(spec, "base_downsample") or 1))
    return {"patch_size": width, "base_width": extent, "tile_size_um": width * mpp if mpp else None}


def read_features(path: str | Path, cap: int | None = None, seed: int = 0) -> FeatureFile:
    """Read one slide's features, and what the file says of them. No code in the file is run.

    `cap` keeps at most that many patches, drawn with `seed` and in the file's order.

    >>> read_features("examples/features/old/case001.h5").features.shape
    (49, 16)
    """
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no feature file at {path}.")
    if path.suffix.lower() not in HDF5_SUFFIXES:
        named = _named(_arrays_in(path))
        data = _values(named[_feature_key(named, path)])
        return _feature_file(path, data, _values(named.get("coords")), named, cap, seed)
    try:
        with h5py.File(path, locking=False) as stored:  # some network file systems have no locks
            data, coords = stored[_feature_key(stored, path)], stored.get("coords", stored.get("obsm/spatial"))
            attributes = {**stored.attrs, **(coords.attrs if coords is not None else {}), **data.attrs}
            return _feature_file(path, data, coords, attributes | _tile_spec(stored), cap, seed)
    except OSError as error:
        raise InputError(f"{path} cannot be read as HDF5: {error}.") from None


def holds_features(path: Path) -> bool:
    """CLAM and TRIDENT keep files of patch positions beside those of features. A damaged file counts, to be named."""
    try:
        if path.suffix.lower() in NUMPY_SUFFIXES:
            named = _named(_arrays_in(path))
            widths = [np.shape(named[key])[-1:] for key in FEATURE_KEYS if key in named]
            return any(width >= (NARROWEST,) or width == (0,) for width in widths)
        if path.suffix.lower() not in HDF5_SUFFIXES:
            return is_feature_file(path)
        with h5py.File(path, locking=False) as stored:
            return any(key in stored for key in FEATURE_KEYS) or "coords" not in stored
    except (OSError, InputError):
        return True


def _check_fit(old: Any, features: np.ndarray, path: Path) -> None:
    if (shape := _patches_by_features(old, path)) != features.shape:
        raise ValueError(f"{path} holds features of shape {shape}, and the new ones have {features.shape}.")
    if old.dtype.kind != "f":
        raise InputError(f"{path} stores its features as {old.dtype}, which cannot hold the new values.")
    if features.size and not np.abs(features).max() <= np.finfo(old.dtype).max:
        raise InputError(f"{path}: the new features do not fit its type, {old.dtype}.")


def rewrite_features(
    path: str | Path, out: str | Path, features: np.ndarray, attributes: Mapping[str, str] | None = None
) -> None:
    """Copy a feature file to `out` with new `features` (patches x features), in its own names, shape and type.

    `attributes` are added to an HDF5 file; the others have no place for them. Writing a `.pt` file imports torch.
    """
    path = Path(path)
    with whole(out) as scratch:
        if path.suffix.lower() in HDF5_SUFFIXES:
            shutil.copyfile(path, scratch)
            with h5py.File(scratch, "r+", locking=False) as stored:
                data = stored[_feature_key(stored, path)]
                _check_fit(data, features, path)
                data[...] = features.reshape(data.shape)
                stored.attrs.update(attributes or {})
            return
        content = _arrays_in(path)
        named = _named(content)
        key = _feature_key(named, path)
        _check_fit(_values(named[key]), features, path)
        named[key] = with_values(named[key], features)
        if path.suffix.lower() not in NUMPY_SUFFIXES:
            save_arrays(scratch, named if isinstance(content, dict) else named[key])
            return
        with scratch.open("wb") as stream:
            if isinstance(content, dict):
                np.savez(stream, **named)
            else:
                np.save(stream, named[key])


def _first_with_each(files: Iterable[FeatureFile], field: str) -> dict[Any, Path]:
    found: dict[Any, tuple[Any, Path]] = {}
    for file in files:
        value = file.features.shape[1] if field == "width" else getattr(file, field)
        if value is not None:
            found.setdefault(plain_name(value) if field == "encoder" else value, (value, file.path))
    return dict(found.values())


def _examples(found: Mapping[Any, Path]) -> str:
    return ", ".join(f"{cell_text(value)} in {path}" for value, path in list(found.items())[:4])


def agreement(files: Iterable[FeatureFile]) -> list[str]:
    """Refuse files of different encoders, and warn of what else about them could pass for a scanner's effect."""
    files = list(files)
    filled = [file for file in files if file.n_patches]
    for field, what in (("width", "numbers of features"), ("encoder", "encoders")):
        if len(found := _first_with_each(filled, field)) > 1:
            raise InputError(f"The files have different {what}: {_examples(found)}. Use one encoder for all slides.")
    warnings = [
        f"The files state more than one {what}: {_examples(found)}. Unless the patches still cover the same area of "
        "tissue, that changes the features on any scanner. Encode all slides with the same settings."
        for field, what in GEOMETRY.items()
        if len(found := _first_with_each(filled, field)) > 1
    ]
    if empty := [file.path for file in files if not file.n_patches]:
        warnings.append(f"These files hold no patches, as when no tissue was found: {listing(empty)}.")
    return warnings

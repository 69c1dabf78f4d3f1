"""The folder that corrections are stored in. It names what they were fitted for, and refuses other input."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from safetensors import SafetensorError
from safetensors.numpy import load_file, save, save_file

from scanshift.base.acceptance_terms import Decision
from scanshift.base.digests import digest, sha256, slug
from scanshift.base.errors import InputError, listing
from scanshift.base.release import signature
from scanshift.base.storage import whole
from scanshift.correction.registry import CORRECTIONS
from scanshift.scores.feature_files import plain_name
from scanshift.scores.scans import FITTED_ON, PATIENTS_UNKNOWN
from scanshift.transforms.base import Correction
from scanshift.transforms.colour import cube_text

FORMAT = 2  # 1 does not know its patients
MANIFEST = "correction.json"
NOT_WEIGHTS = ("", ".json", ".csv")


class FittedFor(BaseModel):
    """The model that corrections were chosen for. What does not apply, or is not known, is None or empty."""

    model_config = ConfigDict(frozen=True, protected_namespaces=())

    model: str
    reference: str  # the scanner that they map to
    model_sha256: str | None = None
    classes: list[str] = []  # where it was fitted on a probability for each
    score: str | None = None  # how a long table's scores were named, as `--score`
    columns: list[str] = []  # those that were corrected
    aggregate: str | None = None  # how a scan's rows became the score that was corrected
    score_range: tuple[float, float | None] | None = None  # of a measurement; None for no upper end
    export: dict[str, Any] = {}  # the protocol's keys that say how to read a table
    encoder: str | None = None
    encoder_sha256: str | None = None
    n_features: int | None = None
    inner_features: bool = False  # they are those that the model's own last layer reads
    patch_size: int | None = None
    mpp: float | None = None  # of the patches
    icc_applied: bool = False  # the patches were converted to sRGB as they were read


class Fit(BaseModel):
    """One new scanner's correction."""

    method: str
    paired: bool  # fitted on rescans
    n_units: int
    verdict: Decision  # by cross-fitting, so approximate
    devices: list[str] = []  # what that scanner's slide files say that they came from
    salt: str | None = None  # None where it is not known whose scans it was fitted on
    fitted_on: list[str] = []  # salted digests of those patients and specimens, and never their ids

    def digests(self, kind: str, names: Iterable[object]) -> list[str]:
        return [digest(self.salt, kind, str(name)) for name in names]

    def remember(self, units: Iterable[object], specimens: Iterable[object]) -> None:
        found = {*self.digests("patient", set(units)), *self.digests("specimen", set(specimens))}
        self.fitted_on = sorted(found.union(self.fitted_on))


class Manifest(BaseModel):
    format: int = FORMAT
    scanshift: str = Field(default_factory=signature)
    origin: FittedFor
    scanners: dict[str, Fit]


def model_digest(model: str | Path) -> str:
    """Of a model's file, or of the weights in its folder."""
    if not Path(model).is_dir():
        return sha256(model)
    own = sorted(sha256(file) for file in Path(model).iterdir() if file.is_file() and file.suffix not in NOT_WEIGHTS)
    return own[0] if len(own) == 1 else digest(own)


def state_file(folder: Path, scanner: str) -> Path:
    return folder / f"{slug(scanner)}.safetensors"


def cube_file(folder: Path, scanner: str) -> Path:
    return folder / f"{slug(scanner)}.cube"


def require_replaceable(folder: Path) -> None:
    if folder.exists() and not (folder / MANIFEST).is_file() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} holds something other than a correction, and would be replaced. Move it away.")


def save_corrections(folder: str | Path, origin: FittedFor, fits: Mapping[str, tuple[Correction, Fit]]) -> None:
    """Store a correction for each new scanner. A colour map is also written as `SCANNER.cube`."""
    folder = Path(folder)
    require_replaceable(folder)
    manifest = Manifest(origin=origin, scanners={scanner: fit for scanner, (_, fit) in fits.items()})
    with whole(folder) as scratch:
        scratch.mkdir()
        (scratch / MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
        for scanner, (correction, _) in fits.items():
            arrays = {name: np.ascontiguousarray(values) for name, values in correction.state.items()}
            save_file(arrays, state_file(scratch, scanner))
            if "table" in arrays:
                cube_file(scratch, scanner).write_text(cube_text(arrays["table"]))


@dataclass(frozen=True)
class StoredCorrections:
    folder: Path
    origin: FittedFor
    fits: dict[str, Fit]
    corrections: dict[str, Correction]

    def scanner(self, named: str | None) -> str:
        """The new scanner that input belongs to, where the input itself does not say."""
        if named is None and len(self.fits) > 1:
            raise InputError(f"{self.folder} corrects {listing(self.fits)}. Say which one this is, with --scanner.")
        if named is not None and named not in self.fits:
            raise InputError(
                f"{self.folder} maps {listing(self.fits)} to '{self.origin.reference}'. It does not correct '{named}'."
            )
        return next(iter(self.fits)) if named is None else named

    @cached_property
    def sha256(self) -> str:
        """Of what it does to each scanner, wherever it is kept."""
        hashed = hashlib.sha256(self.origin.model_dump_json(exclude_defaults=True).encode())
        for scanner, correction in sorted(self.corrections.items()):
            hashed.update(json.dumps([scanner, correction.name]).encode())
            hashed.update(save({name: np.ascontiguousarray(values) for name, values in correction.state.items()}))
        return hashed.hexdigest()

    def fitted_on(self, scanner: str, units: Iterable[object], specimens: Iterable[object]) -> np.ndarray | None:
        """For each row, whether its patient or its specimen helped to fit or choose. None if that is not known."""
        fit = self.fits[scanner]
        if fit.salt is None:
            return None
        known = set(fit.fitted_on)
        pairs = zip(fit.digests("patient", units), fit.digests("specimen", specimens), strict=True)
        return np.array([not known.isdisjoint(pair) for pair in pairs], dtype=bool)

    def mark(self, scanner: str) -> str:
        """What is noted of each corrected scan, before its `mark_endings`."""
        return f"{self.corrections[scanner].name} {self.sha256[:12]}"

    def mark_endings(self, scanner: str, units: Collection[object], specimens: Collection[object]) -> list[str]:
        fitted = self.fitted_on(scanner, units, specimens)
        return [PATIENTS_UNKNOWN] * len(units) if fitted is None else [FITTED_ON if own else "" for own in fitted]

    def check_encoder(self, path: Path, n_features: int, encoder: str | None) -> None:
        if self.origin.n_features not in (None, n_features):
            raise InputError(
                f"{path} has {n_features} features a patch, and the correction was fitted on {self.origin.n_features}. "
                "It holds only for its own encoder."
            )
        # A study's encoders have names of the user's choice, which say nothing about those in files.
        own = None if self.origin.encoder_sha256 else self.origin.encoder
        if encoder and own and plain_name(encoder) != plain_name(own):
            raise InputError(f"{path} comes from the encoder '{encoder}', and the correction was fitted on '{own}'.")

    def check_device(self, scanner: str, path: Path, device: str | None) -> None:
        known = self.fits[scanner].devices
        if device and known and device not in known:
            raise InputError(
                f"{path} says that it comes from '{device}', and the correction is for {scanner} ({listing(known)})."
            )

    def cautions(self, scanner: str) -> list[str]:
        """What whoever applies this scanner's correction must be told."""
        fit, said = self.fits[scanner], []
        if fit.method == "none":
            return [f"No correction was chosen for {scanner}, so its values stay as they are."]
        if not fit.paired:
            said.append(
                f"The correction of {scanner} was fitted without rescans. "
                "If its cases differed in prevalence from the reference's, it erases that difference too."
            )
        elif fit.verdict != Decision.PASS:
            said.append(f"The correction of {scanner} did not pass on its own rescans: its verdict was {fit.verdict}.")
        return [*said, "Before sign-off, run `scanshift accept` on fresh rescans with the correction applied."]


def load_corrections(folder: str | Path) -> StoredCorrections:
    """Open a folder that `scanshift correct` or a study wrote.

    >>> found = scanshift.correct("examples/rescans_shifted.csv", "out", reference="old", cutoff=0.31)
    >>> load_corrections("out/correction").origin.reference
    'old'
    """
    folder = Path(folder)
    if not (folder / MANIFEST).is_file():
        inner = sorted(file.parent for file in folder.glob(f"*/{MANIFEST}"))
        advice = f"Give {listing(inner)}." if inner else "`scanshift correct` writes one as OUT/correction."
        raise InputError(f"{folder} is not a correction's folder. {advice}")
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        found = content["format"]
        if found <= FORMAT:
            manifest = Manifest.model_validate(content)
            states = {scanner: load_file(state_file(folder, scanner)) for scanner in manifest.scanners}
    except (ValueError, KeyError, TypeError, SafetensorError, FileNotFoundError) as error:
        raise InputError(f"The correction at {folder} is damaged: {error}. Copy or fit it again.") from None
    if found > FORMAT:
        raise InputError(f"{folder} has format {found}, and this scanshift reads up to {FORMAT}. Upgrade it.")
    if unknown := {fit.method for fit in manifest.scanners.values()} - CORRECTIONS.keys():
        raise InputError(f"{folder} uses {listing(unknown)}, which this scanshift does not know. Upgrade it.")
    corrections = {scanner: CORRECTIONS[fit.method](states[scanner]) for scanner, fit in manifest.scanners.items()}
    return StoredCorrections(folder, manifest.origin, manifest.scanners, corrections)

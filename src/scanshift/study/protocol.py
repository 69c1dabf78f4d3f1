"""A protocol: what is being validated, and what counts as harm. Flags are the same settings, typed inline.

A key that is None was not given. Parsing a Snakefile imports this module, so it imports no NumPy until it is used.
"""

import unicodedata
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeAlias

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, model_validator

from scanshift.base.acceptance_terms import DEFAULT_MARGINS, Check
from scanshift.base.digests import sha256
from scanshift.base.errors import InputError, listing
from scanshift.study.settings import Positive, Settings
from scanshift.study.yaml_files import absolute, read_yaml, validated

if TYPE_CHECKING:
    from scanshift.stats.calls import Rules

FORMAT = 1
NOT_STATED = "not stated"  # the subgroup of cases whose cell is empty


def _several(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _share(margin: float) -> float:
    if not 0 < margin < 1:
        raise ValueError(f"the margin is {margin:g}. It must be a share above 0 and below 1, such as 0.05 for 5%")
    return margin


def _looks(count: int) -> int:
    if not 1 <= count <= 20:
        raise ValueError(f"the number of looks is {count}. It must be a whole number from 1 to 20")
    return count


Text = Annotated[str, Field(min_length=1), AfterValidator(lambda text: unicodedata.normalize("NFC", text))]
Texts = Annotated[list[Text], BeforeValidator(_several)]
Number = Annotated[float, Field(allow_inf_nan=False)]
Numbers = Annotated[list[Number], BeforeValidator(_several)]
Size = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Fraction = Annotated[float, AfterValidator(_share)]


class ScannerFacts(Settings):
    make: Text | None = None
    """The scanner's make and model."""
    serial: Text | None = None
    """Its serial number."""
    software: Text | None = None
    """The version of its software."""


class Judging(Settings):
    """What a model's call is, and how much change is acceptable."""

    version: Text | None = None
    """The model's version, for the record."""
    cutoff: Numbers | None = None
    """A score at or above it is positive. Several, in rising order, are the lowest scores of the second and later
    grades. Without one, class probabilities give the likeliest class."""
    max_to_positive: Fraction | None = None
    """Of two calls, the share of negative ones that may turn positive. By default `max_changed_per_call`."""
    max_to_negative: Fraction | None = None
    """The share of positive calls that may turn negative. By default `max_changed_per_call`."""
    grades: Texts | None = None
    """Their names, from the lowest. Without `cutoff`, the table holds these names, their numbers from 0, or a
    probability for each."""
    major_steps: Annotated[int, Field(ge=1)] | None = None
    """A change by this many grades or more is major. By default 2."""
    major_boundaries: Texts | None = None
    """Grades that change the treatment. A change from below one of them to it or above, or back, is major."""
    max_major: Fraction | None = None
    """The share of grades that may have a major change. By default 0.01."""
    unit: Text | None = None
    """A measurement's unit, such as `%` or `mm`."""
    range: tuple[Number, Number] | None = None
    """Its lowest and highest possible value. A value outside is refused."""
    thresholds: Numbers | None = None
    """Its clinical thresholds, in rising order. Crossing one is a change, and the bias is judged at each."""
    tolerance: Size | None = None
    """A larger difference, in the measurement's unit, is a change."""
    relative_tolerance: Positive | None = None
    """The same as a share of the reference's value, such as 0.1 for 10%. With both, the larger one holds."""
    max_bias: Annotated[list[Positive], BeforeValidator(_several)] | None = None
    """The mean difference that is allowed, in the measurement's unit: one number, or one for each threshold. By
    default half the tolerance there."""
    bias_window: Positive | None = None
    """The bias at a threshold is that of the cases within this distance of it on the reference. By default twice the
    tolerance there, or four times `max_bias` if that is more."""
    regression: Literal["passing_bablok", "deming"] | None = None
    """The line that the record draws through a measurement's pairs. By default Passing-Bablok."""
    call_of: Literal["slide", "patient"] | None = None
    """Whose call is judged: each slide's (the default), or each patient's, as the highest of their slides."""
    subgroups: Texts | None = None
    """Columns of the table, such as the kind of specimen. Each of their values is shown, and checked for harm."""
    must_pass: dict[Text, Texts] | None = None
    """For a column, the values whose cases must meet the criteria alone, as in `{kind: [biopsy]}`."""
    require: Annotated[list[Check], BeforeValidator(_several)] | None = None
    """Checks for harm that become criteria, so that a pass must rule that harm out: `loss`, `patients`, `new_calls`,
    `subgroups`, `new_repeats`, `major` or `bias`."""
    max_changed: Fraction | None = None
    """The share of all calls that may change. By default 0.05; for any change of a named grade, 0.15."""
    max_changed_per_call: Fraction | None = None
    """The share that may change within each call. Of named grades, only major changes count. By default 0.15."""
    max_loss: Fraction | None = None
    """The sensitivity and the specificity that may be lost. By default 0.05. With rescans, giving it makes the loss
    a criterion."""
    beyond_repeats: bool | None = None
    """Judge the excess over repeated scans on the reference."""
    looks: Annotated[int, AfterValidator(_looks)] | None = None
    """How many times the growing table will be judged. By default once."""

    @property
    def cutoffs(self) -> list[float]:
        return self.cutoff or self.thresholds or []

    def _check_grades(self) -> None:
        grades = self.grades or []
        if self.grades is not None and (len(grades) < 2 or len({name.casefold() for name in grades}) < len(grades)):
            raise ValueError("`grades` needs two or more different names")
        if grades and self.cutoffs and len(self.cutoffs) != len(grades) - 1:
            raise ValueError(f"{len(grades)} grades need {len(grades) - 1} cut-offs, and there are {len(self.cutoffs)}")
        if unknown := [name for name in self.major_boundaries or () if name not in grades[1:]]:
            raise ValueError(f"`major_boundaries`: {listing(unknown)} must be among the `grades` above the lowest")

    def _check_measurement(self) -> None:
        if self.cutoff and self.thresholds:
            raise ValueError("give `cutoff` for a call or grades, or `thresholds` for a measurement, and not both")
        if any(low >= high for low, high in pairwise(self.thresholds or ())):
            raise ValueError("write the `thresholds` in rising order")
        if self.thresholds and self.tolerance is None and not (self.relative_tolerance or self.max_bias):
            raise ValueError("a measurement with `thresholds` needs `tolerance`, `relative_tolerance` or `max_bias`")
        if self.max_bias and len(self.max_bias) not in (1, len(self.cutoffs)):
            raise ValueError("`max_bias` is one number, or one for each threshold")
        if self.range and not all(self.range[0] < value <= self.range[1] for value in [*self.cutoffs, self.range[1]]):
            raise ValueError("`range` is the lowest and then the highest value, and holds every threshold")


class Protocol(Judging):
    """What is being validated, how to read the laboratory's export, and what counts as harm."""

    format: int = FORMAT
    """The version of this file's format."""
    name: Text | None = None
    """The model's name. Of a table with several models, it chooses that one."""
    reference: Text | None = None
    """The scanner in use."""
    targets: Texts | None = None
    """The new scanners. By default all others."""
    scanners: dict[Text, ScannerFacts] | None = None
    """For each scanner, its `make`, `serial` number and `software` version, which the record names."""
    correction: Text | None = None
    """The folder of a correction that is part of the deployment, from the protocol's own folder."""
    columns: dict[Text, Text] | None = None
    """The export's own headers, as in `{specimen: Accession, patient: MRN}`. In a wide table, also a scanner's."""
    no_result: Texts | None = None
    """Cells that stand for a failed scan, such as `-999`."""
    values: dict[Text, Number] | None = None
    """The number that each text stands for, as in `{"<1%": 0.5, "2+": 2}`. With the `unit` `%`, `23%` is 23."""
    score: Text | None = None
    """The scores' column in a long table, or a pattern such as `p_*` for class probabilities."""
    positive: Text | None = None
    """The positive label or class, where these have names."""
    aggregate: Literal["mean", "max"] | None = None
    """How several rows of one scan are joined."""
    match: Texts | None = None
    """Where they are not joined, the columns that mark the same image on both scanners."""
    missing: Literal["failed", "not-scanned"] | None = None
    """What a blank score means."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """For dates such as 03/04/2026."""
    other_cases: bool | None = None
    """Do not pair specimens that are on both scanners."""
    sequential: bool | None = None
    """Judge a consecutive series by the sequential test, which may be repeated as often as cases are added."""
    models: dict[Text, Judging] | None = None
    """For a table with a column `model`: for each model, its own `version`, call, subgroups and margins."""

    _file: dict[str, str] | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        for own in map(self.of_model, self.models or [""]):
            own._check_grades()
            own._check_measurement()
        return self

    @property
    def file(self) -> dict[str, str] | None:
        """The `path` and `sha256` of the file that it was read from."""
        return self._file

    @property
    def subgroup_columns(self) -> list[str]:
        everyone = [self, *(self.models or {}).values()]
        return list(
            dict.fromkeys(name for own in everyone for name in [*(own.subgroups or ()), *(own.must_pass or ())])
        )

    def of_model(self, name: str) -> "Protocol":
        own = (self.models or {}).get(name)
        return self.model_copy(update=own.model_dump(exclude_none=True) | {"models": None}) if own else self

    def without_subgroups(self) -> "Protocol":
        """For reading a table that need not have their columns."""
        return self.model_copy(update=dict.fromkeys(("subgroups", "must_pass", "models")))

    def given(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)

    def as_yaml(self) -> str:
        given = {"format": self.format} | self.given()
        return yaml.safe_dump(given, sort_keys=False, allow_unicode=True, default_flow_style=None)

    def reading(self) -> dict[str, Any]:
        """The options of `scanshift.scores.tables.read_scores`."""
        options = {key: getattr(self, key) for key in ("score", "positive", "aggregate", "missing", "date_order")}
        scanners = [self.reference, *self.targets] if self.reference and self.targets else None
        return options | {"match": self.match or [], "scanners": scanners, "protocol": self}

    def rules(self, model: str = "", *, probabilities: bool = False) -> "Rules":
        """For one model. Unless its scores are `probabilities`, grades without cut-offs are numbered from 0."""
        from scanshift.stats.calls import Rules

        own = self.of_model(model)
        grades, cutoffs = own.grades or [], own.cutoffs
        if grades and not cutoffs and not probabilities:
            cutoffs = [number - 0.5 for number in range(1, len(grades))]
        options = dict(own) | {
            "cutoff": cutoffs[0] if len(cutoffs) == 1 else cutoffs or None,
            "tolerance": 0.0 if own.relative_tolerance and own.tolerance is None else own.tolerance,
            "grades": tuple(grades),
            "major_boundaries": tuple(grades.index(name) for name in own.major_boundaries or ()),
            "max_any_grade": own.max_changed if grades else None,
            "value_range": own.range,
            "max_bias": tuple(own.max_bias or ()),
            "by_patient": own.call_of == "patient",
            "must_pass": tuple(subgroup(key, name) for key, names in (own.must_pass or {}).items() for name in names),
            "require": tuple(own.require or ()),
        }
        return Rules.given(**options)


ProtocolSource: TypeAlias = str | Path | Mapping[str, Any] | Protocol | None
# A file that is silent on these fixes their defaults.
FIXED = DEFAULT_MARGINS | {"call_of": "slide", "beyond_repeats": False, "other_cases": False, "sequential": False}
FIXED |= dict.fromkeys(("max_to_positive", "max_to_negative", "max_bias", "bias_window"), "its default")


def subgroup(column: str, value: str) -> str:
    return f"{column}: {value}"


def flag_of(key: str) -> str:
    singular = {"targets", "subgroups", "thresholds", "columns", "values"}
    name = "major_boundary" if key == "major_boundaries" else key.removesuffix("s") if key in singular else key
    return f"--{name.replace('_', '-')}"


def read_protocol(path: str | Path) -> Protocol:
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no protocol at {path}. `scanshift protocol` drafts one.")
    given = read_yaml(path, "cutoff: 0.5")
    if str(given.get("format") or FORMAT) != str(FORMAT):
        raise InputError(f"{path} has format {given['format']}, and this scanshift reads {FORMAT}. Upgrade it.")
    if isinstance(given.get("correction"), str):
        given["correction"] = absolute(given["correction"], path.absolute().parent)
    protocol = validated(Protocol, given, str(path))
    protocol._file = {"path": str(path), "sha256": sha256(path)}
    return protocol


def settle(protocol: ProtocolSource = None, **flags: Any) -> Protocol:
    """A protocol's file, keys or none, with the flags that were given. Any that is None, false or no key is ignored.

    >>> settle({"cutoff": 0.3}, reference="old", looks=None).given()
    {'cutoff': [0.3], 'format': 1, 'reference': 'old'}
    """
    if isinstance(protocol, str | Path):
        protocol = read_protocol(protocol)
    elif not isinstance(protocol, Protocol):
        protocol = validated(Protocol, protocol or {}, "The protocol")
    typed = {key: own for key, own in flags.items() if key in Protocol.model_fields and own is not None}
    typed = {key: own for key, own in typed.items() if own is not False and _several(own) not in ([], [""])}
    if "correction" in typed:
        typed["correction"] = absolute(typed["correction"], Path.cwd())
    settled = validated(Protocol, protocol.given() | typed, "")
    settled._file = protocol.file
    where = protocol.file["path"] if protocol.file else "the protocol"
    for key in typed:
        value = getattr(settled, key)
        for own in map(protocol.of_model, ["", *(protocol.models or ())]):
            written = getattr(own, key)
            if written is None and protocol.file:
                written = DEFAULT_MARGINS["max_any_grade"] if key == "max_changed" and own.grades else FIXED.get(key)
            if written is not None and written != value:
                raise InputError(
                    f"{flag_of(key)} is {_shown(value)}, and {where} has {_shown(written)} for `{key}`. Leave out "
                    "the flag, or change the protocol."
                )
    return settled


def _shown(value: Any) -> str:
    return " ".join(map(str, _several(value)))

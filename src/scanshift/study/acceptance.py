"""The margins within which a model may go live on a new scanner."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from scanshift.study.protocol import Protocol
from scanshift.study.settings import Settings

if TYPE_CHECKING:
    from scanshift.stats.calls import Rules

Margin = Annotated[float, Field(gt=0, lt=1)]


class Acceptance(Settings):
    max_changed: Margin = 0.05
    """The share of calls that may change between the reference's scan and the new one."""
    max_changed_per_call: Margin = 0.15
    """The share that may change within each of the reference's calls, so that rare positives cannot hide."""
    max_loss: Margin | None = None
    """The sensitivity and specificity that may be lost. Without rescans it is 0.05 unless given. With rescans, the
    loss is a criterion only if it is given."""
    looks: Annotated[int, Field(ge=1, le=20)] = 1
    """How many times the study will be judged as specimens are added. Choose it before the first."""

    def rules(self, cutoff: float | None) -> "Rules":
        from scanshift.stats.calls import Rules  # Parsing the Snakefile imports this module and must stay cheap.

        return Rules(cutoff=cutoff, **self.model_dump())


@dataclass(frozen=True)
class Judged:
    """How a model's outputs become calls."""

    classes: list[str]
    cutoff: float | None
    protocol: Protocol | None = None
    subgroups: dict[str, list[str]] = field(default_factory=dict)  # by name, the specimens in each

    def rules(self, margins: Acceptance) -> "Rules":
        """The study's margins hold where the protocol gives none."""
        if self.protocol is None:
            return margins.rules(self.cutoff)
        keys = margins.model_dump(exclude_defaults=True) | self.protocol.given()
        if not self.protocol.cutoffs:
            keys["cutoff"] = None if self.cutoff is None else [self.cutoff]
        return Protocol.model_validate(keys).rules(probabilities=True)


@dataclass(frozen=True)
class HeldOutSpecimen:
    """What the sheet says of a test specimen."""

    unit: str
    label: str | None = None

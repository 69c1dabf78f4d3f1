"""What every job's spec has in common."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, ClassVar, Self

from scanshift.base.digests import derive_seed, slug
from scanshift.pipeline.planning.paths import RESULTS, After, Input, Pattern
from scanshift.study.cohort import Cohort
from scanshift.study.config import Compute
from scanshift.study.hardware import Request
from scanshift.study.plan import Study
from scanshift.study.settings import Loading
from scanshift.study.sheet import Slide

Names = dict[str, str]  # a value for each wildcard, as the user spells it


@dataclass(frozen=True, kw_only=True)
class Job:
    """All that one job's result depends on, and nothing else.

    A subclass has a field for each wildcard of its outputs, its settings, and its inputs: any `Input` in a field is
    one. The job runs again when a field changes, unless that is declared with `repr=False`.
    """

    rule: ClassVar[str]
    script: ClassVar[str | None] = None  # where it is not named after the rule
    outputs: ClassVar[dict[str, Pattern]]
    reported: ClassVar[bool] = True  # its output named `findings`, if any, goes into the tables
    on_demand: ClassVar[bool] = False  # it is no target itself, and runs only for a job that needs it
    needs_its_entries: ClassVar[bool] = False  # its output only lists what it left in the cache
    trains: ClassVar[bool] = False  # and so is worth taking over from the first release

    root: str = RESULTS
    # Set by the planner: the identities of the users' weights and code that the job may read, by file.
    network_files: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        """The jobs of this kind that the study wants, without their root."""
        return [{}]

    @classmethod
    def of(cls, study: Study, *args: Any, **names: Any) -> Self:
        """The job for one value of each wildcard."""
        raise NotImplementedError

    @classmethod
    def script_name(cls) -> str:
        return cls.script or cls.rule

    @classmethod
    def wildcards(cls) -> list[str]:
        return next(iter(cls.outputs.values())).wildcards

    @classmethod
    def for_each_seed(cls) -> bool:
        return "root" in cls.wildcards()

    @classmethod
    def wanted(cls, study: Study, root: str) -> Iterator[Names]:
        """`each`, with `root` where that is a wildcard."""
        for names in cls.each(study):
            yield {"root": root, **names} if cls.for_each_seed() else names

    @classmethod
    def beside(cls, folder: str, suffix: str) -> Pattern:
        """The path of a job's log or benchmark."""
        own = [f"{{{name}}}" for name in cls.wildcards() if name != "root"]
        root = "{root}" if cls.for_each_seed() else RESULTS
        return Pattern("/".join([root, folder, cls.rule, *own]) + suffix)

    @classmethod
    def log(cls) -> Pattern:
        return cls.beside("logs", ".log")

    def path(self, pattern: Pattern) -> str:
        return str(pattern.at(**{name: getattr(self, name) for name in pattern.wildcards}))

    def output(self, name: str) -> str:
        return self.path(self.outputs[name])

    def all_outputs(self) -> list[str]:
        return [self.output(name) for name in self.outputs]

    def inputs(self) -> list[Input]:
        return [path for path in _paths_in(self) if isinstance(path, Input)]

    def predecessors(self) -> list[After]:
        return [path for path in _paths_in(self) if isinstance(path, After)]

    def cohorts_read(self) -> list[Cohort]:
        return [own for own in _paths_in(self) if isinstance(own, Cohort)]

    def loads(self) -> Loading | None:
        """The network whose own files this job reads."""
        return None


@dataclass(frozen=True, kw_only=True)
class NetworkJob(Job):
    """A job that runs a network. The planner sets `request`, of which only the precision shapes the result."""

    request: Request = field(default=Request(Compute()), repr=False)


@dataclass(frozen=True)
class Store:
    """Patches on disk: their index, and their pixels in its order."""

    index: Input
    pixels: Input


def _paths_in(value: object) -> Iterator[str | Cohort]:
    if isinstance(value, Input | After | Cohort):
        yield value
    elif isinstance(value, Mapping):
        yield from _paths_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _paths_in(item)
    elif is_dataclass(value) and not isinstance(value, Slide):  # these are many, and hold no outputs
        yield from _paths_in([getattr(value, own.name) for own in fields(value)])


def seed_of(study: Study, root: str, *parts: str) -> int:
    """A job's seed: from the study's seed and names, never from a position in a list."""
    return derive_seed(study.roots[root], *map(slug, parts))

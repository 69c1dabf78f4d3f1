"""Reading settings from YAML, with errors that name the key."""

import os
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from scanshift.base.errors import InputError, listing

MAX_CONFIG_BYTES = 1_000_000

Parsed = TypeVar("Parsed", bound=BaseModel)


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


def read_yaml(path: Path, example: str = "slides: slides.csv") -> dict[str, Any]:
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise InputError(f"{path} is larger than {MAX_CONFIG_BYTES:,} bytes. Is it the right YAML file?")
    try:
        with path.open("rb") as stream:
            content = yaml.load(stream, TextLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML (UTF-8, indented with spaces): {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold keys such as `{example}`.")
    return content


def absolute(path: object, base: Path) -> str:
    """Windows separators are accepted: a study is often written on one machine and run on another."""
    return os.path.normpath(base / os.path.expanduser(str(path).replace("\\", "/")))


def model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(model_in, get_args(annotation))), None)


def _keys_at(model: type[BaseModel], location: Sequence[str | int]) -> list[str]:
    steps = iter(location)
    for step in steps:
        annotation = model.model_fields[str(step)].annotation
        model = model_in(annotation) or model
        if "dict[" in str(annotation):
            next(steps)  # the user's own name for the entry
    return list(model.model_fields)


def _explain(model: type[BaseModel], error: Mapping[str, Any]) -> tuple[str, str]:
    location = error["loc"]
    if error["type"] == "extra_forbidden":
        keys = _keys_at(model, location[:-1])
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


def validated(model: type[Parsed], given: Mapping[str, Any], origin: str) -> Parsed:
    try:
        return model.model_validate(given)
    except ValidationError as failure:
        problems = dict(reversed([_explain(model, error) for error in failure.errors()]))
        raise InputError(*(": ".join(filter(None, (origin, *item))) for item in sorted(problems.items()))) from None

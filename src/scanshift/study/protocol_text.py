"""A protocol as a commented file, for a laboratory to review. Keys that were not given stand there as comments."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from scanshift.study.protocol import Protocol

WIDTH = 100
HEAD = (
    "A validation protocol for scanshift. Review it, and fix it before the first rescan: the record shows its digest.",
    "To set a key, remove the # before it. A margin is a share, so 0.05 is 5%. Margins are your laboratory's choice; "
    "the defaults are no regulator's.",
)
WHO, READING, CALL, GRADES, MEASUREMENT = (
    "What is validated",
    "How to read the table",
    "The model's call",
    "Grades",
    "A measurement",
)
# Each key with an example. Those with None are shown only where they are set.
SECTIONS: dict[str, dict[str, Any]] = {
    WHO: {
        "format": 1,
        "name": "my model",
        "version": "1.0",
        "reference": "old",
        "targets": ["new"],
        "scanners": {},
        "correction": "mended/correction",
    },
    READING: {"columns": {"specimen": "Accession"}, "no_result": [-999], "values": {"<1%": 0.5}}
    | dict.fromkeys(("score", "positive", "aggregate", "match", "missing", "date_order")),
    CALL: {"cutoff": 0.5, "max_to_positive": 0.15, "max_to_negative": 0.15},
    GRADES: {"grades": ["benign", "low", "high"], "major_steps": 2, "major_boundaries": [], "max_major": 0.01},
    MEASUREMENT: {
        "unit": "%",
        "range": [0, 100],
        "thresholds": [20],
        "tolerance": 5,
        "relative_tolerance": 0.1,
        "max_bias": 2.5,
        "bias_window": None,
        "regression": "passing_bablok",
    },
    "Whom the verdict covers": {"call_of": "slide", "subgroups": ["kind"], "must_pass": {"kind": ["biopsy"]}},
    "Margins": {"max_changed": 0.05, "max_changed_per_call": 0.15, "max_loss": 0.05, "require": ["patients"]}
    | dict.fromkeys(("beyond_repeats", "looks", "other_cases", "sequential", "models")),
}


def _comment(text: str) -> list[str]:
    return textwrap.wrap(" ".join(text.split()), WIDTH, initial_indent="# ", subsequent_indent="# ")


def _plain(value: Any) -> Any:
    """20 and not 20.0."""
    if isinstance(value, dict):
        return {key: _plain(own) for key, own in value.items()}
    if isinstance(value, list):
        return [_plain(own) for own in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _entry(key: str, value: Any) -> list[str]:
    value = _plain(value[0] if key in ("cutoff", "max_bias") and isinstance(value, list) and len(value) == 1 else value)
    flow = None if isinstance(value, list | dict) else False
    return yaml.safe_dump({key: value}, sort_keys=False, allow_unicode=True, default_flow_style=flow).splitlines()


def _unwanted(protocol: Protocol) -> set[str]:
    """The keys of other kinds of output, which would only be in the way."""
    of_grades, of_measurement = set(SECTIONS[GRADES]), set(SECTIONS[MEASUREMENT])
    if protocol.grades or len(protocol.cutoff or ()) > 1:
        return of_measurement | {"max_to_positive", "max_to_negative"} | ({"cutoff"} if protocol.grades else set())
    if any(getattr(protocol, key) is not None for key in of_measurement):
        return of_grades | set(SECTIONS[CALL])
    return of_grades | of_measurement if protocol.cutoff else set()


def _lines(protocol: Protocol, remarks: Mapping[str, str], examples: Mapping[str, Any]) -> Iterator[str]:
    given, unwanted = protocol.given(), _unwanted(protocol)
    scanners = [protocol.reference or "old", *(protocol.targets or ["new"])]
    own = {"scanners": {name: {"serial": "12345", "software": "1.0"} for name in scanners}, **examples}
    if protocol.grades:
        own |= {"major_boundaries": protocol.grades[1:2], "max_changed": 0.15}
    for paragraph in HEAD:
        yield from _comment(paragraph)
    for title, keys in SECTIONS.items():
        shown = [key for key, example in keys.items() if key in given or (example is not None and key not in unwanted)]
        yield from ["", f"# ---- {title} ".ljust(WIDTH, "-")] if shown else ()
        for key in shown:
            yield ""
            yield from _comment(f"{Protocol.model_fields[key].description} {remarks.get(key, '')}")
            if key in given:
                yield from _entry(key, given[key])
            else:
                yield from (f"#{line}" for line in _entry(key, own.get(key, keys[key])))


def commented(protocol: Protocol, remarks: Mapping[str, str] = {}, examples: Mapping[str, Any] = {}) -> str:
    """YAML that reads back as `protocol`. `remarks` add to a key's comment, and `examples` replace its example."""
    return "\n".join(_lines(protocol, remarks, examples)) + "\n"

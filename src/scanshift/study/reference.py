"""The schema and the reference of a study's keys, from the pydantic models. `make reference` writes these, and
the reference of tables.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from scanshift.base.rows import reference as tables
from scanshift.study.config import Config
from scanshift.study.config_files import COLLECTIONS, model_in

SCHEMA, README = Path("workflow/schemas/config.schema.yaml"), Path("config/README.md")
TABLES = Path("docs/tables.md")
MARK = "<!-- `make reference` writes everything below. -->\n"


def _default(value: Any) -> str:
    text = yaml.safe_dump([value], default_flow_style=True, width=200).strip()[1:-1]
    return "" if isinstance(value, dict) else f"`{text}`"


def _tables(model: type[BaseModel], prefix: str, listed: dict[type[BaseModel], str]) -> Iterator[str]:
    yield f"\n### `{prefix[:-1]}`\n" if prefix else "\n### Top level\n"
    if model in listed:
        yield f"The keys of `{listed[model]}`."
        return
    listed[model] = prefix[:-1]
    yield "| Key | Default | Meaning |\n|---|---|---|"
    for name, field in model.model_fields.items():
        default = "required" if field.is_required() else "" if model_in(field.annotation) else _default(field.default)
        yield f"| `{name}` | {default} | {' '.join((field.description or '').split())} |"
    for name, field in model.model_fields.items():
        if inner := model_in(field.annotation):
            yield from _tables(inner, f"{prefix}{name}.{'NAME.' * (name in COLLECTIONS)}", listed)


def generated(root: Path) -> dict[Path, str]:
    introduction = (root / README).read_text(encoding="utf-8").partition(MARK)[0]
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Config.model_json_schema()}
    return {
        root / README: introduction + MARK + "\n".join(_tables(Config, "", {})) + "\n",
        root / SCHEMA: yaml.safe_dump(schema, sort_keys=False, allow_unicode=True, width=120),
        root / TABLES: tables.page(),
    }


if __name__ == "__main__":
    for path, text in generated(Path()).items():
        path.write_text(text, encoding="utf-8")

"""What was released keeps working. See `released/README.md`."""

import importlib
import inspect
import pickle
import pkgutil
import subprocess
import sys
from functools import reduce
from pathlib import Path

import pytest
import yaml
from interface import config_keys, flags, rule_names
from lab import ROOT

from scanshift import moved
from scanshift.base.columns import TABLES


@pytest.fixture(scope="module", params=["3d13b20", "3f3063a"])
def released(request):
    return yaml.safe_load((ROOT / f"tests/released/interface_{request.param}.yaml").read_text())


def test_config_keys_flags_and_rules_remain(released):
    assert set(released["config_keys"]) - config_keys() == set()
    assert set(released["rules"]) - rule_names(ROOT) == set()
    for command, words in released["flags"].items():
        assert set(words) - flags()[command] == set()


def test_columns_remain_in_their_order(released):
    for table, columns in released["columns"].items():
        assert [column for column in TABLES[table] if column in columns.split()] == columns.split()


def fault_of(module, name, parameters):
    """Why a call that was right for the release would fail now, or None."""
    try:
        found = reduce(getattr, name.split("."), importlib.import_module(module))
    except (ImportError, AttributeError):
        return "is gone"
    if parameters is None:
        return None
    positional, _, keywords = (part.split() for part in parameters.partition("*"))
    now = {key: own for key, own in inspect.signature(found).parameters.items() if key not in ("self", "cls")}
    in_order = [key for key, own in now.items() if own.kind in (own.POSITIONAL_ONLY, own.POSITIONAL_OR_KEYWORD)]
    if in_order[: len(positional)] != positional or set(keywords) - set(now):
        return f"took ({parameters}), and takes ({' '.join(now)})"
    variable = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    required = {key for key, own in now.items() if own.default is own.empty and own.kind not in variable}
    if new := required - {*positional, *keywords}:
        return f"now requires {new}"
    return None


def test_names_import_with_their_parameters(released):
    faults = [
        f"{module}.{name} {fault}"
        for module, names in released["names"].items()
        for name, parameters in names.items()
        if (fault := fault_of(module, name, parameters))
    ]
    assert not faults, "\n".join(faults)


def test_an_old_import_gives_the_same_object_as_the_new_one():
    for old, new in moved.MODULES.items():
        module = importlib.import_module(f"scanshift.{new}")
        assert importlib.import_module(f"scanshift.{old}") is module and module.__name__ == f"scanshift.{new}"
    for old, new in moved.NAMES.items():
        module, _, name = f"scanshift.{old}".rpartition(".")
        assert getattr(importlib.import_module(module), name) is pkgutil.resolve_name(f"scanshift.{new}")


def test_every_form_of_an_old_import_works_in_a_new_process_and_loads_no_torch():
    program = """
import sys
from scanshift.analysis import cases, bbsd
from scanshift import errors
import scanshift.rows.acceptance
from scanshift.validation import cases as today
assert cases is today and scanshift.rows.acceptance.__name__ == "scanshift.base.rows.acceptance"
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_pickle_that_names_an_old_module_opens():
    from scanshift.base.errors import InputError

    assert pickle.loads(b"cscanshift.errors\nInputError\n.") is InputError


def test_a_name_that_never_was_is_still_an_error():
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("scanshift.analysis.nothing")
    assert not hasattr(importlib.import_module("scanshift.analysis"), "nothing")


def test_no_module_hides_behind_an_old_name():
    package = Path(moved.__file__).parent
    names = [".".join(file.relative_to(package).with_suffix("").parts) for file in package.rglob("*.py")]
    assert [name for name in names if moved.current(name) != name] == []

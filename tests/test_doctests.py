"""Every example in a docstring runs, in a folder that holds the files of `scanshift example` and `example features`."""

import doctest
import importlib
from pathlib import Path

import numpy as np
import pandas as pd
import printed
import pytest

import scanshift

SOURCE = Path(scanshift.__file__).parents[1]
MODULES = sorted(
    ".".join(file.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")
    for file in (SOURCE / "scanshift").rglob("*.py")
    if ">>> " in file.read_text(encoding="utf-8")
)


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    for kind in ("scores", "features"):
        assert printed.scanshift("example", kind, "--out", folder).status == 0
    return folder


@pytest.mark.parametrize("module", MODULES)
def test_the_examples_of_a_module_give_what_they_say(module, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(examples)
    names = {"np": np, "pd": pd, "Path": Path, "scanshift": scanshift}
    found = doctest.testmod(importlib.import_module(module), extraglobs=names, verbose=False, report=False)
    assert not found.failed

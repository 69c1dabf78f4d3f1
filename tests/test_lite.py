"""The light package. `.ci/lite` installs it in a clean environment, and takes it along a laboratory's whole road."""

import sys
import tomllib

import pytest
from lab import ROOT

from scanshift.cli import main


def test_its_dependencies_are_among_the_complete_packages():
    light, complete = (
        set(tomllib.loads((folder / "pyproject.toml").read_text())["project"]["dependencies"])
        for folder in (ROOT / "lite", ROOT)
    )
    assert light < complete


@pytest.mark.parametrize(
    "command",
    [
        "run study.yaml",
        "compare t.csv --out out",
        "example features",
        "accept features --model m.onnx --reference old --out out",
    ],
)
def test_anything_else_says_in_one_line_what_to_install(command, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("torch", "scanshift.demo.examples", "scanshift.validation.model_scores"):
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delattr("scanshift.demo.examples", raising=False)
    with pytest.raises(SystemExit) as stopped:
        main(command.split())
    (line,) = capsys.readouterr().err.splitlines()
    assert stopped.value.code == 2 and "pip install ." in line and not list(tmp_path.iterdir())

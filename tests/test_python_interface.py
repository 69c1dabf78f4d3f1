"""The functions at the top of the package."""

import inspect
import pkgutil
import re
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import printed
import pytest
from lab import ROOT
from scipy.special import expit

import scanshift
from scanshift.commands.apply import apply as apply_lazily

FUNCTIONS = ["accept", "apply", "compare", "correct", "draw", "monitor", "plan"]
SHIFTED = ROOT / "examples/rescans_shifted.csv"


@pytest.fixture(scope="module")
def mended(tmp_path_factory):
    out = tmp_path_factory.mktemp("mended")
    return scanshift.correct(SHIFTED, out, reference="old", targets="new", cutoff=0.31), out / "correction"


def test_importing_the_package_is_light_and_old_modules_are_still_its_attributes():
    program = """
import sys
import scanshift
assert {"accept", "apply", "compare", "correct", "monitor", "plan"} <= set(dir(scanshift))
assert "numpy" not in sys.modules
assert scanshift.errors.InputError is scanshift.InputError
assert scanshift.stats.holm and not hasattr(scanshift, "nothing") and not hasattr(scanshift, "__main__")
from scanshift import *
import scanshift.commands.apply, scanshift.subcommands.plan
assert scanshift.apply is apply and scanshift.plan is plan and callable(plan)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_names_and_describes_each_parameter_and_hides_no_module(name):
    function = getattr(scanshift, name)
    for parameter in inspect.signature(function).parameters.values():
        assert parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        assert re.search(rf"\b{parameter.name}\b|all others : as in", function.__doc__), parameter.name
    assert find_spec(f"scanshift.{name}") is None, "importing that module would replace the function"


def test_the_manual_lists_every_name_at_the_top_and_all_that_it_lists_exists():
    page = (ROOT / "docs/python.md").read_text()
    listed = set(re.findall(r"`scanshift\.([\w.]+)`", page))
    assert [name for name in scanshift.stats.__all__ if f"`{name}`" not in page] == []
    assert set(scanshift.__all__) <= listed
    for name in listed:
        pkgutil.resolve_name(f"scanshift.{name}")


@pytest.mark.parametrize(
    "options",
    [
        {"expected_changed": 0.01, "positive_share": 0.3, "looks": 2},
        {"sensitivity": 0.95, "specificity": 0.95, "positive_share": 0.5, "max_loss": 0.2},
    ],
)
def test_a_plan_prints_what_the_command_does(options):
    found = scanshift.plan(**options)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    assert printed.scanshift("plan", *flags).output == f"{found}\n"
    assert f" {found.n:,} " in str(found) and found.power >= 0.8


def test_apply_writes_when_called_and_the_generator_only_when_iterated(mended, tmp_path):
    lazy = apply_lazily(mended[1], [SHIFTED], tmp_path / "lazy.csv")
    applied = scanshift.apply(mended[1], SHIFTED, tmp_path / "eager.csv")
    assert list(tmp_path.glob("*.csv")) == [tmp_path / "eager.csv"]
    assert "\n".join(lazy).replace("lazy.csv", "eager.csv") == str(applied)
    assert (tmp_path / "lazy.csv").read_bytes() == (tmp_path / "eager.csv").read_bytes()


def test_a_dataframe_is_corrected_as_its_file_is_and_keeps_its_index_and_headers(mended, tmp_path):
    file = tmp_path / "corrected.csv"
    scanshift.apply(mended[1], SHIFTED, file)

    def as_a_user_has_it(path):
        return pd.read_csv(path).sample(frac=1, random_state=0).rename(columns=str.title).set_index("Specimen")

    given = as_a_user_has_it(SHIFTED)
    corrected = scanshift.apply(mended[0], given).table
    pd.testing.assert_frame_equal(corrected.drop(columns="correction"), as_a_user_has_it(file))
    pd.testing.assert_frame_equal(given, as_a_user_has_it(SHIFTED))
    assert ((corrected["Score"] != given["Score"]) == (given["Scanner"] == "new")).mean() > 0.99


def test_files_need_a_place_to_go_and_a_dataframe_has_none(mended, tmp_path):
    for inputs, out in ((SHIFTED, None), (pd.read_csv(SHIFTED), tmp_path)):
        with pytest.raises(scanshift.InputError, match="`out`"):
            scanshift.apply(mended[0], inputs, out)


@pytest.mark.parametrize("apart", [{"date": ["2026-01-01", "2026-01-08"]}, {"scan": [1, 2]}])
def test_a_scans_corrected_score_owes_nothing_to_another_scan_of_its_specimen(apart):
    logits = np.random.default_rng(0).normal(0, 2, 100)
    scores = pd.DataFrame({"specimen": range(100), "old": expit(logits), "new": expit(2 * logits + 1)})
    found = scanshift.correct(scores, reference="old", cutoff=0.5, aggregate="mean")
    control = pd.DataFrame({"specimen": "control", "score": [0.6, 0.99], **apart})
    together = scanshift.apply(found, control).table["score"]
    np.testing.assert_allclose(together, found.corrections["new"].transform(control["score"].to_numpy()))


def test_one_scanner_needs_no_list():
    watched = scanshift.monitor(ROOT / "examples/routine.csv", baseline_until="2026-03-31", scanners="east")
    assert watched.tables["monitored"]["scanner"].tolist() == ["east"]

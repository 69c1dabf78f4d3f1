"""`scanshift run --gate` turns a study's verdicts into an exit status, and never passes on old tables."""

import sys

import pytest
from printed import scanshift

from scanshift.base.errors import InputError
from scanshift.base.tables import as_table, write_table
from scanshift.commands import gate


def study(results, verdicts, ending="open(sys.argv[1], 'w')"):
    """A process in Snakemake's place."""
    rows = as_table("acceptance", [{"verdict": verdict} for verdict in verdicts])
    write_table("acceptance", rows, results / "tables/acceptance.csv")
    return [sys.executable, "-S", "-c", f"import sys; {ending}", str(results / "verdicts.txt")]


@pytest.mark.parametrize(("verdicts", "status"), [("pass pass", 0), ("pass undecided", 4), ("undecided fail pass", 3)])
def test_the_status_is_that_of_the_worst_verdict(verdicts, status, tmp_path):
    assert gate.gated(study(tmp_path, verdicts.split()), tmp_path) == status


def test_an_earlier_pass_a_failed_run_and_a_study_without_verdicts_do_not_pass(tmp_path):
    with pytest.raises(InputError, match="no verdict"):
        gate.gated(study(tmp_path, []), tmp_path)
    with pytest.raises(InputError, match="reaches the report"):
        gate.gated(study(tmp_path, ["pass"], "pass"), tmp_path)
    assert gate.gated(study(tmp_path, ["pass"], "sys.exit(3)"), tmp_path) == 1


def test_the_flag_may_follow_the_study_and_has_the_report_written_anew(tmp_path, monkeypatch):
    (tmp_path / "study.yaml").touch()
    calls = []
    monkeypatch.setattr(gate, "gated", lambda *given: calls.append(given) or 3)
    assert scanshift("run", tmp_path / "study.yaml", "--gate", "--out", tmp_path / "out").status == 3
    ((command, results),) = calls
    assert "--forcerun render_report --" in " ".join(command) and "--gate" not in command
    assert results == tmp_path / "out/results"

"""Tables are declared once, and nothing undeclared gets past."""

import json
import subprocess
import sys

import pytest

from scanshift.base.columns import TABLES, UndeclaredError, rows_of
from scanshift.base.rows import Findings
from scanshift.base.storage import merge, note, read_findings, tagged, write_findings
from scanshift.base.tables import as_table, as_tables, read_tables


@pytest.mark.parametrize(
    "use",
    [
        lambda findings: merge([findings]),
        lambda findings: tagged(findings, model="m"),
        lambda findings: as_tables(findings, ["notes"]),
        lambda findings: write_findings("never.json", findings),
    ],
)
def test_a_misspelt_table_or_column_is_an_error_that_names_the_nearest(use):
    with pytest.raises(UndeclaredError, match=r"'bbds' is not a table. Did you mean 'bbsd'"):
        use({"bbds": []})
    with pytest.raises(UndeclaredError, match=r"'distnace' is not a column of `bbsd`. Did you mean 'distance'"):
        use({"bbsd": [{"distance": 0.1}, {"distnace": 0.1}]})


def test_a_frame_with_a_stray_column_is_no_table():
    with pytest.raises(UndeclaredError, match="levle"):
        as_table("notes", [{"levle": "note"}])


def test_tags_reach_only_the_tables_that_have_them():
    findings = tagged(merge([note("a"), {"roc": [{"fpr": 0.0, "model": "own"}]}]), model="m", source="s")
    assert findings == note("a") | {"roc": [{"fpr": 0.0, "model": "own", "source": "s"}]}
    with pytest.raises(UndeclaredError, match="Did you mean 'model'"):
        tagged(findings, modle="m")


def test_what_an_earlier_version_stored_still_opens(tmp_path):
    stored = {"format": 1, "notes": [{"source": "a", "level": "note", "text": "b"}]}
    (tmp_path / "findings.json").write_text(json.dumps(stored))
    assert read_findings(tmp_path / "findings.json") == note("b", warning=False)
    (tmp_path / "quality.csv").write_text("scanner,path\n007,NA\n")
    table = read_tables([tmp_path / "quality.csv"])["quality"]
    assert list(table) == TABLES["quality"] and list(table.iloc[0, :2]) == ["007", "NA"]


def test_every_table_says_what_it_holds():
    assert [name for name, row in rows_of(Findings).items() if not row.__doc__] == []


def test_the_declarations_import_nothing_heavy():
    code = "import sys, scanshift.base.storage; sys.exit(bool({'numpy', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

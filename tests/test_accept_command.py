"""`scanshift accept`, `plan` and `example` from the command line, and the record that `accept` writes."""

import hashlib
import html
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from lab import ROOT
from printed import scanshift
from test_acceptance import NEXT_STEPS, other_cases, rescans

from scanshift import __version__
from scanshift.base.acceptance_terms import Step
from scanshift.base.tables import read_tables
from scanshift.commands.accept import accept
from scanshift.demo.laboratory import EXPORTS
from scanshift.demo.scores import TABLES, write_examples

EXAMPLE = ROOT / "examples/rescans.csv"
RULES = ["--reference", "old", "--cutoff", "0.5"]


def text_of(report):
    body = report.read_text().partition("</nav>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", body)).split())


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    """The example's results, from a process of its own, with the modules that it imported."""
    out = tmp_path_factory.mktemp("record")
    words = ["accept", EXAMPLE, "--reference", "old", "--cutoff", "0.31", "--out", out]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "scanshift", *words], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return out, set(re.findall(r"\| +([\w.]+)$", done.stderr, re.M))


def test_accept_imports_no_torch(record):
    assert "pandas" in record[1]
    assert not {"torch", "timm", "snakemake", "sklearn"} & record[1]


def test_the_tables_have_their_public_columns(record):
    acceptance, criteria, changed = (
        pd.read_csv(record[0] / f"tables/{name}.csv") for name in ("acceptance", "acceptance_criteria", "changed_calls")
    )
    public = "model source target verdict n_units changed changed_low changed_high more_needed"
    assert list(acceptance)[:9] == public.split()
    assert acceptance.iloc[0].tolist()[:6] == ["rescans", "old", "new", "pass", 200, 0.01]
    assert criteria["margin"].tolist() == [0.05, 0.15, 0.15]
    columns = ["specimen", "reference_score", "new_score", "reference_call", "new_call"]
    assert changed[columns].iloc[0].tolist() == ["S041", 0.2836, 0.3189, "negative", "positive"]


def test_the_report_opens_with_the_decision(record):
    text = text_of(record[0] / "report.html")
    assert text.startswith("Decision pass ")
    parts = ["2 of 240 slides changed", "margin of 5%", "Next:", "Old against new", "S041", "kappa", "Specificity"]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


@pytest.mark.skipif(not (shutil.which("chromium") and shutil.which("pdftotext")), reason="needs Chromium and Poppler")
def test_it_prints_as_two_pages_that_end_in_lines_to_sign(record, tmp_path):
    pdf = tmp_path / "record.pdf"
    options = ["--headless", "--no-sandbox", "--no-pdf-header-footer", f"--user-data-dir={tmp_path}"]
    subprocess.run(["chromium", *options, f"--print-to-pdf={pdf}", record[0] / "report.html"], check=True, timeout=300)
    first, second, _ = subprocess.check_output(["pdftotext", "-layout", pdf, "-"], text=True).split("\f")
    assert "PASS" in first and "Page 1 of 2" in first
    digest = hashlib.sha256(EXAMPLE.read_bytes()).hexdigest()
    for part in ("PASS", digest, "changed calls 5%", "regulator", f"scanshift {__version__}", "Approved by"):
        assert part in " ".join(second.split())


def test_the_status_is_the_worst_of_the_targets_and_a_rerun_replaces_the_results(tmp_path):
    frame = rescans(60).assign(unsure=rescans(60, 1)["new"], bad=rescans(60, 20)["new"])
    frame.to_csv(tmp_path / "scores.csv", index=False)
    for targets, status in (([], 3), (["new", "unsure"], 4), (["new"], 0)):
        chosen = [f"--target={target}" for target in targets]
        ran = scanshift("accept", tmp_path / "scores.csv", *RULES, *chosen, "--out", tmp_path)
        assert ran.status == status, ran.output
        assert pd.read_csv(tmp_path / "tables/acceptance.csv")["target"].tolist() == (targets or list(frame)[2:])
    assert pd.read_csv(tmp_path / "tables/changed_calls.csv").empty
    assert "fail" not in text_of(tmp_path / "report.html")


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        *(NEXT_STEPS[step][:2] for step in (Step.MISSING_CALL, Step.MORE_REPEATS, Step.RESCANS_OR_LABELS)),
        (other_cases(200, 80), {}),
        (rescans(1), {}),
        (rescans(9).assign(new=float("nan")), {"missing": "failed", "targets": ["new"]}),
        (rescans(9, 3), {"cutoff": None, "tolerance": 0.1}),
        (rescans(9, 3).assign(label=[0, 1, 2] * 3), {"cutoff": [0.3, 0.6], "max_loss": 0.1}),
    ],
    ids=["one call", "repeats", "unlabelled", "labelled", "one slide", "all failed", "measurement", "grades"],
)
def test_every_design_has_a_report_that_says_what_the_terminal_does(frame, options, tmp_path):
    outcome = accept(frame, tmp_path, **{"reference": "old", "cutoff": 0.5} | options)
    text = text_of(tmp_path / "report.html")
    reason = " ".join(str(outcome).split()).partition("against 'old' ")[2].partition("Next:")[0]
    assert reason and reason in text
    assert not re.search(r"\b(nan|None|inf)\b", text)


def test_names_stay_text(tmp_path):
    frame = rescans(3, 3).assign(specimen=["=SUM(1)", "007", "<i>x</i>"]).rename(columns={"new": "<b>$x$ {0}"})
    accept(frame, tmp_path, reference="old", cutoff=0.5, name="<script>")
    assert not re.search("<i>|<b>\\$|<script", (tmp_path / "report.html").read_text())
    assert "<b>$x$ {0}" in text_of(tmp_path / "report.html")
    changed = tmp_path / "tables/changed_calls.csv"
    assert "'=SUM(1)" in changed.read_text()
    assert set(read_tables([changed])["changed_calls"]["specimen"]) == set(frame["specimen"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--reference old", "--cutoff X"),
        ("--reference Old --cutoff 0.3", "found 'old', 'new'"),
        ("--reference old --cutoff 0,31", "write 0.31 for one number"),
        ("--reference old --cutoff 31%", "not a number"),
        ("--reference old --cutoff 0.3 --max-changed 5", "such as 0.05 for 5%"),
        ("--reference old --cutoff 0.3 --looks 0", "number of looks"),
        ("--reference old --cutoff 0.3 --beyond-repeats", "needs a second scan"),
        ("--reference old --tolerance 0.3 --max-loss 0.05", "needs labels, and a cut-off"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(words, message, tmp_path):
    ran = scanshift("accept", EXAMPLE, *words.split(), "--out", tmp_path / "out")
    assert ran.status == 2 and message in ran.output
    assert not (tmp_path / "out").exists()


def test_another_report_is_never_overwritten(tmp_path):
    (tmp_path / "report.html").write_text("a study's")
    assert scanshift("accept", EXAMPLE, *RULES, "--out", tmp_path).status == 2
    assert (tmp_path / "report.html").read_text() == "a study's"


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("--expected-changed 0 --positive-share 0.5", 0, "Rescan 59 consecutive patients"),
        ("--expected-changed 0 --positive-share 0.5 --looks 2", 0, "Rescan 72 consecutive patients"),
        ("--expected-changed 0", 0, "measurement without calls"),
        ("--expected-changed 0.02 --positive-share 0.05", 0, "no feasible number passes"),
        ("--expected-changed 0.05 --positive-share 0.3", 2, "no number of rescans"),
        ("--expected-changed 0.01 --positive-share 30", 2, "such as 0.3 for 30%"),
        ("--expected-changed 0.01 --sensitivity 0.9", 2, "Plan one design"),
    ],
)
def test_plan(words, status, message):
    ran = scanshift("plan", *words.split())
    assert ran.status == status and message in " ".join(ran.output.split())


def test_the_examples_are_what_their_generator_writes(tmp_path):
    write_examples(tmp_path)
    for name in [*TABLES, *EXPORTS]:
        assert (tmp_path / name).read_bytes() == (ROOT / "examples" / name).read_bytes()


def test_example_keeps_a_users_file_of_the_same_name(tmp_path):
    (tmp_path / "rescans.csv").write_text("mine")
    assert scanshift("example", "--out", tmp_path).status == 2
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("kind", ["features", "slides"])
def test_example_keeps_a_users_folder_of_the_same_name(tmp_path, kind):
    (tmp_path / kind).mkdir()
    assert scanshift("example", kind, "--out", tmp_path).status == 2
    assert list(tmp_path.rglob("*")) == [tmp_path / kind]

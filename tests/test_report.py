"""The report of a study or a comparison opens with the decision."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from test_harm import CLASSES, outputs

from scanshift.base.storage import merge, note, tagged
from scanshift.base.tables import matrix, read_tables, with_matrix, write_tables
from scanshift.cli import main
from scanshift.pipeline.conclusions import conclude
from scanshift.pipeline.patch_acceptance import PatchOutputs, judge_patch_models
from scanshift.pipeline.provenance import record
from scanshift.report.outcomes import verdicts_text
from scanshift.report.page import write_report
from scanshift.shift.bbsd import compare_outputs
from scanshift.slides.arrays import PixelStore
from scanshift.slides.changed_specimens import changed_patches
from scanshift.study.acceptance import Acceptance, HeldOutSpecimen, Judged

TRUTH = np.tile([0, 0, 1, 1], 60)
SCORES = np.tile([0.1, 0.2, 0.7, 0.9], 60)
NEW = {"alike": SCORES + 0.01, "<i>pink": np.where(SCORES == 0.2, 0.4, SCORES)}
ICC = "Slides of '<i>pink' carry an ICC profile, which is ignored."


def sections_of(page):
    found = re.findall(r"<section.*?<h2>(.*?)</h2>(.*?)</section>", page, re.DOTALL)
    return {title: " ".join(re.sub(r"<[^>]+>", " ", body).split()) for title, body in found}


def _judged(old, new, folder):
    """A patch's pixels are its number on the old scanner, and 255 less that on the new one."""
    about, target = old.drop(columns=["logit_0", "logit_1"]).assign(source="old"), new["scanner"][0]
    matched = with_matrix(with_matrix(about, "source", matrix(old, "logit")), "target", matrix(new, "logit"))
    given = PatchOutputs("old", target, old, new, matched, {name: HeldOutSpecimen(name) for name in new["specimen"]})
    found = judge_patch_models(given, {"m": Judged(CLASSES, 0.3)}, Acceptance(), 4, 0)
    shades = np.column_stack([old.index, 255 - old.index]).astype(np.uint8).reshape(-1, 1, 1, 1)
    np.save(folder / "pairs.npy", np.tile(shades, (1, 16, 16, 3)))
    return merge([found, changed_patches(found, about, PixelStore(folder / "pairs.npy"), ["old", target])])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The findings of a study with a reference, one harmless scanner and one harmful."""
    folder, old, parts = tmp_path_factory.mktemp("report"), outputs("old", SCORES, TRUTH, 4), [note(ICC)]
    for target, scores in {"old": SCORES, **NEW}.items():
        new = outputs(target, scores, TRUTH, 4)
        tests = compare_outputs(old, new, CLASSES, draws=1, n_resamples=99, seed=0, cutoff=0.3)
        parts += [tagged(tests, model="m", source="old", target=target), {"design": [{"scanner": target}]}]
        if target != "old":
            parts.append(_judged(old, new, folder))
    cause = {"cause": "colour", "n_changed": 60, "n_patches": 240, "removed_by_colour": 0.9}
    parts.append(tagged({"model_causes": [cause]}, model="m", source="old", target="<i>pink"))
    findings = merge(parts)
    write_tables(conclude(findings, 0.05), folder)
    tables, provenance = (
        read_tables(folder.glob("*.csv")),
        record({"alpha": 0.05}, inputs=[{"input": "a", "sha256": "f00"}]),
    )
    write_report(tables, findings["pictures"], provenance, folder / "report.html", folder / "figures")
    return folder / "report.html", findings, verdicts_text(tables, provenance)


def test_the_first_screen_has_each_verdict_the_cause_of_harm_and_the_warnings(study):
    page = study[0].read_text()
    sections = sections_of(page)
    assert list(sections)[:4] == ["The answer", "Warnings", "Each verdict", "Scores and changed slides"]
    first = sections["The answer"].split("Every model")[0]
    assert "1 failed, 0 undecided, 1 passed" in first and "a loss is ruled out" in first
    assert "25.0% of patch calls change" in first and "cause: colour" in first
    assert "ICC profile" in sections["Warnings"] and "<i>" not in page
    cards = sections["Each verdict"]
    assert cards.startswith("fail") and "undoing it removes 90%" in cards and "50.0 points" in cards
    assert "of specificity for tumor" in cards and "Do not go live." in cards


def test_a_loss_reads_the_same_wherever_the_page_shows_it(study):
    sections = sections_of(study[0].read_text())
    (loss,) = re.findall(r"It loses (\S+ points \(.*?\)) of specificity", sections["Each verdict"])
    assert loss in sections["Scores and changed slides"] and loss in sections["What do the models lose?"]


def test_distances_are_folded_and_colour_marks_harm(study):
    page = study[0].read_text()
    folded = re.findall(r'<details class="section"><summary><h2>(.*?)</h2>', page)
    assert {"Do their outputs shift?", "Settings and versions"} <= set(folded) and "Validation record" not in folded
    assert page.count('<td class="fail harmful">') == page.count('<td class="pass">') == 1
    assert "color" not in re.search(r"td\.shift \{.*?\}", page)[0]


def test_changed_patches_stand_side_by_side(study):
    from scanshift.report.drawing import decoded

    shades = {
        (picture["specimen"], picture["scanner"]): np.asarray(decoded(picture["jpeg"])).mean()
        for picture in study[1]["pictures"]
    }
    assert len(shades) == 12 == study[0].read_text().count('<td><img alt="s')
    assert [shades["s10", "old"], shades["s10", "<i>pink"]] == pytest.approx([41, 255 - 41], abs=1)


def test_the_terminal_gives_the_worst_verdict_first_with_its_reason(study):
    text = " ".join(study[2].split())
    assert text.startswith("FAIL: model 'm' on scanner '<i>pink'") and "60 of 240 patches changed their call" in text
    assert "margin of 5% (set by acceptance.max_changed)" in text and "PASS: model 'm' on scanner 'alike'" in text


def test_the_terminal_ends_with_the_grid_and_each_cell_of_the_pages_leads_to_its_verdict(study):
    assert [line.split() for line in study[2].splitlines()[-2:]] == [["<i>pink", "alike"], ["m", "FAIL", "PASS"]]
    page = study[0].read_text()
    cells = re.findall(r'<a href="#(verdict-\w+)"><strong>(\w+)', page)
    assert len(set(cells)) == 2 and set(cells) == set(re.findall(r'id="(verdict-\w+)">\s*<h3><strong>(\w+)', page))


@pytest.mark.skipif(not (shutil.which("chromium") and shutil.which("pdftotext")), reason="needs chromium and pdftotext")
def test_it_prints_as_a_record_without_the_folded_sections(study, tmp_path):
    flags = "headless no-sandbox disable-gpu no-first-run disable-background-networking disable-component-update"
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}/profile"]
    subprocess.run([*command, f"--print-to-pdf={tmp_path}/a.pdf", study[0].as_uri()], check=True, timeout=120)
    text = subprocess.run(["pdftotext", tmp_path / "a.pdf", "-"], check=True, capture_output=True, text=True).stdout
    assert "FAIL" in text.split("\f")[0] and text.count("\f") <= 4
    assert all(part in text for part in ("SHA-256 f00", "Margins", "Approved by")) and "BBSD" not in text


def test_a_comparison_of_slides_opens_with_its_verdict_and_speaks_of_no_patch(tmp_path):
    rows = [
        f"{name},{i},{i % 2},{0.1 + 0.8 * (i % 2) + bias}" for name, bias in (("a", 0), ("b", 0.01)) for i in range(6)
    ]
    (tmp_path / "six.csv").write_text("\n".join(["scanner,specimen,label,score", *rows]))
    main(["compare", str(tmp_path / "six.csv"), "--cutoff", "0.5", "--out", str(tmp_path / "out")])
    sections = sections_of((tmp_path / "out/report.html").read_text())
    assert sections["The answer"].startswith("undecided") and "53 more" in sections["The answer"]
    del sections["Settings and versions"]
    text = " ".join(sections.values())
    assert "patch" not in text.lower() and "0.00 (0.00 to 0.00)" not in text

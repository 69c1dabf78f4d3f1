"""The manual's commands work as they are printed. `printed.py` says how a page is read."""

import pytest
from lab import ROOT
from printed import run_page

PAGES = [
    "README.md",
    "docs/validating-a-new-scanner.md",
    "docs/validating-without-an-archive.md",
    "docs/validating-grades.md",
    "docs/validating-measurements.md",
    "docs/correcting.md",
    "docs/monitoring.md",
    "docs/python.md",
]


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_commands_run_as_printed(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_page(ROOT / page)


@pytest.mark.parametrize(("page", "example"), [("grades", "grades"), ("measurements", "ki67")])
def test_a_page_shows_the_examples_own_protocol(page, example):
    keys = (ROOT / f"examples/{example}.yaml").read_text().partition("\n")[2]
    assert f"```yaml\n{keys}```" in (ROOT / f"docs/validating-{page}.md").read_text()


@pytest.mark.parametrize(
    "page",
    [
        "```sh\nscanshift plan\n```\n",
        "```sh\nscanshift --version    # exits with 3\n```\n",
        "```sh\nscanshift --version\n```\n\n```text\nsomething else\n```\n",
    ],
)
def test_a_page_with_a_wrong_status_or_output_is_caught(page, tmp_path):
    (tmp_path / "page.md").write_text(page)
    with pytest.raises(AssertionError):
        run_page(tmp_path / "page.md")

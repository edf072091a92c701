"""The manual's examples run, and its example files are current."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

import varsel
from varsel.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^(?:uv run --no-dev )?varsel (.*)", re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for line in COMMAND.findall(code.replace("\\\n", " ")):
            assert main(shlex.split(line, comments=True)) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(("name", "date"), [("homes", "listed"), ("shop", "week")])
def test_the_example_files_are_what_the_package_generates(name, date):
    written = pd.read_csv(
        ROOT / "examples" / f"{name}.csv", keep_default_na=False, na_values=[""], parse_dates=[date]
    )
    pd.testing.assert_frame_equal(written, varsel.example(name), check_dtype=False)

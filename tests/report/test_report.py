import base64
import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from trust_cases import frame_of, simulated

from varsel import InputError, ModelSpace, example
from varsel.cli import main

MARKUP = '<img src=x onerror="document.title=1"> $a$ & b'
RESPONSE = "</title><script>alert(1)</script>"
BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)

# The report may run no script, so a page around it measures it in frames of two widths.
PROBE = """<iframe src="report.html" width="1200"></iframe>
<iframe src="report.html" width="375"></iframe><pre></pre>
<script>onload = () => document.querySelector("pre").textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    title: page.title,
    text: page.body.innerText,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    images: [...page.images].map(image => image.naturalWidth),
    scripts: page.scripts.length,
    targets: [...page.links].map(link => page.querySelector(link.hash) !== null),
  })))</script>"""


@pytest.fixture(scope="module")
def space():
    frame = frame_of(*simulated()).rename(columns={"x0": MARKUP, "y": RESPONSE})
    frame["twin"] = frame["x5"] + 0.01 * np.sin(np.arange(80))
    return ModelSpace(data=frame, response=RESPONSE)


@pytest.fixture(scope="module")
def report(space):
    return space.report(repeats=30, folds=4)


def test_it_holds_each_result_as_python_gives_it(space, report):
    for result in space.stability(repeats=30), space.validate(folds=4), space.infer():
        assert re.findall("<tbody>.*?</tbody>", result.page().html(), re.DOTALL)[-1] in report.html
    assert "2 of 7 candidates have a variance inflation factor above 10" in report.html
    assert "Left out" not in report.html
    assert "proved its choice optimal" in report.methods
    assert f"{space.validate(folds=4).honest_r2:.3f}" in report.methods


def test_it_needs_no_other_file_and_names_stay_text(report):
    sources = re.findall(r'<\w+ [^<>]*?(?:src|href)="([^"]*)"', report.html)
    images = [source.split(",")[1] for source in sources if not source.startswith("#")]
    drawn = ["".join(ElementTree.fromstring(base64.b64decode(i)).itertext()) for i in images]
    assert (len(drawn), sum(MARKUP in text for text in drawn)) == (7, 4)
    assert MARKUP not in report.html
    assert "<script" not in report.html


@pytest.mark.skipif(BROWSER is None, reason="no Chromium is on the PATH")
def test_a_browser_shows_it_at_desktop_and_phone_widths(report, tmp_path):
    report.save(tmp_path / "report.html")
    (tmp_path / "probe.html").write_text(PROBE)
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    )
    command = [BROWSER, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command.append((tmp_path / "probe.html").as_uri())
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    desktop, phone = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom, re.DOTALL)[1]))
    for page in desktop, phone:
        assert page["title"] == f"Which variables explain {RESPONSE}?"
        assert MARKUP in page["text"]
        assert (page["overflow"], page["scripts"], len(page["images"])) == (0, 0, 7)
        assert all(page["images"])
        assert page["targets"] == [True] * 10


def test_it_opens_with_what_was_cut_short(monkeypatch):
    monkeypatch.setattr("varsel.report.sections.find_spec", lambda name: None)
    rng = np.random.default_rng(0)
    hard = ModelSpace.from_arrays(rng.normal(size=(120, 90)), rng.normal(size=120))
    result = hard.report(None, "best", "aic", time_limit=0.5)
    opening = " ".join(str(result.summary).split())
    for words in "The model:", "Near-best models:", "Stability:", "need matplotlib":
        assert words in opening
    assert "not proved optimal" in result.methods


def test_the_command_writes_it_but_never_over_its_input(tmp_path, capsys):
    rows, page = tmp_path / "rows.csv", tmp_path / "page.html"
    frame_of(*simulated(family="binomial")).to_csv(rows, index=False)
    command = ["report", str(rows), "-y", "y", "--family", "binomial", "--search", "lasso"]
    assert main([*command, "--repeats", "5", "-o", str(page)]) == 0
    assert "binomial, logit link" in page.read_text(encoding="utf-8")
    assert main([*command, "-o", str(rows)]) == 2
    assert "is an input" in capsys.readouterr().err


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_client_can_read_it(family):
    frame = frame_of(*simulated(n=120, family=family))
    result = ModelSpace("y ~ .", frame, family=family, include="x4").report(repeats=10, folds=3)
    opening = " ".join(str(result.summary).split())
    assert opening.startswith("Of 6 candidates")
    assert "rises with x0" in opening
    assert "`" not in result.html
    figures = re.findall('<img alt="([^"]*)"', result.html)
    assert len(set(figures)) == len(figures)
    assert ("Binned residuals" in figures) == ("Residual diagnostics" not in figures)
    assert ("Binned residuals" in figures) == ("Events per parameter" in result.html)
    assert ("Binned residuals" in figures) == (family == "binomial")
    sentences = re.findall("<p[^>]*>(.*?)</p>", result.html)
    assert len(set(sentences)) == len(sentences)


@pytest.mark.parametrize("family", ["cox", "ordinal", "multinomial"])
def test_other_responses_get_figures_that_suit_them(family):
    patients = example("patients")
    formula = ("Surv(days, died)" if family == "cox" else "band") + " ~ age + albumin + sex"
    patients["band"] = np.digitize(patients["days"], [400, 900])
    result = ModelSpace(formula, patients, family=family).report(repeats=3, folds=3)
    figures = re.findall('<img alt="([^"]*)"', result.html)
    assert "Residual diagnostics" not in figures and "Left out" not in result.html
    assert ("Predicted survival" in figures) == ("time to the event" in result.methods)
    assert ("Predicted survival" in figures) == (family == "cox")


def test_it_says_what_was_imputed_and_clustered():
    frame = frame_of(*simulated(n=200)).assign(site=np.arange(200) // 4)
    frame.loc[::5, "x1"] = np.nan
    result = ModelSpace("y ~ .", frame, cluster="site").report(repeats=3, folds=3)
    assert "Rubin's rules" in result.methods and "clustered by site" in result.methods
    assert re.search(r">x1</td>\s*<td[^>]*>[^<]*</td>\s*<td[^>]*>40<", result.html)


@pytest.mark.parametrize("method", ["report", "compare"])
def test_ctrl_c_ends_all_of_it_and_not_just_one_search(method, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("varsel.search.exact.heuristics.Heuristics.stepwise", interrupt)
    rng = np.random.default_rng(0)
    hard = ModelSpace.from_arrays(rng.normal(size=(1000, 200)), rng.normal(size=1000))
    with pytest.raises(KeyboardInterrupt):
        hard.compare(criteria=["aic"]) if method == "compare" else hard.report(None, "best", "aic")


def test_a_bad_option_is_an_error_and_not_a_section(space):
    for options in {"repeats": 0}, {"group_by": "nothing"}, {"p_enter": 0.05}:
        with pytest.raises(InputError):
            space.report(**options)

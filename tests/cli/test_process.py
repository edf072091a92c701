"""What only a process of its own can show."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import varsel

HOMES = Path(__file__).parents[2] / "examples" / "homes.csv"
COMMAND = [sys.executable, "-m", "varsel"]
BEST = [*COMMAND, "best", str(HOMES), "--response", "price"]
HEAVY = {"numpy", "pandas", "numba", "scipy", "matplotlib", "sklearn", "dask"}


def run(words, **options):
    done = subprocess.run(words, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import varsel", HEAVY),
        ("from varsel.cli import main; main(['--help']); main(['best', '--help'])", HEAVY),
        (
            "import numpy, varsel; X = numpy.random.default_rng(0).normal(size=(30, 4))\n"
            "varsel.ModelSpace.from_arrays(X[:, 1:], X[:, 0]).best().terms",
            {"matplotlib", "sklearn", "scipy.stats"},
        ),
        (
            f"from varsel.cli import main; assert main({BEST[3:]}) == 0",
            {"matplotlib", "sklearn", "dask", "scipy.stats"},
        ),
    ],
)
def test_heavy_imports_stay_off_paths_that_do_not_need_them(code, absent):
    listing = run([sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"]).stdout
    assert not absent & set(listing.splitlines()[-1].split())


def test_a_second_process_loads_the_compiled_code_and_reads_standard_input():
    first = run([*BEST, "--json"])
    text = run([*COMMAND, "example"]).stdout
    second = run([*COMMAND, "best", "-", "--response", "price", "--json"], input=text)
    assert second.stderr == ""
    assert json.loads(second.stdout)["terms"] == json.loads(first.stdout)["terms"]


@pytest.mark.skipif(os.name != "posix", reason="closed pipes differ on Windows")
def test_a_reader_that_leaves_causes_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "example"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_terminal_without_unicode_gets_escapes():
    assert "R\\xb2" in run(BEST, env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout


def test_a_pipe_gets_utf_8_and_help_survives_any_encoding(tmp_path):
    varsel.ModelSpace("price ~ area", HOMES).fit().save(model := tmp_path / "model.json")
    words = [*COMMAND, "predict", model, "-", "--keep", "city"]
    (tmp_path / "new.csv").write_text("city,area\n서울,80\n", encoding="utf-8")
    with (tmp_path / "new.csv").open("rb") as new:
        assert (
            "서울" in run(words, stdin=new, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).stdout
        )
    japanese = os.environ | {"PYTHONIOENCODING": "cp932"}
    assert "R\\xb2" in run([*COMMAND, "forward", "--help"], env=japanese).stdout


def test_an_install_with_nowhere_to_write_compiles_and_says_so(tmp_path):
    """A file stands where each cache folder would go, which stops even the superuser."""
    package = tmp_path / "varsel"
    shutil.copytree(Path(varsel.__file__).parent, package, ignore=shutil.ignore_patterns("__pyc*"))
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    blocked = dict.fromkeys(
        ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(package / "__pycache__")
    )
    done = run(BEST, env=os.environ | blocked | {"PYTHONPATH": str(tmp_path)}, cwd=tmp_path)
    assert "proved optimal" in done.stdout and "Compiling" in done.stderr
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.skipif(not Path("/dev/stdin").exists(), reason="standard input has no path")
def test_the_file_behind_standard_input_is_an_input_too(tmp_path):
    with Path(shutil.copy(HOMES, tmp_path)).open() as data:
        words = [*COMMAND, "best", "-", "--response", "price", "--table", data.name]
        done = subprocess.run(words, stdin=data, capture_output=True)
    assert done.returncode == 2 and b"is an input" in done.stderr

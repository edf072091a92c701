import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from streamed_data import FORMULAS, assert_same, pieces, profile

from varsel import ModelSpace
from varsel.data import prepare
from varsel.data.files import delimited
from varsel.errors import InputError

FRAME = profile()
EMPTY = {"keep_default_na": False, "na_values": ""}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(prepare, "CHUNK_CELLS", 1)
    monkeypatch.setattr(prepare, "HEAD", 70)
    monkeypatch.setattr(prepare, "LOADED_CELLS", 1000)
    monkeypatch.setattr(delimited, "_SMALL", 0)


def folder(path, suffix, write):
    for number, piece in enumerate(pieces(FRAME, 50)):
        getattr(piece, write)(path / f"part{number}.{suffix}", index=False)
    return path


SOURCES = {
    "csv": lambda path: FRAME.to_csv(file := path / "a.csv", index=False) or file,
    "gzip": lambda path: FRAME.to_csv(file := path / "a.csv.gz", sep=";", decimal=",") or file,
    "parquet": lambda path: FRAME.to_parquet(file := path / "a.parquet") or str(file),
    "csv folder": lambda path: folder(path, "csv", "to_csv"),
    "parquet folder": lambda path: folder(path, "parquet", "to_parquet"),
    "generator": lambda path: pieces(FRAME, 93),
    "single rows": lambda path: pieces(FRAME, 1),
    "list": lambda path: [FRAME[:0], *pieces(FRAME, 200)],
    "polars": lambda path: pl.from_pandas(FRAME).iter_slices(80),
    "arrow": lambda path: pa.table(FRAME).to_reader(80),
}


@pytest.mark.parametrize("source", SOURCES)
def test_each_source_gives_the_answer_in_memory(tmp_path, source):
    space = ModelSpace("y ~ .", SOURCES[source](tmp_path), weights="w")
    assert_same(space, ModelSpace("y ~ .", FRAME, weights="w"))


@pytest.mark.parametrize("source", ["parquet", "generator"])
@pytest.mark.parametrize("formula", FORMULAS)
def test_each_formula_gives_the_answer_in_memory(tmp_path, source, formula):
    assert_same(ModelSpace(formula, SOURCES[source](tmp_path)), ModelSpace(formula, FRAME))


def test_against_statsmodels():
    fit = ModelSpace("y ~ a + b + g", pieces(FRAME, 93), weights="w").fit(["a", "b", "g"])
    expected = smf.wls("y ~ a + b + g", rows := FRAME[FRAME.w > 0], weights=rows.w).fit()
    assert fit.criteria["rss"] == pytest.approx(expected.ssr, rel=1e-10)
    assert fit.coefficients.loc["a", "std_error"] == pytest.approx(expected.bse["a"], rel=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_any_cuts_and_order(seed):
    rng = np.random.default_rng(seed)
    frame = profile(seed).sort_values(rng.choice(["g", "b", "h", "w"]), na_position="first")
    cuts = [0, *np.sort(rng.integers(0, len(frame), 12)), None]
    tables = (frame.iloc[cuts[at] : cuts[at + 1]] for at in range(len(cuts) - 1))
    assert_same(ModelSpace("y ~ . + a:g", tables), ModelSpace("y ~ . + a:g", frame))


@pytest.mark.parametrize("once", [False, True])
def test_columns_that_start_empty(tmp_path, once):
    frame = FRAME.assign(h=FRAME.h.where(FRAME.index > 250), nothing=np.nan)
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    data = pd.read_csv(path, chunksize=50, **EMPTY) if once else path
    space = ModelSpace("y ~ .", data, incomplete="drop")
    assert "h" in space.terms
    assert_same(space, ModelSpace("y ~ .", frame, incomplete="drop"))


def test_a_generator_may_reuse_its_frame():
    def reused():
        buffer = FRAME.loc[:49, ["y", "a", "b"]].copy()
        for piece in pieces(FRAME[buffer.columns], 50):
            buffer.iloc[:, :] = piece.to_numpy()
            yield buffer

    assert_same(ModelSpace("y ~ a + b", reused()), ModelSpace("y ~ a + b", FRAME))


def test_other_folds_take_another_pass(tmp_path):
    space = ModelSpace("y ~ .", path := SOURCES["csv"](tmp_path))
    options = {"criterion": "cv", "folds": 4, "seed": 3}
    expected = ModelSpace("y ~ .", FRAME).forward(**options).table["cv"]
    np.testing.assert_allclose(space.forward(**options).table["cv"], expected, rtol=1e-9)
    FRAME[:300].to_csv(path, index=False)
    with pytest.raises(InputError, match="changed"):
        space.forward("cv")
    with pytest.raises(InputError, match="only once"):
        ModelSpace("y ~ .", pieces(FRAME, 93)).forward(**options)


@pytest.mark.parametrize("source", ["csv", "generator"])
def test_a_streamed_problem_pickles(tmp_path, source):
    problem = ModelSpace("y ~ .", SOURCES[source](tmp_path)).problem
    folds = pickle.loads(pickle.dumps(problem)).fold_triangles(10, 0)
    assert sum(fold.n for fold in folds) == problem.n


@pytest.mark.parametrize(
    "options",
    [{"stream": False}, {"lead": 1}, {"weights": np.ones(len(FRAME))}, {"family": "poisson"}],
    ids=lambda options: next(iter(options)),
)
def test_rows_are_loaded_for_what_needs_them(options):
    space = ModelSpace("k ~ a + b", pieces(FRAME, 93), **options)
    assert len(space.problem.sample) == ModelSpace("k ~ a + b", FRAME, **options).problem.n


def test_what_needs_rows_says_so():
    with pytest.raises(InputError, match="stream=False"):
        ModelSpace("y ~ .", pieces(FRAME, 93)).forward("press")
    with pytest.raises(InputError, match="`lead`"):
        ModelSpace("y ~ .", pieces(FRAME, 93), lead=1, stream=True)


def test_small_or_wide_data_is_loaded():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 200))).add_prefix("x")
    assert ModelSpace("y ~ a", pieces(FRAME[:60], 7)).problem.sample
    assert ModelSpace("x0 ~ .", pieces(wide, 7)).problem.sample


@pytest.mark.parametrize("streaming", [True, False])
def test_a_stray_word_matters_only_in_a_column_that_is_used(tmp_path, streaming):
    frame = FRAME.astype({"a": object, "id": object})
    frame.loc[400, ["a", "id"]] = "oops"
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match="'a' has 'oops' in row 401"):
        ModelSpace("y ~ .", path, stream=streaming)
    assert "b" in ModelSpace("y ~ .", path, stream=streaming, exclude="a").terms


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([], "no tables"),
        ([FRAME, FRAME.drop(columns="a")], "'a' is in some parts"),
        ([FRAME, FRAME.assign(a=np.inf)], "'a' is inf in row 601"),
        ([FRAME, FRAME.assign(a="word")], "'a' (is|has) 'word' in row 601"),
        ([FRAME.assign(y=np.nan)] * 2, "Too few rows|no values|empty"),
        ([FRAME.assign(a=FRAME.a * 1e160)], "'a' is too large"),
    ],
)
def test_bad_tables(tables, message):
    with pytest.raises(InputError, match=message):
        ModelSpace("y ~ .", iter(tables))

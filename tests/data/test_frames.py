import datetime
import decimal
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tables import columns, table

from varsel.data.design import design_of, design_of_arrays
from varsel.errors import InputError


def with_gaps():
    frame = table().assign(flag=lambda t: t.b > 0, day=pd.date_range("2020-01-01", periods=60))
    frame.loc[3, "a"], frame.loc[5, "g"] = np.nan, None
    return frame


@pytest.mark.parametrize(
    "convert",
    [
        lambda t: t.astype(object),
        lambda t: t.astype({"g": "category", "f": "string", "k": "uint8"}),
        lambda t: t.convert_dtypes(),
        lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
        lambda t: t.astype({"day": "date32[pyarrow]"}),
        lambda t: t.assign(day=t.day.dt.date),
        lambda t: t.assign(day=t.day.dt.tz_localize("Asia/Seoul")),
        lambda t: t.assign(day=t.day.dt.to_period("D")),
        lambda t: t.assign(day=t.day.astype(str)),
        lambda t: t.assign(c=t.c.map(decimal.Decimal), b=t.b.map(repr)),
        lambda t: t.assign(g=" " + t.g.fillna("")),
        lambda t: t.set_axis([7] * len(t)),
        lambda t: t.to_dict("list"),
        lambda t: t.to_records(index=False),
        pa.Table.from_pandas,
        lambda t: t.astype({"g": pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))}),
        pl.from_pandas,
        lambda t: pl.from_pandas(t, nan_to_null=False).lazy(),
        lambda t: pl.from_pandas(t).with_columns(pl.col("g").cast(pl.Categorical)),
    ],
)
@pytest.mark.parametrize("formula", ["y ~ .", "y ~ day + a:g + log(c) + factor(k) + flag"])
def test_every_kind_of_frame_gives_the_same_design(convert, formula):
    expected, design = design_of(formula, with_gaps()), design_of(formula, convert(with_gaps()))
    pd.testing.assert_frame_equal(columns(design), columns(expected))
    assert design.usage == expected.usage and design.usage.rows_used == 58


def test_dates_and_durations_count_in_days():
    frame = table().assign(day=pd.date_range("1970-01-02", periods=60), wait=pd.Timedelta("36h"))
    x = columns(design_of("y ~ day + wait", frame))
    assert x.day.tolist() == list(range(1, 61)) and set(x.wait) == {1.5}


def test_booleans_with_gaps_are_numbers():
    frame = table(4).assign(flag=[True, None, False, True])
    assert columns(design_of("y ~ flag", frame, incomplete="drop")).flag.tolist() == [1, 0, 1]


def test_levels_follow_the_declared_order_and_unused_ones_have_no_column():
    levels = ["unused", "west", "north", "east"]
    frame = table().assign(g=lambda t: pd.Categorical(t.g, levels))
    assert design_of("y ~ g", frame).terms.column_names == ("g[north]", "g[east]")


def test_a_level_seen_only_on_a_lost_row_has_no_column():
    frame = table()
    frame.loc[0, ["a", "g"]] = np.nan, "south"
    assert "g[south]" not in design_of("y ~ .", frame).terms.column_names


def test_codes_sort_by_value_and_words_whatever_their_case():
    frame = table().assign(k=[10.0, 9.0, 2.5] * 20, g=["None", "NA", "both"] * 20)
    design = design_of("y ~ k + g", frame, categorical="k")
    assert design.terms.column_names == ("k[9]", "k[10]", "g[NA]", "g[None]")


NAMES = [
    "floor area",
    "prix €",
    "면적",
    "मूल्य",
    "it's",
    'a"b',
    "a+b",
    "x`y\\",
    "1",
    "Intercept",
    ".",
]
NAMES += ["TRUE", "lambda", "np", "__import__('os').abort()"]


def odd_names():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(40, len(NAMES))), columns=NAMES)


def test_names_are_only_names():
    frame = odd_names()
    design = design_of(None, frame, response="a+b")
    pd.testing.assert_frame_equal(columns(design), frame.drop(columns="a+b"))
    design = design_of("면적 ~ `floor area` * मूल्य + Q('a+b') + `1` + log(abs(`.`))", frame)
    assert design.terms.names[:4] == ("floor area", "मूल्य", "a+b", "1")
    assert design.terms.names[-1] == "floor area:मूल्य"


def test_a_response_is_found_in_another_case():
    assert design_of(None, table(), response="Y").response == "y"


ROWS = np.arange(60)


@pytest.mark.parametrize(
    ("name", "values", "verdict"),
    [
        ("ID", ROWS + 1, "an identifier"),
        ("customerId", ROWS * 7.0, "an identifier"),
        ("subject_id", ROWS // 2, "an identifier"),
        ("EmployeeNumber", ROWS * 3, "an identifier"),
        ("Unnamed: 0", ROWS, "an identifier"),
        ("name", [f"person {i}" for i in ROWS], "an identifier"),
        ("order_id", [f"{i:04}" for i in ROWS], "an identifier"),
        ("date", 45294 + ROWS, "a date"),
        ("when", ["03/01/2024", "1/3/2024", "NA"] * 20, "a date"),
        ("when", ["3 Jan 2024", "Jan 4, 2024", "2024/01/03 10:00"] * 20, "a date"),
        ("when", [datetime.date(2024, 1, 1)] * 60, "a date"),
        ("blank", np.nan, "empty"),
        ("blank", None, "empty"),
        ("blank", " ", "empty"),
        ("site", "here", "only one level"),
        ("tags", [["a"]] * 60, "neither numbers nor text"),
        ("week", 45294 + 7 * ROWS, "a date"),
        ("created_at", 45294.0 + ROWS, "a date"),
        ("week", ROWS, None),
        ("pay_per_month", 45294 + ROWS, None),
        ("year", 1960 + ROWS, None),
        ("dose", ROWS, None),
        ("acid", ROWS, None),
        ("humid", ROWS, None),
        ("price_index", ROWS, None),
        ("id_score", ROWS / 7, None),
        ("room_number", ROWS % 5, None),
        ("month", ["May", "June", "July"] * 20, None),
        ("band", ["18-24", "25-34", "35+"] * 20, None),
        ("zip", [f"{i % 25:05}" for i in ROWS], None),
    ],
)
def test_what_is_set_aside(name, values, verdict):
    design = design_of(None, table().assign(**{name: values}), response="y")
    assert design.usage.set_aside == ({name: verdict} if verdict else {})
    assert (name in design.terms.names) == (verdict is None)
    assert design.usage.rows_used == 60


@pytest.mark.parametrize("options", [{"include": "id"}, {"categorical": "id"}])
def test_a_named_column_is_never_set_aside(options):
    frame = table().assign(id=ROWS // 2)
    assert "id" in design_of("y ~ .", frame, **options).terms.names
    assert "id" in design_of("y ~ . + id", frame).terms.names
    assert "id" in design_of_arrays(frame[["a", "id"]], frame.y).terms.names


@pytest.mark.parametrize("column", ["y", "c", "k"])
def test_a_stray_word_is_refused_by_row_and_cell(column):
    frame = table().astype({column: object})
    frame.loc[41, column] = "ask"
    with pytest.raises(InputError, match=rf"'{column}' has 'ask' in row 42 \(index 41\)"):
        design_of("y ~ .", frame)
    if column != "y":
        assert column not in design_of("y ~ .", frame, exclude=column).terms.names
        assert f"{column}[ask]" in design_of("y ~ .", frame, categorical=column).terms.column_names


def test_a_stray_word_is_found_beyond_the_first_rows():
    frame = table(12_000).astype({"c": object})
    frame.loc[11_999, "c"] = "ask"
    with pytest.raises(InputError, match=r"'ask' in row 12000"):
        design_of("y ~ .", frame)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (table().rename(columns={"a": "b"}), "both named 'b'"),
        (table().assign(**{"g[west]": ROWS}), r"both called 'g\[west\]'"),
        ({"y": [1, 2], "a": [1]}, "not a table"),
        (3, "not a table"),
    ],
)
def test_a_bad_frame_gets_its_cause(frame, message):
    with pytest.raises(InputError, match=message):
        design_of("y ~ .", frame)


def test_arrays_are_not_copied_and_agree_with_frames():
    frame = table()
    X = frame[["a", "b", "c"]].to_numpy()
    design = design_of_arrays(X, frame.y.to_numpy(), weights=frame.k.to_numpy())
    assert design.sample.x is X and design.terms.names == ("x0", "x1", "x2")
    listed = design_of_arrays(X.tolist(), frame[["y"]], weights=frame.k)
    for name in ("x", "y", "weights"):
        np.testing.assert_array_equal(getattr(listed.sample, name), getattr(design.sample, name))
    assert listed.recipe.coding.terms == design.recipe.coding.terms


def test_arrays_with_gaps_lose_those_rows():
    X, y = np.random.default_rng(0).normal(size=(9, 2)), np.arange(9.0)
    X[2, 1], y[4] = np.nan, np.nan
    assert design_of_arrays(X, y, incomplete="drop").rows.tolist() == [0, 1, 3, 5, 6, 7, 8]
    masked = np.ma.masked_greater(np.arange(18.0).reshape(9, 2), 15)
    assert design_of_arrays(masked, np.ma.masked_less(np.arange(9), 1)).usage.imputed == {
        "x0": 1,
        "x1": 1,
    }


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.ones((5, 2)), np.arange(4), "each of the 5 rows"),
        (np.ones((5, 2)), np.ones(5), "constant"),
        (np.ones((2, 2)), np.arange(2), "Too few rows"),
        (np.ones((5, 0)), np.arange(5), "no candidate"),
        (np.ones((5, 2, 2)), np.arange(5), "not a table"),
        (np.full((5, 2), np.inf), np.arange(5), "'x0' is inf in row 1"),
        (table(), table().y, "holds the response"),
        (table()[["a"]], table().y[::-1], "another order"),
    ],
)
def test_bad_arrays_get_their_cause(X, y, message):
    with pytest.raises(InputError, match=message):
        design_of_arrays(X, y)


def test_a_single_series_is_one_candidate():
    assert design_of_arrays(table().a, table().y).terms.names == ("a",)


def test_clean_arrays_never_load_pandas():
    code = """import sys, numpy as np
from varsel.data.design import design_of_arrays
design_of_arrays(np.eye(4), np.arange(4)).recipe.cut(["x1"]).formula()
sys.exit("pandas" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_wide_frame_is_copied_once():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1200, 2001))).add_prefix("x")
    frame = frame.astype({"x7": "float32", "x9": "Float64"}).copy().assign(g=["a", "b"] * 600)
    design_of("x1 ~ x2", frame)
    tracemalloc.start()
    design = design_of("x1000 ~ .", frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * design.sample.x.nbytes
    expected = frame.drop(columns=["x1000", "g"]).to_numpy(float)
    np.testing.assert_array_equal(design.sample.x[:, :-1], expected)


def test_a_design_outlives_changes_to_the_frame():
    frame = table()
    design = design_of("y ~ a + offset(b)", frame, weights="c")
    frame.loc[:, ["y", "a", "b", "c"]] = 0.0
    fresh = design_of("y ~ a + offset(b)", table(), weights="c")
    for name in ("x", "y", "weights", "offset"):
        np.testing.assert_array_equal(getattr(design.sample, name), getattr(fresh.sample, name))

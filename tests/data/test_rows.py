import numpy as np
import pandas as pd
import pytest
from tables import table

from varsel.data.design import design_of, design_of_arrays
from varsel.errors import InputError
from varsel.families import resolve_family

BINOMIAL, POISSON = resolve_family("binomial"), resolve_family("poisson")


@pytest.mark.parametrize("seed", range(20))
def test_rows_and_advice_agree_with_dropna(seed):
    rng = np.random.default_rng(seed)
    frame = table(200, seed)
    frame = frame.mask(rng.random(frame.shape) < rng.choice([0, 0.02, 0.3], frame.shape[1]))
    design = design_of("y ~ .", frame, incomplete="drop")
    assert design.rows.tolist() == frame.dropna().index.tolist()
    assert design.usage.missing == {k: v for k, v in frame.isna().sum().items() if v}
    if advice := design.usage.recovery:
        without = design_of("y ~ .", frame, exclude=advice.columns, incomplete="drop").usage
        assert without.rows_used == len(design.rows) + advice.rows and "y" not in advice.columns
    else:
        assert len(design.rows) > 0.9 * frame.y.count()


def test_the_account_names_the_costly_columns():
    frame = table(100)
    frame.loc[:39, ["a", "b"]], frame.loc[50, "c"], frame.loc[60, "y"] = np.nan, np.nan, np.nan
    usage = design_of("y ~ .", frame, incomplete="drop").usage
    assert usage.sentences() == [
        "58 of 100 rows used: 42 left out for missing values in a (40), b (40), c (1) and y (1)."
    ]
    assert "a and b" in usage.warnings()[0] and "recover 40 rows" in usage.warnings()[0]


def test_gaps_in_unused_columns_cost_nothing():
    frame = table().assign(a=[np.nan, np.inf] * 30)
    assert design_of("y ~ . - a", frame).usage.rows_used == 60


def test_no_complete_row_names_the_columns():
    frame = table().assign(a=[np.nan, 1.0] * 30, b=[1.0, np.nan] * 30)
    with pytest.raises(InputError, match=r"Too few rows: 0.* a \(30\) and b \(30\).*recover"):
        design_of("y ~ .", frame, incomplete="drop")


@pytest.mark.parametrize("weights", ["w", "w * 1", lambda t: t.w, lambda t: t.w.tolist()])
def test_rows_of_zero_weight_do_not_count(weights):
    frame = table().assign(w=[0, 1, 2.5] * 20)
    frame.loc[0, "g"] = "south"
    design = design_of("y ~ g", frame, weights=weights(frame) if callable(weights) else weights)
    assert design.sample.weights.tolist() == [1, 2.5] * 20
    assert (design.usage.rows_used, design.usage.weightless) == (40, 20)
    assert design.terms.column_names == ("g[north]", "g[west]")


def test_weights_offsets_and_trials_are_no_candidates():
    frame = table().assign(s=[0, 1] * 30)
    design = design_of("s ~ .", frame, weights=frame.c, offset="b", trials="k", family=BINOMIAL)
    assert design.terms.names == ("y", "a", "f", "g")


def changed(column, value, dtype=float):
    frame = table().astype({column: dtype})
    frame.loc[6, column] = value
    return frame


@pytest.mark.parametrize(
    ("frame", "formula", "options", "message"),
    [
        (changed("a", np.inf), "y ~ .", {}, r"'a' is inf in row 7 \(index 6\)"),
        (changed("a", -np.inf, object), "y ~ .", {}, "'a' is -inf in row 7"),
        (changed("y", np.inf).set_index("g"), "y ~ a", {}, "'y' is inf in the row with index '"),
        (changed("c", -1), "y ~ a", {"weights": "c"}, "'c' is -1 in row 7 .* zero or more"),
        (table(), "y ~ a", {"weights": "cc"}, "Did you mean 'c'"),
        (table(), "y ~ a", {"weights": [1, 2]}, "each of the 60 rows"),
        (table().assign(y=3), "y ~ .", {}, "'y' is constant"),
        (table(2), "y ~ a", {}, "Too few rows: 2"),
        (table(0), "y ~ .", {}, "Too few rows: 0"),
        (table().assign(y=np.nan), "y ~ .", {}, r"missing values in y \(60\)"),
        (table(), "f ~ a", {}, """'f' is not a number.*`family="binomial"`"""),
        (table(), "f ~ a", {"family": POISSON}, "not a number"),
        (table(), "g ~ a", {"family": BINOMIAL}, "3 levels.*`event`"),
        (table(), "f ~ a", {"family": BINOMIAL, "event": "yess"}, "Did you mean 'yes'"),
        (table().assign(f="no"), "f ~ a", {"family": BINOMIAL}, "constant"),
        (table(), "k ~ a", {"family": BINOMIAL}, "'k' is [23] in row .*`trials`"),
        (changed("k", -2), "k ~ a", {"family": POISSON}, "'k' is -2 in row 7"),
        (changed("k", 99), "k ~ a", {"family": BINOMIAL, "trials": "c + 3"}, "'k' is 99 in row 7"),
        (changed("c", 0), "k ~ a", {"family": POISSON, "exposure": "c"}, "row 7 .*'c' is 0"),
        (table(), "k ~ a", {"exposure": "c"}, "log link"),
        (table(), "k ~ a", {"trials": "c"}, "binomial"),
        (table(), "cbind(k, c) ~ a", {}, "binomial"),
    ],
)
def test_bad_rows_get_their_cause(frame, formula, options, message):
    with pytest.raises(InputError, match=message):
        design_of(formula, frame, **options)


@pytest.mark.parametrize(
    ("values", "event", "named"),
    [
        (["Yes", "No"], None, "Yes"),
        (["case", "control"], "case", "case"),
        ([True, False], None, "True"),
        ([False, True], False, "False"),
        ([2, 1], None, "2"),
        ([1.0, -1.0], None, "1"),
        ([1, 0], None, "1"),
        (pd.Categorical(["dead", "well"], ["well", "dead"]), None, "dead"),
    ],
)
def test_the_event_is_named(values, event, named):
    frame = table().assign(y=pd.Series(values).iloc[[0, 1] * 30].array)
    design = design_of("y ~ a", frame, family=BINOMIAL, event=event)
    assert design.sample.y.tolist() == [1, 0] * 30
    assert f"The event is {named!r}." in design.usage.sentences()
    arrays = design_of_arrays(frame[["a"]], frame.y, family=BINOMIAL, event=event)
    assert arrays.sample.y.tolist() == [1, 0] * 30


def test_successes_out_of_trials_in_either_spelling():
    frame = table().assign(s=[0, 1, 3] * 20, misses=[0, 3, 0] * 20, n=[0, 4, 3] * 20)
    paired = design_of("cbind(s, misses) ~ a", frame, family=BINOMIAL)
    counted = design_of("s ~ a", frame, family=BINOMIAL, trials="n")
    for sample in (paired.sample, counted.sample):
        assert sample.y.tolist() == [0.25, 1] * 20 and sample.trials.tolist() == [4, 3] * 20


def test_exposure_is_an_offset_by_its_logarithm():
    frame = table()
    design = design_of("k ~ .", frame, family=POISSON, exposure="c")
    np.testing.assert_allclose(design.sample.offset, np.log(frame.c))
    np.testing.assert_allclose(design.recipe.cut([]).offset({"c": [np.e]}), [1])


def test_shares_with_trials_are_not_taken_for_counts():
    frame = table().assign(n=[8, 40, 5] * 20, s=[2, 0, 5] * 20).assign(share=lambda t: t.s / t.n)
    shares = design_of("share ~ a", frame, family=BINOMIAL, trials="n")
    assert shares.sample.y.tolist() == [0.25, 0, 1] * 20 and shares.response == "share"
    with pytest.raises(InputError, match=r"12.5 in row 1 .*Divide percentages"):
        design_of("I(50 * share) ~ a", frame, family=BINOMIAL, trials="n")


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(p > 0 | q > 0)", [1, 1, 1, 1, 0, None, 1, None, None]),
        ("I(p & q)", [1, 0, None, 0, 0, 0, None, 0, None]),
        ("I(!(p == 1 & q != 0))", [0, 1, None, 1, 1, 1, None, 1, None]),
        ("ifelse(p, q, 5)", [1, 0, None, 5, 5, 5, None, None, None]),
    ],
)
def test_logic_has_three_values_as_in_r(term, expected):
    cells = [1, 0, np.nan]
    frame = table(9).assign(p=np.repeat(cells, 3), q=cells * 3)
    design, expected = design_of(f"y ~ {term}", frame, incomplete="drop"), np.array(expected, float)
    assert design.rows.tolist() == np.flatnonzero(expected >= 0).tolist()
    np.testing.assert_array_equal(design.recipe.matrix(frame)[:, 0], expected)


def test_a_spline_of_a_count_with_many_zeros_keeps_the_knots_that_it_can():
    frame = table().assign(k=[0] * 36 + list(range(1, 25)))
    x = design_of("y ~ ns(k, df=4)", frame).sample.x
    np.testing.assert_allclose(x, design_of("y ~ ns(k, knots=9.25)", frame).sample.x)

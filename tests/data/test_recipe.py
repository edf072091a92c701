import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import table

from varsel import ModelSpace, load
from varsel.data.design import design_of
from varsel.errors import InputError
from varsel.families import resolve_family

FORMULAS = [
    "log(c) ~ a * g + I(b^2) + I(k^-1) + I((3e6 * k)^3 / 1e20)",
    "y ~ 0 + g + f + a:g",
    "y ~ poly(a, 3) + poly(b, 2, raw=TRUE):f + scale(c) + I(k - mean(k))",
    "y ~ bs(a, df=5) + ns(c, 3) + ns(b, 1)",
    "y ~ relevel(g, 'west') + C(k, Treatment(2)) + I(f == 'yes') + ifelse(a > 0 & b > 0, c, 0)",
    "I(y - a) ~ log(c, base=2) + I(g %in% c('east', 'west')) + I(-a^2) + I((-2)^k) + factor(b > 0)",
]


def saved(space, folder):
    space.fit().save(folder / "model.json")
    return load(folder / "model.json").recipe


@pytest.mark.parametrize("formula", FORMULAS)
def test_each_term_alone_gives_its_training_columns_on_any_rows(formula, tmp_path):
    frame = table()
    space = ModelSpace(formula, frame)
    design = space.design
    for term, name in enumerate(design.terms.names):
        recipe = pickle.loads(pickle.dumps(saved(space, tmp_path).cut([name])))
        own = design.terms.columns([term])
        rows = recipe.matrix(frame[recipe.columns].iloc[[7, 2]])
        np.testing.assert_allclose(rows, design.sample.x[np.ix_([7, 2], own)], rtol=1e-13)
        assert recipe.layout()[1] == tuple(design.terms.column_names[j] for j in own)


@pytest.mark.parametrize("formula", FORMULAS)
def test_statsmodels_fits_the_same_model_from_the_formula(formula):
    design = design_of(formula, table())
    x = design.sample.x[:, ~design.terms.spare]
    x = sm.add_constant(x) if design.sample.intercept else x
    theirs = smf.ols(design.recipe.formula(), table()).fit()
    np.testing.assert_allclose(theirs.fittedvalues, sm.OLS(design.sample.y, x).fit().predict())


@pytest.mark.parametrize("formula", ["f ~ a + g", "cbind(k, floor(c)) ~ a + g"])
def test_statsmodels_reads_a_binomial_response(formula):
    design = design_of(formula, table(), family=resolve_family("binomial"))
    model = smf.glm(design.recipe.formula(), table(), family=sm.families.Binomial())
    np.testing.assert_allclose(model.endog, design.sample.y)


@given(st.lists(st.text(min_size=3, max_size=6), min_size=2, max_size=2, unique=True))
@settings(derandomize=True, max_examples=30, deadline=None)
def test_any_name_survives_saving_and_statsmodels(tmp_path_factory, names):
    frame = table(12)[["y", "a"]].set_axis(names, axis=1)
    space = ModelSpace(data=frame, response=names[0], squares=True)
    design, recipe = space.design, saved(space, tmp_path_factory.mktemp("names"))
    np.testing.assert_array_equal(recipe.matrix(frame), design.sample.x)
    np.testing.assert_allclose(smf.ols(design.recipe.formula(), frame).exog[:, 1:], design.sample.x)


def test_a_cut_recipe_says_nothing_of_other_terms():
    recipe = design_of("y ~ a + g + bs(c)", table()).recipe.cut(["a"])
    assert recipe.columns == ["a"]
    assert not recipe.coding.levels and not recipe.coding.learned


def test_a_row_with_a_gap_is_kept_as_nan():
    recipe = design_of("y ~ a + g + offset(b)", table()).recipe
    new = {"a": [1, None, 3], "g": ["west", "east", None], "b": [4, 5, 6]}
    np.testing.assert_array_equal(recipe.matrix(new), [[1, 0, 1], [np.nan] * 3, [np.nan] * 3])
    np.testing.assert_array_equal(recipe.offset(new), [4, np.nan, np.nan])
    assert recipe.matrix(table(0)).shape == (0, 3)


@pytest.mark.parametrize("code", [2, 2.0, "2"])
def test_a_level_is_known_in_any_type(code):
    recipe = design_of("y ~ factor(k)", table()).recipe
    assert recipe.matrix({"k": code}).tolist() == [[1, 0]] and recipe.factors == ["k"]
    assert recipe.matrix(pd.Series({"k": code})).tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"c": [1, 1], "g": ["east", "south"]}, "'g' is 'south' in row 2 .* never saw"),
        ({"c": [1]}, "needs 'g'"),
        ({"c": [0], "g": ["east"]}, r"log\(c\) has no finite value"),
        ({"c": [np.inf], "g": ["east"]}, "'c' is inf"),
        ({"c": ["big"], "g": ["east"]}, "'c' is 'big'"),
    ],
)
def test_bad_new_rows_get_their_cause(new, message):
    with pytest.raises(InputError, match=message):
        design_of("y ~ log(c) + g", table()).recipe.matrix(new)


def test_a_bare_array_is_read_by_position(tmp_path):
    frame = table()
    recipe = saved(ModelSpace.from_arrays(frame[["a", "b", "c"]], frame.y), tmp_path).cut(["c"])
    assert recipe.matrix(np.array([[1, 2, 3]])).tolist() == [[3]]
    with pytest.raises(InputError, match="4 columns, and the model was chosen from 3"):
        recipe.matrix(np.ones((1, 4)))

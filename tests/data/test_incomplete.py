import numpy as np
import pandas as pd
import pytest
from tables import columns, table

from varsel import ModelSpace, load
from varsel.data.design import design_of
from varsel.errors import InputError


def holed(frame, share, names, seed=0):
    gaps = np.random.default_rng(seed).random((len(frame), len(names))) < share
    return frame.assign(**frame[names].mask(gaps))


@pytest.mark.parametrize(("lost", "used"), [(10, 90), (11, 100)])
def test_rows_are_kept_once_dropping_them_costs_over_a_tenth(lost, used):
    frame = table(120)
    frame.loc[: lost - 1, "a"], frame.loc[100:, "y"] = np.nan, np.nan
    design = design_of("y ~ .", frame, incomplete="auto")
    assert design.usage.rows_used == used and (design.incomplete is None) == (used == 90)
    assert design_of("y ~ .", frame, incomplete="drop").usage.rows_used == 100 - lost
    assert design_of("y ~ .", frame, incomplete="impute").usage.imputed == {"a": lost}


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ .^2",
        "y ~ 0 + g + log(c):f + I(a * b) + poly(a, 2, raw=TRUE)",
        "y ~ relevel(g, 'west') + g:a + factor(k) + I(f == 'no') + factor(b > 0)",
        "y ~ k + factor(k):a",
    ],
)
def test_the_true_values_filled_in_give_the_complete_design(formula):
    whole = table(100)
    frame = holed(whole, 0.2, list("abckfg"))
    incomplete = design_of(formula, frame, incomplete="impute").incomplete
    truth = np.column_stack(
        [
            whole[name].astype(str).map(levels.index) if levels else whole[name]
            for name, levels in ((name, incomplete.levels.get(name)) for name in incomplete.names)
        ]
    )
    gaps = frame[list(incomplete.names)].isna()
    np.testing.assert_array_equal(incomplete.values, np.where(gaps, np.nan, truth))
    expected = design_of(formula, whole).sample.x
    np.testing.assert_allclose(incomplete.sample(truth).x, expected)
    rows = np.array([7, 7, 2, 50])
    np.testing.assert_allclose(incomplete.take(rows).sample(truth[rows]).x, expected[rows])
    known = ~incomplete.gaps
    np.testing.assert_allclose(incomplete.placeholder.x[known], expected[known])
    assert incomplete.gaps.any(axis=1).tolist() == gaps.any(axis=1).tolist()


def test_a_response_a_weight_or_an_offset_is_never_imputed():
    frame = holed(table(100), 0.2, list("yabc"))
    design = design_of("y ~ a + offset(b)", frame, weights="c", incomplete="impute")
    assert design.rows.tolist() == frame[["y", "b", "c"]].dropna().index.tolist()


def test_a_mostly_empty_number_is_set_aside_unless_named():
    frame = holed(table(100), 0.8, ["a"])
    design = design_of("y ~ .", frame)
    assert design.usage.set_aside == {"a": "mostly empty"} and design.usage.rows_used == 100
    assert "a" in design_of("y ~ . + a", frame).terms.names
    assert "a" in design_of("y ~ .", frame.assign(y=frame.y.mask(frame.a.isna()))).terms.names
    with pytest.raises(InputError, match="'a' has no value"):
        design_of("y ~ a + b", frame.assign(a=np.nan), incomplete="auto")


@pytest.mark.parametrize("pool", [[None, "", "heated", None, " ", "plain"], ["x", "x", None]])
def test_a_usual_blank_or_the_only_other_value_is_a_level(pool, tmp_path):
    frame = table().assign(pool=np.resize(pool, 60))
    filled = frame.assign(pool=frame.pool.fillna("").str.strip().replace("", "(blank)"))
    space = ModelSpace("y ~ a * pool", frame)
    pd.testing.assert_frame_equal(columns(space.design), columns(design_of("y ~ a * pool", filled)))
    assert "Empty cells are a level of pool." in space.design.usage.sentences()
    space.fit().save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    np.testing.assert_allclose(model.predict(frame), space.fit().predict(filled))
    assert model.predict({"a": 0, "pool": None})[0] == model.coefficients.estimate.iloc[0]
    streamed = ModelSpace("y ~ a * pool", frame, stream=True).fit()
    np.testing.assert_allclose(streamed.predict(frame), model.predict(frame))


def test_a_narrowed_design_regains_the_rows_that_other_terms_cost():
    frame = holed(table(100), 0.2, list("abg"))
    narrowed = design_of("y ~ .", frame, incomplete="drop").narrowed(["a", "f"])
    expected = design_of("y ~ a + f", frame.dropna(subset="a"))
    pd.testing.assert_frame_equal(columns(narrowed), columns(expected))

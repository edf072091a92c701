"""Absorbed factors, against the same models with dummy columns."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from r_answers import tables
from statsmodels.api import families

import varsel
from varsel import InputError, ModelSpace
from varsel.model.absorbed.factors import Factors

PANEL = tables("clusters")["panel"]
PANEL = PANEL.assign(c=np.random.RandomState(0).randn(len(PANEL)), w=PANEL.w / 150)
SLOPES = ["a", "c"]
FACTORS = [["firm"], ["year", "firm"], ["firm", "year", "region"]]
RESPONSES = {"gaussian": "y", "poisson": "count"}


def both(family, factors, terms="a + c + kind", frame=PANEL, **options):
    """The space that absorbs the factors, the one that is made to hold them, and their names."""
    formula, dummies = f"{RESPONSES[family]} ~ {terms}", [f"C({name})" for name in factors]
    absorbed = ModelSpace(formula, frame, family=family, absorb=factors, **options)
    spelled = " + ".join([formula, *dummies])
    return absorbed, ModelSpace(spelled, frame, family=family, include=dummies, **options), dummies


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10**6), st.lists(st.integers(1, 25), min_size=1, max_size=4), st.booleans())
def test_the_sweep_rank_and_leverages_are_those_of_dense_algebra(seed, counts, weighted):
    for few in 0, 10**6:
        with mock.patch("varsel.model.absorbed.factors._FEW_CELLS", few):
            check_against_dense_algebra(np.random.RandomState(seed), 40, counts, weighted)


def check_against_dense_algebra(random, n, counts, weighted):
    codes = np.column_stack([random.randint(count, size=n) for count in counts])
    weights = random.lognormal(size=n) if weighted else np.ones(n)
    dummies = np.hstack(
        [np.eye(count)[column] for count, column in zip(counts, codes.T, strict=True)]
    )
    scaled = dummies * np.sqrt(weights)[:, None]
    inverse = np.linalg.pinv(scaled, 1e-10)
    targets = random.randn(3, n)
    factors, swept = Factors(codes), targets.copy()
    effects = factors.sweep(swept, weights if weighted else None)
    expected = targets - (dummies @ inverse @ (targets * np.sqrt(weights)).T).T
    np.testing.assert_allclose(swept, expected, atol=1e-10)
    np.testing.assert_allclose(factors.at(effects[0]), targets[0] - expected[0], atol=1e-10)
    assert factors.rank == np.linalg.matrix_rank(dummies)
    np.testing.assert_allclose(factors.leverages(weights), (scaled @ inverse).diagonal(), atol=1e-9)


def test_levels_joined_in_one_long_chain_converge():
    rows = np.arange(6000)
    factors = Factors(np.column_stack([rows // 3, (rows + 1) // 6]))
    swept = np.random.RandomState(0).randn(2, len(rows))
    factors.sweep(swept, None)
    assert abs(factors.sums(swept[1])).max() < 1e-10


def test_many_rows_are_swept_in_batches_to_the_same_result(monkeypatch):
    whole = both("gaussian", ["firm", "year"])[0].fit(SLOPES)
    for module in "factors", "within":
        monkeypatch.setattr(f"varsel.model.absorbed.{module}.WORTH_THREADS", 1)
    monkeypatch.setattr("varsel.model.absorbed.within._BLOCK", 50)
    batched = both("gaussian", ["firm", "year"])[0].fit(SLOPES)
    np.testing.assert_allclose(batched.predict(PANEL), whole.predict(PANEL), rtol=1e-10)


@pytest.mark.parametrize("factors", FACTORS, ids=len)
@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gaussian", {}),
        ("gaussian", {"weights": "w", "offset": "b", "cov": "HC1"}),
        ("gaussian", {"cov": "HC3"}),
        ("poisson", {"dispersion": 1}),
        ("poisson", {"offset": "I(c / 5)", "cov": "HC2"}),
    ],
)
def test_a_fit_equals_that_with_dummies(family, options, factors):
    options = dict(options)
    terms = "a + c + kind" + (f" + offset({options.pop('offset')})" if "offset" in options else "")
    absorbed, spelled, dummies = both(family, factors, terms, **options)
    ours, theirs = absorbed.fit(["a", "c", "kind"]), spelled.fit(["a", "c", "kind", *dummies])
    slopes = ours.coefficients.iloc[1:]
    pd.testing.assert_frame_equal(slopes, theirs.coefficients.loc[slopes.index], rtol=1e-8, atol=0)
    assert ours.residual_df == theirs.residual_df
    for name in "aic", "bic", "loglik":
        assert ours.criteria[name] == pytest.approx(theirs.criteria[name], rel=1e-10)
    np.testing.assert_allclose(ours.predict(PANEL), theirs.predict(PANEL), rtol=1e-8)
    columns = [".fitted", ".hat", ".std.resid"]
    np.testing.assert_allclose(ours.augment()[columns], theirs.augment()[columns], atol=1e-8)


@pytest.mark.parametrize("family", RESPONSES)
def test_searches_choose_as_with_dummies(family):
    absorbed, spelled, dummies = both(family, ["firm", "year"])
    for search in "best", "backward", "stepwise":
        ours, theirs = absorbed.select(search, "aic"), spelled.select(search, "aic")
        assert ours.terms + dummies == theirs.terms


def test_overdispersed_counts_get_quasi_poisson_errors():
    frame = PANEL.assign(count=np.round(5 * PANEL.amount))
    fit = both("poisson", ["firm"], "a + c", frame)[0].fit(SLOPES)
    expected = smf.glm("count ~ a + c + C(firm)", frame, family=families.Poisson())
    expected = expected.fit(scale="X2", tol=1e-13)
    np.testing.assert_allclose(fit.coefficients.std_error[SLOPES], expected.bse[SLOPES], rtol=1e-7)


def test_levels_whose_counts_are_all_zero_change_no_slope():
    frame = PANEL.assign(count=PANEL["count"] * (PANEL.firm > 3))
    fit, rest = (
        ModelSpace("count ~ a + c", rows, family="quasipoisson", absorb=["firm", "year"]).fit(
            SLOPES
        )
        for rows in (frame, frame[frame.firm > 3])
    )
    pd.testing.assert_frame_equal(fit.coefficients.loc[SLOPES], rest.coefficients.loc[SLOPES])
    assert fit.predict(frame)[frame.firm <= 3].max() < 1e-50
    assert "all zero" in str(fit)


def test_separation_is_reported():
    frame = PANEL.assign(never=1.0 * ((PANEL["count"] == 0) & (PANEL.c > 1)))
    space = ModelSpace("count ~ a + never", frame, family="poisson", absorb=["firm", "year"])
    assert "no finite estimate" in space.fit(["a", "never"]).estimate.trouble
    assert space.fit(["a"]).estimate.trouble is None


def test_effects_within_clusters_cost_no_degrees_of_freedom():
    fit = ModelSpace("y ~ a + c", PANEL, absorb="firm", cluster="firm").fit(SLOPES)
    within = PANEL[["y", *SLOPES]] - PANEL.groupby("firm")[["y", *SLOPES]].transform("mean")
    expected = smf.ols("y ~ a + c", within).fit(cov_type="cluster", cov_kwds={"groups": PANEL.firm})
    np.testing.assert_allclose(fit.coefficients.std_error[SLOPES], expected.bse[SLOPES], rtol=1e-9)
    assert fit.criteria["within_r2"] == pytest.approx(expected.rsquared)
    assert fit.criteria["overall_r2"] == pytest.approx(
        smf.ols("y ~ a + c + C(firm)", PANEL).fit().rsquared
    )
    assert "within R²" in str(fit)
    assert fit.coefficients.std_error.iloc[0] == pytest.approx(expected.resid.std() / 360**0.5, 0.1)


@pytest.mark.parametrize("family", RESPONSES)
def test_what_the_factors_explain_is_set_aside(family):
    frame = PANEL.assign(age=1e6 + PANEL.b + PANEL.year / 7, tenure=PANEL.a + 1e3 * PANEL.year)
    space = ModelSpace(
        f"{RESPONSES[family]} ~ a + b + age + tenure", frame, family=family, absorb=["firm", "year"]
    )
    choice = space.best(0.001)
    assert choice.terms in (["a"], ["tenure"])
    assert "explain them fully: b, age" in " ".join(str(choice).split())


@pytest.mark.parametrize("cluster", [None, "firm"])
@pytest.mark.parametrize("family", RESPONSES)
def test_every_check_takes_it_and_a_saved_model_predicts(family, cluster, tmp_path):
    frame = PANEL.assign(firm="firm " + PANEL.firm.astype(str), y=PANEL.y + PANEL.a)
    space = both(family, ["firm", "year"], frame=frame, cluster=cluster)[0]
    checks = space.stability(repeats=3), space.validate(folds=3), space.average(), space.infer()
    for result in *checks, space.forward("cv", folds=3), space.lasso("aic"):
        assert "a" in result.terms
    (choice := space.best()).save(tmp_path / "model.json")
    new = frame.tail(5).assign(year=[*frame.year.tail(5)[:4], np.nan])
    predicted = varsel.load(tmp_path / "model.json").predict(new)
    np.testing.assert_allclose(predicted[:4], choice.predict(frame).tail(5)[:4], rtol=1e-12)
    assert np.isnan(predicted.iloc[4])


@pytest.mark.parametrize("family", RESPONSES)
def test_shrunken_and_averaged_predictions_have_the_effects(family):
    space = both(family, ["firm", "year"])[0]
    for model in space.lasso(alpha=0.05), space.average():
        errors = PANEL[RESPONSES[family]] - model.predict(PANEL)
        assert (
            max(errors.groupby(PANEL[name]).sum().abs().max() for name in ("firm", "year")) < 1e-6
        )


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("yes ~ a", {"family": "binomial", "absorb": "firm"}, "gaussian and poisson"),
        ("y ~ a", {"absorb": "row"}, "fit all 360 rows"),
    ],
)
def test_what_cannot_be_absorbed_is_refused(formula, options, message):
    with pytest.raises(InputError, match=message):
        ModelSpace(formula, PANEL.assign(row=range(len(PANEL))), **options)

"""Tests of whole terms, weights of models, averaged intervals and exported tables."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from reference import data

import varsel
from varsel.show.cells import columns


def test_anova_is_type_two():
    formula, frame = "y ~ x0 + g * x1 + g * h", data("mixed")
    ours = varsel.ModelSpace(formula, frame).fit().anova()
    theirs = sm.stats.anova_lm(smf.ols(formula, frame).fit(), typ=2).loc[ours.index]
    np.testing.assert_allclose(ours, theirs[["df", "F", "PR(>F)"]])


def test_anova_of_a_logistic_model_is_walds():
    formula, frame = "y ~ x0 + g", data("events")
    ours = varsel.ModelSpace(formula, frame, family="binomial").fit().anova()
    theirs = smf.logit(formula, frame).fit(disp=0).wald_test_terms(scalar=True).table
    np.testing.assert_allclose(ours[["chi2", "p"]], theirs.loc[ours.index].iloc[:, :2], 1e-6)


def test_given_models_get_akaike_weights():
    space, models = (
        varsel.ModelSpace("y ~ .", data("numbers")),
        (["x0"], ["x0", "x1"], ["x0", "x1", "x2"]),
    )
    aicc = np.array([space.fit(model).criteria["aicc"] for model in models])
    table = space.compare(*models).table
    np.testing.assert_allclose(table["delta"], aicc - aicc.min())
    np.testing.assert_allclose(table["weight"], np.exp(-aicc / 2) / np.exp(-aicc / 2).sum())


def test_an_averaged_interval_holds_the_spread_within_and_between_models():
    frame = data("numbers")
    average = varsel.ModelSpace("y ~ .", frame).average("best", "aic", top=4)
    weights, new = average.models["weight"].to_numpy(), frame.head(3)
    fits = [smf.ols(f"y ~ {' + '.join(terms)}", frame).fit() for terms in average.models["terms"]]
    each = [fit.get_prediction(new) for fit in fits]
    means, errors = np.array([[p.predicted_mean, p.se_mean] for p in each]).transpose(1, 0, 2)
    spread = np.sqrt(weights @ (errors**2 + (means - weights @ means) ** 2))
    table = average.predict(new, "confidence")
    np.testing.assert_allclose(table["upper"], weights @ means + 1.98 * spread, rtol=2e-3)
    coefficients = average.coefficients
    reach = (coefficients["upper"] - coefficients["estimate"]) / coefficients["std_error"]
    np.testing.assert_allclose(reach, 1.98, rtol=2e-3)


def test_a_spline_is_drawn_as_the_curve_that_predicts():
    frame = data("mixed")
    choice = varsel.ModelSpace("y ~ ns(x0, 3) + g", frame, include=["ns(x0, 3)", "g"]).best()
    curve, levels = choice.plot("effects").axes
    x, y = curve.lines[0].get_data()
    typical = pd.DataFrame({"x0": x, "g": frame["g"].mode()[0]})
    np.testing.assert_allclose(y, choice.predict(typical))
    assert [label.get_text() for label in levels.get_xticklabels()] == ["a", "b", "c"]


def test_ratios_of_very_different_sizes_keep_four_digits():
    [cells] = columns(pd.DataFrame({"odds_ratio": [2.1e-9, 1.0208682421, 35.5]}))
    assert cells.cells == ["2.100e-09", "1.021", "35.50"]


def test_names_stay_text_in_markdown_and_latex():
    frame = data("numbers").rename(columns={"x0": r"a|b_1 \input{x} 5% <b>"})
    choice = varsel.ModelSpace(data=frame, response="y").best()
    assert r"| a\|b\_1 \\input{x} 5% \<b\> | " in choice.to_markdown()
    assert r"a$|$b\_1 \textbackslash{}input\{x\} 5\% $<$b$>$ & " in choice.to_latex()
    assert choice.to_latex().isascii()

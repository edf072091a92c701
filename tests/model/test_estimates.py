"""Selection on another program's coefficients and covariance."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from varsel import InputError, ModelSpace


def rows(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(200, 4)) + rng.normal(size=(200, 1)), columns=[*"abcd"])
    frame["g"], frame["site"] = rng.choice([*"pqr"], 200), np.arange(200) // 5
    noise = rng.normal(size=200) + rng.normal(size=40).repeat(5)
    return frame.assign(y=0.3 * frame["a"] + 0.15 * frame["b"] + 0.4 * (frame["g"] == "q") + noise)


@pytest.mark.parametrize("seed", range(5))
def test_the_choice_from_gee_is_that_of_every_wald_test_in_statsmodels(seed):
    fit = smf.gee("y ~ a + b + c + d + g", "site", rows(seed)).fit()
    names = fit.params.index

    def aic(kept):
        dropped = ~names.str[0].isin([*kept, "I"])
        tested = np.eye(len(names))[dropped]
        wald = fit.wald_test(tested, use_f=False, scalar=True).statistic if dropped.any() else 0
        return wald + 2 * np.sum(~dropped)

    best = min((kept for size in range(6) for kept in combinations("abcdg", size)), key=aic)
    choice = ModelSpace.from_estimates(fit.params, fit.cov_params(), 200).best("aic")
    assert choice.optimal and sorted(choice.terms) == list(best)


def test_from_least_squares_a_submodel_has_the_coefficients_of_its_refit():
    full, refit = (smf.ols(f"y ~ {right}", rows(0)).fit() for right in ("a + b + c + d", "a + c"))
    space = ModelSpace.from_estimates(full.params, full.cov_params(), 200)
    assert_allclose(space.fit(["a", "c"]).coefficients["estimate"], refit.params)


@pytest.mark.parametrize("search", ["best", "forward", "backward", "stepwise", "lasso"])
def test_a_mixed_model_goes_through_every_search_without_its_variances(search):
    fit = smf.mixedlm("y ~ a + b + c + d", (frame := rows(1)), groups=frame["site"]).fit()
    space = ModelSpace.from_estimates(fit.params, fit.cov_params(), 200)
    assert list(space.terms) == [*"abcd"]
    assert "a" in getattr(space, search)().terms
    with pytest.raises(InputError, match="needs rows"):
        space.stability(search)


@pytest.mark.parametrize(
    ("covariance", "words"),
    [([[1, 0.5], [0, 1]], "not symmetric"), ([[1, 2], [2, 1]], "definite"), (np.eye(3), "2 × 2")],
)
def test_a_bad_covariance_is_named(covariance, words):
    with pytest.raises(InputError, match=words):
        ModelSpace.from_estimates([1.0, 2.0], covariance, 50)

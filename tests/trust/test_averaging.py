import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import softmax
from trust_cases import frame_of, penalised, simulated, subsets, with_ones

from varsel import InputError, ModelSpace


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_every_figure_matches_an_average_of_statsmodels_fits(family):
    X, y = simulated(p=4, family=family)
    result = ModelSpace.from_arrays(X, y, family=family).average("best", "aic")
    model = sm.OLS if family == "gaussian" else sm.Logit
    fits = [model(y, with_ones(X, subset)).fit(disp=0) for subset in subsets(4)]
    weights = softmax([-fit.aic / 2 for fit in fits])
    values, errors = np.zeros((2, 16, 5))
    for row, (subset, fit) in enumerate(zip(subsets(4), fits, strict=True)):
        at = row, [0, *(j + 1 for j in subset)]
        values[at], errors[at] = fit.params, fit.bse
    mean, importance = weights @ values, weights @ (values != 0)

    assert result.coverage == 1
    np.testing.assert_allclose(result.models["weight"], np.sort(weights)[::-1], 1e-6)
    np.testing.assert_allclose(result.importance.sort_index(), importance[1:], 1e-6)
    spread = np.sqrt(weights @ (errors**2 + (values - mean) ** 2))
    table = result.coefficients.drop(columns=["lower", "upper"])
    np.testing.assert_allclose(table.T, [mean, spread, mean / importance], 1e-6)
    np.testing.assert_allclose(result.predict(X), weights @ [fit.predict() for fit in fits], 1e-6)


def true_coverage(space, result, criterion, max_size):
    terms = space.problem.terms
    models = [s for s in subsets(len(terms)) if len(s) <= max_size]
    models = [s for s in models if terms.with_parents(s + space.problem.forced) == s]
    # Subsets with the same span are one model, which the smallest of them stands for.
    x, distinct = space.problem.sample.x, {}
    for subset in models:
        design = np.column_stack([np.ones(len(x)), x[:, terms.columns(subset)]])
        projection = design @ np.linalg.lstsq(design, np.sin(np.arange(len(x))))[0]
        distinct.setdefault(round(projection @ projection, 8), []).append(subset)
    spellings = [{tuple(terms.names_of(s)) for s in same} for same in distinct.values()]
    models = [same[0] for same in distinct.values()]
    names = [tuple(terms.names_of(subset)) for subset in models]
    weights = softmax([-space.fit(model).criteria[criterion] / 2 for model in names])
    return weights @ [not same.isdisjoint(result.models["terms"]) for same in spellings]


@pytest.mark.parametrize("seed", range(24))
def test_coverage_is_never_overstated(seed, monkeypatch):
    """With few nodes allowed, dependent columns, factors, interactions and constraints."""
    rng = np.random.default_rng(seed)
    monkeypatch.setattr("varsel.trust.coverage._ROTATED_CELLS", rng.choice([1, 1e4, 1e6]))
    monkeypatch.setattr("varsel.trust.coverage._MOST_REFITS", rng.choice([1, 30]))
    family = "poisson" if seed % 4 == 3 else "gaussian"
    frame = frame_of(*simulated(seed, p=4, family=family)).assign(g=rng.choice(list("abc"), 80))
    formula = ["y ~ .", "y ~ . + I(x0 + x1)", "y ~ . + x0:g + x1:x2"][seed % 3]
    space = ModelSpace(formula, frame, family=family, include=["x3"] * (seed % 2))
    criterion, max_size = rng.choice(["aic", "aicc", "bic", "ebic"]), rng.choice([3, 10])
    search = rng.choice(["best", "best", "forward"])
    result = space.average(search, criterion, top=rng.choice([1, 3, 8]), max_size=max_size)
    truth = true_coverage(space, result, criterion, max_size)
    assert 0 < result.coverage <= truth + 1e-9


@pytest.mark.parametrize("options", [{"top": 5}, {"within": 2}, {"search": "backward"}])
def test_coverage_is_exact_in_a_small_space(options):
    X, y = simulated(p=9)
    result = ModelSpace.from_arrays(X, y).average(criterion="aic", **options)
    weights = softmax([-penalised(X, y, subset, 2) / 2 for subset in subsets(9)])
    kept = [tuple(int(name[1:]) for name in terms) for terms in result.models["terms"]]
    assert result.coverage == pytest.approx(sum(weights[subsets(9).index(s)] for s in kept))


def test_a_criterion_without_weights_is_refused():
    with pytest.raises(InputError, match="no model weights"):
        ModelSpace.from_arrays(*simulated()).average("best", "adj_r2")

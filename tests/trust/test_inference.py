import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from trust_cases import (
    best_by_bic,
    frame_of,
    least_squares,
    simulated,
    study_of,
    subsets,
    with_ones,
)

from varsel import InputError, ModelSpace
from varsel.trust.resampling import Draws


def test_scheffe_intervals_follow_the_textbook():
    X, y = simulated()
    result = ModelSpace.from_arrays(X, y).infer(method="scheffe", level=0.9)
    fit, full = (sm.OLS(y, with_ones(X, m)).fit() for m in (best_by_bic(X, y), range(6)))
    errors = fit.bse[1:] * np.sqrt(full.scale / fit.scale)
    reach = np.sqrt(6 * stats.f.ppf(0.9, 6, 73)) * errors
    table = result.coefficients
    np.testing.assert_allclose(table["lower"], fit.params[1:] - reach)
    np.testing.assert_allclose(table["p"], stats.f.sf((fit.params[1:] / errors) ** 2 / 6, 6, 73))
    np.testing.assert_allclose(table["ordinary_upper"], fit.conf_int(0.1)[1:, 1])


def test_posi_for_orthogonal_columns_is_the_largest_of_independent_normals():
    X, y = simulated(n=20_000, p=8)
    X = np.linalg.qr(X - X.mean(axis=0)).Q
    result = ModelSpace.from_arrays(X, y).infer("forward", method="posi")
    assert result.kind == "posi"
    assert result.multiplier == pytest.approx(stats.norm.isf((1 - 0.95 ** (1 / 8)) / 2), rel=0.01)


@pytest.mark.parametrize(
    ("dependent", "forced", "max_size"), [(False, (), 6), (True, (), 6), (False, (0, 1), 3)]
)
def test_posi_matches_a_direct_simulation(dependent, forced, max_size):
    X, y = simulated(n=25)
    if dependent:
        X[:, 2] = X[:, 0] - X[:, 1]
    centred = X - X.mean(axis=0)
    models = [s for s in subsets(6) if 0 < len(s) <= max_size and set(forced) <= set(s)]
    models = [s for s in models if np.linalg.matrix_rank(centred[:, s]) == len(s)]
    directions = np.vstack([np.linalg.pinv(centred[:, s])[len(forced) :] for s in models])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    rng, df = np.random.default_rng(1), 18 + dependent
    largest = np.abs(directions @ rng.normal(size=(25, 40_000))).max(axis=0)
    expected = np.quantile(largest / np.sqrt(rng.chisquare(df, 40_000) / df), 0.95)
    space = ModelSpace.from_arrays(X, 3 * X[:, 0] + y, include=[f"x{j}" for j in forced])
    result = space.infer(method="posi", max_size=max_size)
    assert result.multiplier == pytest.approx(expected, rel=0.015)


@pytest.mark.parametrize("correlation", [0.3, 0.9])
def test_local_search_finds_the_constant_that_enumeration_does(correlation):
    rng, p = np.random.default_rng(2), 13
    lags = np.abs(np.subtract.outer(range(p), range(p)))
    X = rng.normal(size=(5000, p)) @ np.linalg.cholesky(correlation**lags).T
    upper, draws = np.linalg.qr(X - X.mean(axis=0)).R, rng.normal(size=(p, 4000))
    largest = np.zeros(4000)
    for subset in subsets(p)[1:]:
        duals = np.linalg.pinv(upper[:, subset])
        t = duals / np.linalg.norm(duals, axis=1, keepdims=True) @ draws
        largest = np.maximum(largest, np.abs(t).max(axis=0))
    result = ModelSpace.from_arrays(X, X[:, 0] + rng.normal(size=5000)).infer(method="posi")
    assert result.multiplier == pytest.approx(np.quantile(largest, 0.95), rel=0.02)


def test_forced_dummies_cost_nothing_and_ratios_are_kept():
    X, y = simulated(n=3000, p=8, family="binomial")
    frame = frame_of(X, y).assign(site=[f"s{row % 30}" for row in range(3000)])
    plain = ModelSpace("y ~ . - site", frame, family="binomial").infer("forward")
    forced = ModelSpace("y ~ .", frame, family="binomial", include="site").infer("forward")
    assert forced.multiplier == pytest.approx(plain.multiplier, rel=0.02)
    table = forced.coefficients
    reach = (table["upper"] - table["estimate"]) / table["std_error"]
    assert reach.filter(like="site").between(1.95, 2.3).all()
    np.testing.assert_allclose(table["ratio_upper"], np.exp(table["upper"]))


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_split_selects_on_some_rows_and_estimates_on_the_others(family):
    X, y = simulated(n=160, family=family)
    space = ModelSpace.from_arrays(X, y, family=family)
    result = space.infer("forward", method="split", fraction=0.4, seed=2)
    first = np.isin(range(160), Draws(study_of(space, 2), "subsample", 0.4).rows(0))
    assert first.sum() == 64
    assert result.terms == ModelSpace.from_arrays(X[first], y[first], family=family).forward().terms
    design = with_ones(X[~first], [int(name[1:]) for name in result.terms])
    fit = (sm.OLS if family == "gaussian" else sm.Logit)(y[~first], design).fit(disp=0)
    np.testing.assert_allclose(result.coefficients[["lower", "upper"]], fit.conf_int(), 1e-6)


def test_a_split_in_time_estimates_on_the_later_rows():
    X, y = simulated()
    result = ModelSpace("y ~ . - t", frame_of(X, y).assign(t=range(80)), index="t").infer(
        method="split"
    )
    expected = least_squares(X[40:], y[40:], best_by_bic(X[:40], y[:40]))
    np.testing.assert_allclose(result.coefficients["estimate"], expected)


def test_on_noise_only_the_adjusted_intervals_cover():
    rng = np.random.default_rng(0)
    X, covered = rng.normal(size=(50, 6)), {"ordinary_": [], "": []}
    for _ in range(100):
        space = ModelSpace.from_arrays(X, rng.normal(size=50))
        table = space.infer("forward", "aic", method="scheffe").coefficients
        for kind, hits in covered.items():
            hits += list(table[kind + "lower"] * table[kind + "upper"] < 0)
    assert np.mean(covered["ordinary_"]) < 0.8
    assert np.mean(covered[""]) > 0.95


def test_the_method_follows_what_the_data_allows():
    many, wide = (ModelSpace.from_arrays(*simulated(n=80, p=p)) for p in (40, 100))
    default, scheffe = (many.infer("forward", method=method) for method in (None, "scheffe"))
    assert (default.kind, wide.infer("forward").kind) == ("posi", "split")
    assert default.multiplier < 0.7 * scheffe.multiplier
    with pytest.raises(InputError, match="too few rows"):
        wide.infer("forward", method="simultaneous")
    with pytest.raises(InputError, match="`level`"):
        many.infer(level=95)

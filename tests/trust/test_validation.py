import numpy as np
import pytest
import statsmodels.api as sm
from trust_cases import best_by_bic, frame_of, least_squares, simulated, with_ones

from varsel import InputError, ModelSpace
from varsel.folds import k_fold, time_ordered


def by_hand(X, y, splits):
    """The mean squared errors of the selection, the full model and the null model."""
    errors = []
    for train, test in splits:
        models = best_by_bic(X[train], y[train]), range(X.shape[1]), ()
        fitted = [with_ones(X[test], m) @ least_squares(X[train], y[train], m) for m in models]
        errors.append((y[test] - fitted) ** 2)
    return np.hstack(errors).mean(axis=1)


def test_errors_match_a_loop_that_selects_in_each_fold():
    X, y = simulated(p=5)
    space = ModelSpace.from_arrays(X, y)
    result = space.validate(folds=6, repeats=2, seed=4)
    errors = by_hand(X, y, k_fold(80, 6, 4) + k_fold(80, 6, 5))
    np.testing.assert_allclose(result.table["honest_error"], errors)
    assert result.honest_r2 == pytest.approx(1 - errors[0] / errors[2])
    fit = sm.OLS(y, with_ones(X, best_by_bic(X, y))).fit()
    assert result.apparent_r2 == pytest.approx(fit.rsquared)
    assert result.table["apparent_error"]["selection"] == pytest.approx(fit.ssr / 80)


def test_groups_are_read_on_the_rows_used():
    X, y = simulated(p=4)
    frame = frame_of(X, y).assign(clinic=[f"c{row // 10}" for row in range(80)])
    frame.loc[:2, "y"] = np.nan
    result = ModelSpace("y ~ . - clinic", frame).validate(folds=4, group_by="clinic")
    splits = k_fold(77, 4, groups=np.arange(3, 80) // 10)
    np.testing.assert_allclose(result.table["honest_error"], by_hand(X[3:], y[3:], splits))


def test_a_forecast_is_validated_only_from_its_past():
    X, y = simulated(p=4)
    frame = frame_of(X, y).assign(t=range(80)).sample(frac=1, random_state=0)
    result = ModelSpace("y ~ x0 + x1 + x2 + x3", frame, lead=2, index="t").validate(folds=4)
    errors = by_hand(X[:-2], y[2:], time_ordered(78, 4, gap=1))
    np.testing.assert_allclose(result.table["honest_error"], errors)


def test_a_count_model_is_judged_by_its_weighted_deviance_with_the_offset():
    X, y = simulated(p=3, family="poisson")
    weights, offset = np.random.default_rng(1).uniform(0.5, 1.5, (2, 80))
    space = ModelSpace.from_arrays(
        X, y, family="poisson", weights=weights, offset=offset, weight_kind="precision"
    )
    family, design, total = sm.families.Poisson(), sm.add_constant(X), 0
    for train, test in k_fold(80, 5):
        fit = sm.GLM(
            y[train], design[train], family, offset[train], var_weights=weights[train]
        ).fit()
        total += family.deviance(
            y[test], fit.predict(design[test], offset=offset[test]), weights[test]
        )
    table = space.validate("forward", folds=5).table
    assert table["honest_error"]["full"] == pytest.approx(total / weights.sum())


def test_streamed_rows_give_the_same_table(tmp_path):
    frame = frame_of(*simulated()).assign(w=np.arange(80) % 3 + 1)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    streamed = ModelSpace("y ~ .", tmp_path / "rows.csv", weights="w", stream=True)
    options = {"folds": 5, "repeats": 2, "seed": 1}
    expected = ModelSpace("y ~ .", frame, weights="w").validate(**options).table
    np.testing.assert_allclose(streamed.validate(**options).table, expected, atol=1e-9)
    with pytest.raises(InputError, match="streamed"):
        streamed.stability()


def test_pure_noise_flatters_only_the_apparent_r2():
    rng = np.random.default_rng(0)
    space = ModelSpace.from_arrays(rng.normal(size=(100, 50)), rng.normal(size=100))
    result = space.validate("stepwise", "aic")
    assert result.apparent_r2 > 0.2
    assert result.honest_r2 < 0


def test_the_name_of_a_rare_level_does_not_change_the_error():
    frame = frame_of(*simulated(p=3))
    frame["y"] += 5 * (np.arange(80) % 2)
    results = [
        ModelSpace("y ~ .", frame.assign(g=[rare, *(["m", "n"] * 40)[1:]])).validate("forward")
        for rare in "az"
    ]
    np.testing.assert_allclose(*(result.table for result in results), atol=1e-9)
    assert results[0].tally.lost_level == 1


def test_too_many_folds_are_refused():
    with pytest.raises(InputError, match="at most the 80 rows"):
        ModelSpace.from_arrays(*simulated()).validate(folds=81)

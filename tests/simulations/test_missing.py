"""Selection and intervals under multiple imputation. Run this file for the manual's figures."""

import numpy as np
import pandas as pd
import pytest

from varsel import InputError, ModelSpace

REAL, LACKING, COMPLETE = ["x0", "x1", "x2"], ["x3", "x4", "x5"], ["x6", "x7", "x8"]
SLOPE = {"gaussian": 0.4, "binomial": 0.8}
FAMILIES = pytest.mark.parametrize("family", SLOPE)


def table(rng, family, n):
    x = rng.normal(size=(n, 9)) + 0.5 * rng.normal(size=(n, 1))
    eta = SLOPE[family] * (x[:, 0] + x[:, 1] - x[:, 2])
    y = eta + rng.normal(size=n) if family == "gaussian" else 1.0 * (eta > rng.logistic(size=n))
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def trial(seed, family, n=400, **options):
    """x0 and x1 lack a third of their cells, mostly where y is high. Some noise lacks half."""
    rng = np.random.default_rng(seed)
    frame = table(rng, family, n)
    chance = 1 / (1 + np.exp(0.8 - (frame.y - frame.y.mean()) / frame.y.std()))
    frame[REAL[:2]] = frame[REAL[:2]].mask(rng.random((n, 2)) < chance.to_numpy()[:, None])
    frame[LACKING] = frame[LACKING].mask(rng.random((n, 3)) < 0.5)
    formula = "y ~ " + " + ".join([*REAL, *LACKING, *COMPLETE])
    return ModelSpace(formula, frame, family=family, include="x0", seed=seed, **options)


def outcomes(family, runs, **options):
    """For each run: the noise chosen by AIC and by BIC, coverage, and the error on new rows."""
    new, rows = table(np.random.default_rng(10**6), family, 2000), []
    for seed in range(runs):
        try:
            space = trial(seed, family, **options)
        except InputError:  # Now and then the complete rows have only one outcome.
            continue
        choice, liberal = space.best("bic"), space.best("aic").terms
        lower, upper = choice.fit.coefficients.loc["x0", ["lower", "upper"]]
        rows.append(
            {
                "real": np.isin(REAL, choice.terms).mean(),
                "lacking": np.isin(LACKING, choice.terms).mean(),
                "complete": np.isin(COMPLETE, choice.terms).mean(),
                "lacking by aic": np.isin(LACKING, liberal).mean(),
                "complete by aic": np.isin(COMPLETE, liberal).mean(),
                "covered": lower < SLOPE[family] < upper,
                "error": ((choice.predict(new) - new.y) ** 2).mean(),
            }
        )
    return pd.DataFrame(rows).mean()


@FAMILIES
def test_imputing_chooses_honestly_and_beats_complete_rows(family):
    found = outcomes(family, 30, imputations=8)
    assert found["lacking by aic"] < 0.157 + 3 * 0.038  # AIC's rate on complete noise, and chance
    assert found["lacking"] < 0.08 and found["real"] > 0.95
    assert found["covered"] >= 0.83
    assert found["error"] < outcomes(family, 10, incomplete="drop")["error"]


def test_intervals_hold_where_few_donors_serve_many_gaps():
    """Nearly half of x is missing, and nearly all of it where y is highest."""
    fits = []
    for seed in range(300):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=300)
        y = 0.6 * x + rng.normal(size=300)
        frame = pd.DataFrame({"x": np.where(rng.logistic(size=300) < y - 0.3, np.nan, x), "y": y})
        fits.append(
            ModelSpace("y ~ x", frame, imputations=10, seed=seed).fit().coefficients.loc["x"]
        )
    fits = pd.DataFrame(fits)
    assert 0.92 < ((fits.lower < 0.6) & (fits.upper > 0.6)).mean() < 0.98


if __name__ == "__main__":
    for family in SLOPE:
        imputed, dropped = outcomes(family, 1000), outcomes(family, 200, incomplete="drop")
        print(family, pd.DataFrame({"imputed": imputed, "dropped": dropped}).round(3), sep="\n")

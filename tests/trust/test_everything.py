"""Every check, with every search and family, from Python and from the command."""

import json

import numpy as np
import pytest
from trust_cases import frame_of, simulated

from varsel import InputError, ModelSpace, load
from varsel.cli import main

CHECKS = {"stability": {"repeats": 4}, "validate": {"folds": 3}, "average": {"top": 9}, "infer": {}}


@pytest.mark.parametrize("search", ["best", "forward", "backward", "stepwise", "lasso"])
@pytest.mark.parametrize(
    "family", ["gaussian", "binomial", "poisson", "gamma", "negative_binomial"]
)
def test_each_check_starts_from_the_choice_of_its_search(family, search):
    frame = frame_of(*simulated(n=150, p=3, family=family)).assign(g=list("abc") * 50)
    space = ModelSpace("y ~ .", frame, family=family)
    terms = space.select(search).terms
    for check, options in CHECKS.items():
        result = getattr(space, check)(search, threads=1, **options)
        assert "x0" in terms == json.loads(result.to_json())["terms"]
        assert result.notes == () or check == "infer"


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("check", CHECKS)
def test_an_empty_choice_can_be_shown(check, intercept):
    X, y = np.hsplit(np.random.default_rng(3).normal(size=(200, 3)), [2])
    space = ModelSpace.from_arrays(X, y[:, 0], intercept=intercept)
    result = getattr(space, check)("forward", 50, **CHECKS[check])
    assert result.terms == []
    assert "(none)" in str(result)
    if check != "validate":
        assert result.plot()._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("check", CHECKS)
def test_the_command_gives_the_same_as_python(check, tmp_path, capsys):
    frame = frame_of(*simulated()).round(4)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    options = CHECKS[check] | {"search": "backward", "p_remove": 0.2, "seed": 5}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    assert main([check, str(tmp_path / "rows.csv"), "--response", "y", "--json", *flags]) == 0
    expected = getattr(ModelSpace("y ~ .", frame), check)(**options).to_json()
    assert json.loads(capsys.readouterr().out) == json.loads(expected)


def separated():
    x = np.random.default_rng(0).normal(size=(60, 2))
    return ModelSpace.from_arrays(x, x[:, 0] > 0, family="binomial")


def test_the_checks_keep_firths_fit():
    space = separated()
    choice = space.best(firth=True)
    slope = choice.fit.coefficients["estimate"]["x0"]
    stability = space.stability(choice, repeats=5)
    assert stability.coefficients["chosen"]["x0"] == pytest.approx(slope)
    assert stability.tally.troubled == 0
    assert space.average(choice, top=1).coefficients["estimate"]["x0"] == pytest.approx(slope)
    assert space.infer(choice).coefficients["estimate"]["x0"] < 2 * slope
    table = space.validate("best", firth=True, folds=3).table
    assert table["apparent_error"]["selection"] == pytest.approx(
        choice.fit.criteria["deviance"] / 60
    )
    with pytest.raises(InputError, match="cannot make Firth"):
        choice.to_statsmodels()


def test_a_separated_repeat_is_not_counted_as_cut_short():
    tally = separated().stability(repeats=5, time_limit=None).tally
    assert (tally.troubled, tally.unproved) == (5, 0)


def test_an_impossible_prediction_is_explained():
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(0, 1, 39), -3)
    y = np.append(rng.gamma(50, 1 / 50, 39) / (1 + 3 * x[:-1]), 2)
    space = ModelSpace.from_arrays(x[:, None], y, family="gamma", link="inverse", include="x0")
    assert any("cannot have" in note for note in space.validate(folds=4).notes)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_ridge_with_more_columns_than_rows_prints_predicts_and_saves(family, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 120))
    y = X[:, :30].sum(axis=1)
    choice = ModelSpace.from_arrays(X, y > 0 if family == "binomial" else y, family=family)
    choice = choice.ridge(alpha=0.1)
    choice.save(tmp_path / "ridge.json")
    loaded = load(tmp_path / "ridge.json")
    eta = choice.shrunken.iloc[0] + X @ choice.shrunken.iloc[1:]
    np.testing.assert_allclose(loaded.predict(X), choice.fit.family.mean(eta))
    assert "no standard errors" in str(loaded)
    assert choice.tidy()["p.value"].isna().all() and loaded.to_json() == choice.to_json()
    with pytest.raises(InputError, match="no intervals"):
        choice.predict(X, "confidence")

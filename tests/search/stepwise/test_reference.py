"""Through the public interface, against R's `step` and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import reference
import statsmodels.api as sm

import varsel
from varsel.folds import k_fold


def parts(term):
    return sorted(term.split(":"))


@pytest.mark.parametrize("answer", reference.answers("step"))
def test_the_path_terms_and_criterion_of_r(answer):
    space = varsel.ModelSpace(answer["formula"], reference.data(answer["data"]), convention="step")
    name = "stepwise" if answer["direction"] == "both" else answer["direction"]
    choice = space.select(name, answer["criterion"])
    steps = choice.steps
    moves = [
        ("+" if a == "add" else "-", parts(t))
        for a, t in zip(steps.action, steps.term, strict=True)
    ]
    assert moves[1:] == [(move[0], parts(move[2:])) for move in answer["moves"]]
    assert sorted(map(parts, choice.terms)) == sorted(map(parts, answer["terms"]))
    assert list(steps[answer["criterion"]]) == pytest.approx(answer["step_criterion"], rel=1e-9)
    assert choice.fit.criteria["rss"] == pytest.approx(answer["deviance"], rel=1e-9)


def test_names_with_spaces_reach_the_log_and_missing_rows_stay_out():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 3)), columns=["floor area", "a + b", "gappy"])
    frame["y"] = frame["floor area"] + frame["a + b"] / 2 + rng.normal(size=60) / 9
    frame.loc[:9, "gappy"] = np.nan
    steps = varsel.ModelSpace("y ~ .", frame, incomplete="drop").forward(max_size=2).steps
    assert list(steps.term[1:]) == ["floor area", "a + b"]
    assert steps.rss[0] == pytest.approx(49 * frame.y[10:].var())


@pytest.mark.parametrize("lead", [1, 3])
def test_a_forecast_is_validated_only_on_what_was_known(lead):
    rng = np.random.default_rng(lead)
    x = rng.normal(size=60 + lead)
    y = np.roll(x, lead) + rng.normal(size=len(x)) / 2
    frame = pd.DataFrame({"day": np.arange(len(x)), "x": x, "y": y}).sample(frac=1, random_state=0)
    choice = varsel.ModelSpace("y ~ x", frame, lead=lead, index="day").forward("cv", folds=3)
    errors = []
    for first in (30, 40, 50):
        known, test = slice(first - lead + 1), slice(first, first + 10)
        line = np.polyfit(x[known], y[lead:][known], 1)
        errors.append((y[lead:][test] - np.polyval(line, x[test])) ** 2)
    assert choice.table.cv[1] == pytest.approx(np.mean(errors))


def test_a_generalised_model_is_cross_validated_by_deviance():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, 3))
    y = rng.poisson(np.exp(0.6 * x[:, 1] - 0.4 * x[:, 2]))
    choice = varsel.ModelSpace.from_arrays(x, y, family="poisson").stepwise("cv", folds=3)
    design, family = sm.add_constant(x[:, 1:]), sm.families.Poisson()
    deviance = sum(
        family.deviance(
            y[test], sm.GLM(y[train], design[train], family).fit().predict(design[test])
        )
        for train, test in k_fold(120, 3)
    )
    assert list(choice.steps.term[1:3]) == ["x1", "x2"]
    assert choice.table.cv[2] == pytest.approx(deviance / 120)

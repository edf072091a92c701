import numpy as np
import pandas as pd
import pytest
from tables import table

from varsel import ModelSpace
from varsel.data.design import design_of, design_of_arrays
from varsel.errors import InputError
from varsel.families import resolve_family

LEAK = "a function of the response"


def wages(rows=300, seed=0):
    frame = table(rows, seed)
    return frame.assign(y=np.exp(3 + 0.4 * frame.a + 0.3 * frame.y).round(2))


@pytest.mark.parametrize(
    "restate",
    [
        np.log,
        lambda y: np.log10(y).round(2),
        lambda y: (y / 1000).astype("float32"),
        lambda y: -np.sqrt(y),
        lambda y: y.rank(ascending=False),
        lambda y: np.tanh(y / 40),
        lambda y: np.log(y).mask(y.index % 7 == 0),
        lambda y: y > 18,
        lambda y: pd.qcut(y, 4, labels=["low", "middle", "high", "top"]).astype(str),
    ],
)
@pytest.mark.parametrize("formula", ["y ~ .", "log(y) ~ .^2"])
def test_a_function_of_the_response_is_set_aside(restate, formula):
    design = design_of(formula, wages().assign(other=lambda t: restate(t.y)))
    assert design.usage.set_aside == {"other": LEAK}
    assert design.terms.names == design_of(formula, wages()).terms.names


@pytest.mark.parametrize("frame", [wages(20), wages().sort_values("y")])
def test_an_exact_transform_is_found_in_few_or_sorted_rows(frame):
    design = design_of("y ~ .", frame.assign(other=np.log(frame.y).round(5)))
    assert design.usage.set_aside == {"other": LEAK}


def test_a_copy_of_a_yes_or_no_is_set_aside_but_not_what_separates_it():
    frame = table().assign(refused=lambda t: 1 * (t.f == "no"), score=lambda t: t.refused * 9 + t.a)
    design = design_of("f ~ .", frame, family=resolve_family("binomial"))
    assert design.usage.set_aside == {"refused": LEAK}


@pytest.mark.parametrize("rows", [15, 40, 120, 1000])
def test_honest_strong_predictors_stay(rows):
    rng = np.random.default_rng(rows)
    for _ in range(10):
        x, noise, time = rng.normal(size=rows), rng.normal(size=rows), np.arange(rows)
        cases = [(x, 3 * x + 0.02 * noise), (x > 0, 8 * (x > 0) + noise)]
        cases += [(time, np.cumsum(np.exp(noise))), (time % 5, time % 5 + 0.05 * noise)]
        for cause, y in cases:
            assert not design_of("y ~ .", {"y": y, "x": cause, "z": noise}).usage.set_aside


def test_an_exact_predictor_stays_if_named_or_alone_or_in_arrays_or_with_a_lead():
    frame = wages().assign(other=lambda t: 2 * t.y)
    assert "other" in design_of("y ~ . + other", frame).terms.names
    assert "other" in design_of("y ~ .", frame, include="other").terms.names
    assert "other" in design_of("y ~ .", frame[["y", "other"]]).terms.names
    assert "other" in design_of("y ~ .", frame, lead=1).terms.names
    assert "other" in design_of_arrays(frame[["a", "other"]], frame.y).terms.names


@pytest.mark.parametrize("name", ["zip", "ZipCode", "home_zip_code", "postal code", "PLZ"])
def test_a_postcode_is_a_factor(name):
    design = design_of("y ~ .", table().assign(**{name: 60_601 + np.arange(60) % 6}))
    assert f"{name}[60602]" in design.terms.column_names


@pytest.mark.parametrize(
    ("name", "is_identifier"),
    [
        ("ACCTNUM", True),
        ("customerid", True),
        ("zip", True),
        ("patid", True),
        ("rownames", True),
        ("idcase", True),
        ("number", False),
        ("idle", False),
        ("platinum", False),
        ("paid", False),
    ],
)
def test_a_name_whose_words_run_together(name, is_identifier):
    values = np.random.default_rng(0).permutation(90_000)[:60]
    assert (
        name in design_of("y ~ .", table().assign(**{name: values})).terms.names
    ) != is_identifier


def test_too_many_levels_are_set_aside_unless_named():
    frame = table(9000).assign(product=[f"p{i % 3000}" for i in range(9000)])
    assert design_of("y ~ .", frame).usage.set_aside == {"product": "over 2,000 levels"}
    with pytest.raises(InputError, match="3,000, and the limit is 2,000"):
        design_of("y ~ a + product", frame)


@pytest.mark.parametrize("column", ["y", "c"])
@pytest.mark.parametrize("codes", [[-999], [9999], [-99.9], [98, 99], [-100]])
def test_a_code_for_a_missing_value_is_named_with_both_remedies(column, codes):
    frame = table()
    frame.loc[:5, column] = np.resize(codes, 6)
    with pytest.raises(InputError, match=rf"'{column}'.*{codes[0]}.*`missing=.*`not_missing="):
        design_of("y ~ .", frame)
    assert design_of("y ~ .", frame, not_missing=codes).usage.rows_used == 60


def test_a_code_in_one_of_many_candidates_sets_it_aside_with_a_warning():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 15))).add_prefix("x")
    frame.loc[:4, "x3"] = -999
    choice = ModelSpace("x0 ~ .", frame).forward()
    assert "x3 (holds -999)" in str(choice) and "not_missing" in str(choice)
    with pytest.raises(InputError, match="-999"):
        design_of("x0 ~ . + x3", frame)


@pytest.mark.parametrize(
    "values",
    [
        np.arange(40, 100),
        [1, 2, 999] + [3] * 57,
        [0, 99] * 30,
        [92, 95, 99] * 20,
        np.arange(60) * 5 - 200,
    ],
)
def test_a_number_among_its_neighbours_is_no_code(values):
    assert "x" in design_of("y ~ .", table().assign(x=values)).terms.names

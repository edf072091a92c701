import tracemalloc

import numpy as np
import pandas as pd
import pytest
from tables import columns, table

from varsel import ModelSpace
from varsel.data.design import design_of
from varsel.errors import InputError


def parents(design):
    terms = design.terms
    return {terms.names[term]: terms.names_of(each) for term, each in terms.parents.items()}


def test_an_interaction_needs_every_part_that_is_a_candidate():
    design = design_of("y ~ a + b + g:a + a:b:g", table())
    assert parents(design) == {"g:a": ["a"], "a:b:g": ["a", "b", "g:a"]}
    assert parents(design_of("y ~ a * b", table(), hierarchy=False)) == {}


def test_squares_and_interactions_equal_the_formula_that_spells_them():
    frame = table()[["y", "a", "g"]].assign(on=[0, 1] * 30)
    design = design_of(None, frame, response="y", squares=True, interactions=True)
    spelled = design_of("y ~ a + g + on + I(a^2) + (a + g + on)^2", frame)
    pd.testing.assert_frame_equal(columns(design), columns(spelled))
    assert parents(design) == parents(spelled) | {"I(a^2)": ["a"]}


@pytest.mark.parametrize(
    ("exclude", "left"),
    [
        ("c", ("a", "b", "a:b")),
        ("log(c)", ("a", "b", "a:b")),
        (["a:b", "b:log(c)"], ("a", "b", "log(c)", "a:log(c)")),
    ],
)
def test_exclusions(exclude, left):
    design = design_of("y ~ a + b + log(c)", table(), interactions=True, exclude=exclude)
    assert design.terms.names == left


def test_a_group_is_one_term_with_its_spare_columns_last():
    groups = {"both": ["b:g", "c"], "place": ["a", "g"]}
    design = design_of("y ~ a + b * g + c + c:k", table(), groups=groups)
    assert design.terms.names == ("place", "b", "both", "c:k")
    assert design.terms.starts.tolist() == [0, 3, 4, 8, 9]
    assert design.terms.column_names[4:8] == ("c", "b:g[north]", "b:g[west]", "b:g[east]")
    assert parents(design) == {"both": ["place", "b"], "c:k": ["place", "b", "both"]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude": "aa"}, "Did you mean 'a'"),
        ({"categorical": "kk"}, "Did you mean 'k'"),
        ({"groups": {"x": ["a", "bb"]}}, "Did you mean 'b'"),
        ({"groups": {"x": ["a"], "z": ["a", "b"]}}, "'a' is in two groups"),
        ({"groups": {"c": ["a", "b"]}}, "name of another term"),
        ({"groups": {"x": []}}, "no terms"),
        ({"groups": [["a", "b"]]}, "gives each group a name"),
        ({"groups": {"x": ["a", "c:k"], "z": ["c", "a:b"]}}, "each hold a part"),
    ],
)
def test_bad_options_get_their_cause(options, message):
    with pytest.raises(InputError, match=message):
        design_of("y ~ a * b + c * k", table(), **options)


def wide():
    return pd.DataFrame(np.ones((5, 1000))).add_prefix("x").assign(y=range(5))


def coded():
    rows = np.arange(100_000)
    return pd.DataFrame({"y": rows, "a": rows % 9000, "b": rows % 8999, "c": rows % 50_000})


@pytest.mark.parametrize(
    ("make", "formula", "options", "message"),
    [
        (wide, "y ~ .^2", {}, "interactions: 499,500"),
        (wide, "y ~ .^99", {}, "interactions"),
        (wide, "y ~ . * . * .", {}, "interactions"),
        (wide, "y ~ .", {"interactions": True}, "interactions"),
        (wide, "y ~ " + "*".join(f"x{j}" for j in range(40)), {}, "variables in one interaction"),
        (wide, "y ~ " + "(" * 5000 + "x1" + ")" * 5000, {}, "nested brackets"),
        (wide, "y ~ I(" + "-" * 5000 + "x1)", {}, "parts in one expression"),
        (wide, "y ~ poly(x1, 1e9, raw=TRUE)", {}, "from 1 to 100"),
        (coded, "y ~ factor(c)", {}, r"levels seen in 'factor\(c\)'"),
        (coded, "y ~ factor(c / 2)", {}, "levels seen"),
        (coded, "y ~ factor(a %% 90):factor(b %% 90)", {}, "columns for .factor"),
        (coded, "y ~ " + "+".join(f"factor({x} %% 1900)" for x in "abc"), {}, "rows by 5,700"),
    ],
    ids=range(12),
)
def test_limits_are_refused_before_the_memory_is_taken(make, formula, options, message):
    frame = make()
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            design_of(formula, frame, **options)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


def test_options_name_columns_in_any_letter_case():
    frame = table().assign(when=np.arange(60)[::-1])
    options = {"weights": "c", "index": "when", "categorical": "k", "exclude": "b", "include": "f"}
    options |= {"response": "y", "groups": {"pair": ["a", "g"]}}
    plain = ModelSpace(data=frame, **options).best(signs={"k": 1})
    upper = ModelSpace(data=frame.rename(columns=str.upper), **options).best(signs={"k": 1})
    assert upper.fit.criteria == pytest.approx(plain.fit.criteria)
    assert upper.predict(frame).tolist() == pytest.approx(plain.predict(frame).tolist())


def test_a_name_that_two_columns_could_have_is_not_guessed():
    frame = table().rename(columns={"a": "Dose", "b": "DOSE"})
    with pytest.raises(InputError, match="Unknown column or term 'dose'"):
        design_of("y ~ .", frame, exclude="dose")
    fit = ModelSpace("y ~ Dose + DOSE", frame).fit()
    with pytest.raises(InputError, match="'Dose'"):
        fit.predict(frame.drop(columns="Dose"))


@pytest.mark.parametrize(
    ("name", "first", "is_date"), [("listed", 45_000, 1), ("earned", 31_000, 0)]
)
def test_day_numbers_under_the_name_of_an_event_are_dates(name, first, is_date):
    design = design_of("y ~ .", table().assign(**{name: first + 7 * np.arange(60)}))
    assert (name in design.usage.set_aside) == is_date

import numpy as np
import pandas as pd
import pytest
from incomplete_tables import RESPONSES, completed, formula
from r_answers import answers

from varsel import InputError, ModelSpace
from varsel.missing import work

FRAMES = completed()


@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
def test_pooling_equals_mice(family):
    space = ModelSpace.from_imputations(formula(family), FRAMES, family=family)
    table = space.fit(["a", "b", "g"]).coefficients
    for name, expected in answers("missing")[family].items():
        np.testing.assert_allclose(table[name], expected, rtol=1e-8, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("terms", [[], ["b", "g"]])
@pytest.mark.parametrize(
    ("family", "options", "firth"),
    [
        *((family, {}, False) for family in RESPONSES),
        ("binomial", {}, True),
        ("poisson", {"cov": "HC1"}, False),
    ],
)
def test_the_pooled_fit_follows_from_the_separate_fits(family, options, firth, terms, monkeypatch):
    monkeypatch.setattr(work, "_WORTH_THREADS", 0)
    # The counts are overdispersed, so the Poisson fits are by quasi-likelihood.
    frames = [frame.assign(count=frame["count"] ** 2) for frame in FRAMES]
    spaces = [ModelSpace(formula(family), frame, family=family, **options) for frame in frames]
    tables = [space.fit(terms, firth=firth).coefficients for space in spaces]
    draws, errors = (np.array([t[name] for t in tables]) for name in ("estimate", "std_error"))
    total = np.mean(errors**2, axis=0) + (1 + 1 / len(frames)) * draws.var(axis=0, ddof=1)
    space = ModelSpace.from_imputations(formula(family), frames, family=family, **options)
    pooled = space.fit(terms, firth=firth).coefficients
    np.testing.assert_allclose(pooled["estimate"], draws.mean(axis=0), rtol=1e-6)
    np.testing.assert_allclose(pooled["std_error"], total**0.5, rtol=1e-6)


def test_a_whole_term_has_the_pooled_test():
    table = ModelSpace.from_imputations("y ~ a + b + g", FRAMES).fit().anova()
    assert table.loc["g", "F"] == pytest.approx(answers("missing")["f_of_g"], rel=1e-9)
    assert table.loc["a", "p"] == pytest.approx(answers("missing")["gaussian"]["p"][1], rel=1e-8)


def test_imputations_that_agree_give_the_ordinary_search():
    pooled = ModelSpace.from_imputations(formula("gaussian"), [FRAMES[0]] * 3).best(top=10)
    plain = ModelSpace(formula("gaussian"), FRAMES[0]).best(top=10)
    assert pooled.table["terms"].tolist() == plain.table["terms"].tolist()
    np.testing.assert_allclose(pooled.table["bic"], plain.table["bic"], rtol=1e-10)


def long(number, row=None):
    original = FRAMES[0].mask(FRAMES[0] != FRAMES[1])
    parts = [frame.assign(**{number: m}) for m, frame in enumerate([original, *FRAMES])]
    return pd.concat([part.assign(**{row: part.index}) if row else part for part in parts])


def mlong():
    """Stata's style that repeats only the incomplete rows."""
    differs = np.any([(frame != FRAMES[0]).any(axis=1) for frame in FRAMES], axis=0)
    table = long("_mi_m", "_mi_id").assign(_mi_miss=0)
    return table[(table["_mi_m"] == 0) | differs[table.index]]


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (long(".imp", ".id").sample(frac=1, random_state=0), {}),
        (long("Imputation_"), {}),
        (mlong(), {}),
        (long("copy"), {"imputation_column": "copy"}),
    ],
    ids=["mice", "spss", "stata", "named"],
)
def test_a_long_file(tmp_path, table, options):
    table.drop(columns=["yes", "count", "days", "died", "grade"]).to_csv(
        path := tmp_path / "long.csv", index=False
    )
    space = ModelSpace("y ~ .", path, **options)
    assert space.n == 120 and space.terms == list("abcdg")
    found = space.fit(["a", "b", "g"]).coefficients["std_error"]
    np.testing.assert_allclose(found, answers("missing")["gaussian"]["std_error"], rtol=1e-8)
    assert "5 given imputations" in str(space.best())


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (FRAMES[:1], "two imputations or more"),
        (FRAMES[0], "list of frames"),
        ([FRAMES[0], FRAMES[1][:100]], "Imputation 2 has other rows"),
        ([FRAMES[0], FRAMES[1].drop(columns="a")], "needs 'a'"),
    ],
)
def test_bad_imputations(frames, message):
    with pytest.raises(InputError, match=message):
        ModelSpace.from_imputations("y ~ a + b", frames)


def test_an_imputed_response_is_never_a_yardstick():
    with pytest.raises(InputError, match="imputed response"):
        ModelSpace.from_imputations("y ~ a + b", FRAMES).validate(folds=2)
    assert ModelSpace.from_imputations("days ~ a + b", FRAMES).validate(folds=2).tally.used == 2

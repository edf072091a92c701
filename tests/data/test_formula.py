import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from r_answers import answers, tables
from tables import columns, table

from varsel import ModelSpace
from varsel.data.design import design_of
from varsel.errors import InputError

FORMULAS = [
    "y ~ .",
    "y ~ . - a - g",
    "y ~ . + a:b - k",
    "y ~ a * b * f * g",
    "y ~ (a + b + c + g)^3 - a:b:c",
    "y ~ .^2",
    "y ~ (a + b) * (f + g)",
    "y ~ a:g + b",
    "y ~ g / a",
    "y ~ (f + g) / a",
    "y ~ b + a %in% g",
    "y ~ f:g",
    "y ~ f + f:g",
    "y ~ 0 + a + g + f",
    "y ~ g * a - 1",
    "y ~ -1 + a + b",
    "y ~ (a + b - 1)^2",
    "y ~ log(c) + sqrt(c) + exp(-a) + log(c, 2) + log(c, base = 3)",
    "y ~ I(k^2) + I(-a^2) + I(2^-k^2) + I(a - b - c) + I(a/b * c) + I(-k%%2)",
    'y ~ I(a > 0 & !b > 0 | k == 2) + ifelse(g == "east", a, 0) + I(k %in% c(1, 3))',
    'y ~ I(g %in% c("east", "west")) + pmax(a, 0) + I(f != "no")',
    "y ~ factor(k) * a",
    'y ~ relevel(g, ref = "west") + relevel(factor(k), "2")',
    "y ~ poly(a, 4) + poly(b, 3, raw = T) + poly(c, 1)",
    "y ~ poly(a, 2) * g + poly(a, 2):poly(b, 2)",
    "y ~ bs(a) + bs(b, df = 6) + bs(c, knots = c(3, 5), degree = 2)",
    "y ~ ns(a, 4) + ns(log(c), df = 1) + ns(b, knots = c(-0.5, 0.5))",
    "y ~ scale(a) + scale(c, center = FALSE) + I((b - mean(b))^2/sd(b))",
]


@pytest.fixture(scope="module")
def r_designs(tmp_path_factory):
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    folder = tmp_path_factory.mktemp("r")
    table().to_csv(folder / "old.csv", index=False)
    new_rows().to_csv(folder / "new.csv", index=False)
    (folder / "formulas").write_text("\n".join(FORMULAS) + "\n")
    script = """
    library(splines)
    old <- read.csv("old.csv", stringsAsFactors = TRUE)
    new <- read.csv("new.csv", stringsAsFactors = TRUE)
    quoted <- function(x) paste0("[", paste(x, collapse = ","), "]")
    for (text in readLines("formulas")) {
      frame <- model.frame(as.formula(text), old)
      form <- attr(frame, "terms")
      x <- rbind(model.matrix(form, frame), model.matrix(form, model.frame(form, new)))
      x <- x[, colnames(x) != "(Intercept)"]
      labels <- encodeString(attr(form, "term.labels"), quote = '"')
      cat(quoted(c(quoted(labels), attr(form, "intercept"), quoted(sprintf("%.17g", t(x))))), "\\n")
    }"""
    (folder / "run.R").write_text(script)
    run = subprocess.run(["Rscript", "run.R"], cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return dict(zip(FORMULAS, map(json.loads, run.stdout.splitlines()), strict=True))


def new_rows():
    """They reach beyond the old rows, so splines must extrapolate."""
    return table(30, seed=1).assign(a=lambda frame: 3 * frame.a)


@pytest.mark.parametrize("formula", FORMULAS)
def test_terms_and_columns_are_those_of_r(formula, r_designs):
    labels, intercept, cells = r_designs[formula]
    design = design_of(formula, table())
    assert list(design.terms.names) == labels
    assert design.sample.intercept == intercept
    ours = np.vstack([design.sample.x, design.recipe.matrix(new_rows())])[:, ~design.terms.spare]
    theirs = np.reshape(cells, (len(ours), -1))
    rows = len(table()) if "mean(" in formula else None  # R takes a new mean from new rows
    np.testing.assert_allclose(ours[:rows], theirs[:rows], rtol=1e-9, atol=1e-11)


def test_terms_are_in_order_of_degree_and_named_as_typed():
    design = design_of("y ~ b:a + g*log( c ) + a:b + I(a**2) + C(k)", table())
    assert design.terms.names == ("g", "log( c )", "I(a**2)", "C(k)", "b:a", "g:log( c )")
    assert design_of("y ~ a + poly(b,2) - poly(b, 2)", table()).terms.names == ("a",)


def test_the_caret_is_a_power_on_whole_numbers():
    frame = table()
    assert (columns(design_of("y ~ I(k^2)", frame))["I(k^2)"] == frame.k * frame.k).all()


def test_an_interaction_spans_every_cell_without_its_main_effects():
    frame = table()
    design = design_of("y ~ a * g", frame)
    own = design.terms.columns(design.terms.subset("a:g"))
    assert [design.terms.column_names[j] for j in own] == ["a:g[north]", "a:g[west]", "a:g[east]"]
    assert design.terms.spare[own].tolist() == [False, False, True]
    np.testing.assert_array_equal(design.sample.x[:, own].sum(axis=1), frame.a)


def test_without_an_intercept_each_factor_has_all_its_levels():
    design = design_of("y ~ f + g - 1", table())
    assert design.terms.column_names == ("f[no]", "f[yes]", "g[north]", "g[west]", "g[east]")


def test_offsets_add_up():
    frame = table()
    design = design_of("y ~ a + offset(log(c)) + offset(b)", frame, offset="k")
    np.testing.assert_allclose(design.sample.offset, np.log(frame.c) + frame.b + frame.k)
    assert design.terms.names == ("a",)


def test_a_transformed_response_is_no_candidate():
    frame = table()
    design = design_of("log(c + 2.5) ~ .", frame)
    assert "c" not in design.terms.names and design.response == "log(c + 2.5)"
    np.testing.assert_allclose(design.sample.y, np.log(frame.c + 2.5))


def test_a_long_formula():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 3000))).add_prefix("x")
    assert len(design_of("x0 ~ " + " + ".join(frame.columns[1:]), frame).terms) == 2999


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ . - bb", "Unknown column 'bb'. Did you mean 'b'"),
        ("y ~ . - log(bb)", "Unknown column 'bb'"),
        ("yy ~ a", "Did you mean 'y'"),
        ("y ~ lg(c)", "Unknown function 'lg'. Did you mean 'log'"),
        ("y ~ __import__('os')", "constant"),
        ("y ~ eval(a)", "Unknown function 'eval'"),
        ("y ~ a.__class__", "Unknown column"),
        ("y ~ a + y", "cannot also explain itself"),
        ("y ~ a^2", r"write I\(a\^2\)"),
        ("y ~ a b", "backticks"),
        ("y ~ a +", "expected a name"),
        ("y ~ (a", r"expected '\)'"),
        ("y ~ 1", "no candidate terms"),
        ("y ~ a + 2", "constant"),
        ("a + b", "no response"),
        ("~ a", "no response"),
        ("y ~ a - offset(b)", "only be added"),
        ("y ~ a:offset(b)", "only be added"),
        ("y ~ log(g)", "'g' is '.*' in row 1 .* a number is needed"),
        ("y ~ log(k - 1)", r"log\(k - 1\) has no finite value in row \d+ .*'k' is 1"),
        ("y ~ sqrt(a)", "no finite value"),
        ("y ~ poly(k, 3)", "more than 3 distinct values"),
        ("y ~ poly(a, 2.5)", "whole number"),
        ("y ~ poly(a, b)", "one column"),
        ("y ~ bs(a, dof=4)", "takes one column and then df, knots, degree"),
        ("y ~ bs(a, df=2)", "at least 3"),
        ("y ~ exp(poly(a, 2))", "outermost"),
        ("y ~ relevel(g, 'wset')", "Did you mean 'west'"),
        ("y ~ C(g, Sum)", "Unknown column 'Sum'"),
        ("poly(y, 2) ~ a", "several columns"),
    ],
)
def test_a_bad_formula_gets_its_cause(formula, message):
    with pytest.raises(InputError, match=message):
        design_of(formula, table())


LEAVES = st.sampled_from(["a", "c", "k", "g", "2", "0", "'east'", "TRUE", "c(1, 2)", "df=4"])
CALLS = ["log", "I", "poly", "bs", "ns", "scale", "mean", "factor", "relevel", "offset", "c"]
CALLS += ["cbind", "ifelse", "Treatment", "Q", ""]
SIGNS = ["+", "-", "*", "/", ":", "^", "%in%", "==", "&", ","]
PHRASES = st.recursive(
    LEAVES,
    lambda inner: (
        st.builds("{}({})".format, st.sampled_from(CALLS), inner)
        | st.builds("{}({}, {})".format, st.sampled_from(CALLS), inner, inner)
        | st.builds("{} {} {}".format, inner, st.sampled_from(SIGNS), inner)
    ),
    max_leaves=5,
)
FRAME = table(20)


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.just("y") | PHRASES, PHRASES | st.text("ag.~+-:^()`' 1", max_size=8))
def test_any_text_is_a_finite_design_or_an_input_error(left, right):
    try:
        design = design_of(f"{left} ~ b + {right}", FRAME)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert np.isfinite(design.sample.x).all() and design.sample.y.shape == (20,)
        assert "~" in design.recipe.formula()


@pytest.mark.parametrize("case", answers("splines"))
def test_rcs_spans_the_splines_of_rms(case):
    frame = tables("splines")["values"].head(case["rows"])
    fit = ModelSpace(f"sin(x) ~ rcs(x, {case['knots']})", frame).fit()
    np.testing.assert_allclose(fit.predict(frame.head(12)), case["fitted"], atol=1e-9)

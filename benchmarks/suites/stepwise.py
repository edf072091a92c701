"""Stepwise searches and the lasso, from data in memory to the chosen terms."""

from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd

import varsel
from benchmarks.harness import Python, R, dataset

STEP = """
full <- lm(y ~ ., frame); scope <- list(lower = ~1, upper = formula(full))
step({start}, scope, direction = "{direction}", k = log(nobs(full)), trace = 0)
"""


def simulated(n, p, signals):
    rng = np.random.default_rng(n + p)
    X = rng.standard_normal((n, p))
    return X, X[:, rng.choice(p, signals, replace=False)].sum(axis=1) + rng.standard_normal(n)


def ours(X, y, search, criterion="bic", family="gaussian", **options):
    def call():
        return varsel.ModelSpace.from_arrays(X, y, family=family).select(
            search, criterion, **options
        )

    return Python("varsel", call, lambda choice: choice.terms)


def names(columns):
    return [f"x{column}" for column in columns]


def r_step(frame, search):
    start = "full" if search == "backward" else "lm(y ~ 1, frame)"
    code = STEP.format(start=start, direction="both" if search == "stepwise" else search)
    return R("R's step", code, {"frame": frame}, 'attr(terms(result), "term.labels")')


def by_bic(search):
    X, y = simulated(5_000, 100, 20)
    return [ours(X, y, search), r_step(pd.DataFrame(X).add_prefix("x").assign(y=y), search)]


def real(name, response, search):
    frame = dataset(name).dropna().rename(columns={response: "y"})
    return [
        Python(
            "varsel", lambda: varsel.ModelSpace("y ~ .", frame).select(search), lambda c: c.terms
        ),
        r_step(frame, search),
    ]


def sequential(cv):
    """Ten forward steps. With folds the peers rank the moves by them, and varsel the sizes."""
    X, y = simulated(5_000, 100, 10)

    def model():
        return import_module("sklearn.linear_model").LinearRegression()

    def mlxtend():
        selector = import_module("mlxtend.feature_selection").SequentialFeatureSelector
        return selector(model(), k_features=10, cv=cv).fit(X, y).k_feature_idx_

    def sklearn():
        selector = import_module("sklearn.feature_selection").SequentialFeatureSelector
        return selector(model(), n_features_to_select=10, cv=cv).fit(X, y).get_support(True)

    options = {"criterion": "cv", "folds": cv} if cv else {"criterion": "rss"}
    return [
        ours(X, y, "forward", max_size=10, **options),
        Python("mlxtend", mlxtend, names, needs="mlxtend"),
        *[Python("SequentialFeatureSelector", sklearn, names, needs="sklearn")] * bool(cv),
    ]


def estimator():
    """As a step of a pipeline. The two rank moves differently, but find the same ten columns."""
    X, y = simulated(1_000, 40, 10)
    ours, theirs = import_module("varsel.sklearn"), import_module("sklearn.feature_selection")
    model = import_module("sklearn.linear_model").LinearRegression()
    selectors = {
        "varsel": ours.SubsetSelector("forward", options={"max_size": 10}),
        "RFE": theirs.RFE(model, n_features_to_select=10),
    }
    return [
        Python(name, partial(selector.fit, X, y), lambda fitted: fitted.get_support(True))
        for name, selector in selectors.items()
    ]


def whole_path(direction):
    X, y = simulated(5_000, 500, 100)
    code = f'leaps::regsubsets(x, y, nvmax = 500, method = "{direction}")'
    answer = "s <- summary(result); colnames(x)[s$which[which.min(s$bic), -1]]"
    return [
        ours(X, y, direction, stop="never"),
        R("leaps", code, {"x": X, "y": y}, answer, needs="leaps"),
    ]


def lasso(n, p):
    X, y = simulated(n, p, p // 5)

    def theirs():
        scaled = (X - X.mean(axis=0)) / X.std(axis=0)
        return (
            import_module("sklearn.linear_model").LassoLarsIC("bic", max_iter=5_000).fit(scaled, y)
        )

    return [
        ours(X, y, "lasso"),
        Python("LassoLarsIC", theirs, lambda r: names(np.flatnonzero(r.coef_)), needs="sklearn"),
    ]


def wide(search, **options):
    """The peers fit other models of about the same size, so the answers are not compared."""
    X, y = simulated(500, 50_000, 10)

    def abess():
        return import_module("abess").LinearRegression(support_size=[50]).fit(X, y)

    def lars():
        return import_module("sklearn.linear_model").lars_path(X, y, method="lasso", max_iter=50)

    peer = (
        Python("lars_path", lars, needs="sklearn")
        if search == "lasso"
        else Python("abess", abess, needs="abess")
    )
    return [ours(X, y, search, **options), peer]


CASES = {
    **{f"{s}, 5,000 × 100": partial(by_bic, s) for s in ("forward", "backward", "stepwise")},
    "stepwise, hitters": partial(real, "hitters", "Salary", "stepwise"),
    "stepwise, ames": partial(real, "ames", "Sale_Price", "stepwise"),
    "10 steps by RSS, 5,000 × 100": partial(sequential, 0),
    "10 steps by 5-fold CV, 5,000 × 100": partial(sequential, 5),
    "scikit-learn selector, 1,000 × 40": estimator,
    **{f"whole {d} path, 5,000 × 500": partial(whole_path, d) for d in ("forward", "backward")},
    "lasso, 263 × 20": partial(lasso, 263, 20),
    "lasso, 5,000 × 100": partial(lasso, 5_000, 100),
    "lasso, 5,000 × 500": partial(lasso, 5_000, 500),
    "50 forward steps, 500 × 50,000": partial(wide, "forward", criterion="rss", max_size=50),
    "lasso, 500 × 50,000": partial(wide, "lasso", criterion=None),
}

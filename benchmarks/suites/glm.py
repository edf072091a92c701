"""Logistic and count regression: stepwise beside R's step, exact beside bestglm and BranchGLM."""

from functools import partial

import numpy as np
import pandas as pd

import varsel
from benchmarks.harness import Python, R, dataset
from benchmarks.suites.census import load
from varsel.parallel import default_threads


def simulated(n, p, family="binomial", correlation=0.0):
    """Every fourth column matters, and neighbouring columns are correlated."""
    rng = np.random.default_rng(n + p)
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + (1 - correlation**2) ** 0.5 * X[:, j]
    eta = X[:, ::4] @ rng.choice([-0.5, 0.5], X[:, ::4].shape[1])
    y = rng.poisson(np.exp(eta / 2)) if family == "poisson" else eta + rng.logistic(size=n) > 0
    return pd.DataFrame(X).add_prefix("x").assign(y=y.astype(int))


def attrition():
    frame = dataset("attrition")
    return frame.drop(columns="Attrition").assign(y=(frame["Attrition"] == "Yes").astype(int))


def many_rows():
    """Correlated columns with small effects, so that many models are close."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200_000, 40)) + 0.7 * rng.standard_normal((200_000, 1))
    y = X @ rng.normal(0, 0.02, 40) + rng.logistic(size=len(X)) > 0
    return pd.DataFrame(X).add_prefix("x").assign(y=y.astype(int))


def doctor_visits():
    return load("sampleSelection", "RandHIE").dropna().rename(columns={"mdvis": "y"})


def ours(frame, family, search, *arguments, **options):
    def call():
        space = varsel.ModelSpace("y ~ .", frame, family=family)
        return getattr(space, search)(*arguments, **options)

    return Python("varsel", call, answer=lambda choice: choice.terms)


def stepwise(search, criterion, family="binomial", n=5_000, p=50):
    frame = simulated(n, p, family)
    start = "y ~ ." if search == "backward" else "y ~ 1"
    direction = "both" if search == "stepwise" else search
    penalty = np.log(n) if criterion == "bic" else 2
    step = R(
        "step",
        f"step(glm({start}, {family}, frame), scope = reformulate(setdiff(names(frame), 'y')),"
        f" direction = '{direction}', k = {penalty}, trace = 0)",
        data={"frame": frame},
        answer="labels(terms(result))",
    )
    return [ours(frame, family, search, criterion), step]


def against_bestglm(criterion):
    frame = simulated(1_000, 15)
    bestglm = R(
        "bestglm",
        f"suppressMessages(bestglm(frame, family = binomial, IC = '{criterion.upper()}'))",
        data={"frame": frame},
        answer="labels(terms(result$BestModel))",
        needs="bestglm",
    )
    return [ours(frame, "binomial", "best", criterion), bestglm]


def against_branchglm(make, criterion, threads, family="binomial"):
    frame, link = make(), "log" if family == "poisson" else "logit"
    branchglm = R(
        "BranchGLM",
        f"VariableSelection(y ~ ., frame, family = '{family}', link = '{link}',"
        f" metric = '{criterion.upper()}', parallel = {str(threads > 1).upper()},"
        f" nthreads = {threads}, showprogress = FALSE)",
        data={"frame": frame},
        answer="setdiff(rownames(result$bestmodels)[result$bestmodels[, 1] != 0], '(Intercept)')",
        needs="BranchGLM",
    )
    return [ours(frame, family, "best", criterion, threads=threads, time_limit=None), branchglm]


def alone(make, family, *criterion):
    """A case that is timed with no peer."""
    return [ours(make(), family, "best", *criterion)]


_EXACT = {
    **{f"p={p}": (partial(simulated, 1_000, p), "binomial") for p in (20, 30, 40, 60)},
    "p=40 correlated": (partial(simulated, 1_000, 40, correlation=0.7), "binomial"),
    "p=40 poisson": (partial(simulated, 1_000, 40, "poisson"), "poisson"),
    "attrition": (attrition, "binomial"),
}

CASES = {
    "forward, bic": partial(stepwise, "forward", "bic"),
    "backward, bic": partial(stepwise, "backward", "bic"),
    "stepwise, aic": partial(stepwise, "stepwise", "aic"),
    "stepwise, poisson, bic": partial(stepwise, "stepwise", "bic", "poisson"),
    "best, p=15, bic": partial(against_bestglm, "bic"),
    "best, 200,000 rows": partial(alone, many_rows, "binomial"),
    "best, RandHIE, poisson": partial(alone, doctor_visits, "poisson"),
    "best, RandHIE, poisson, bic": partial(alone, doctor_visits, "poisson", "bic"),
    "best, RandHIE, negative binomial": partial(alone, doctor_visits, "negative_binomial"),
    **{
        f"best, {name}, {criterion}, threads={threads}": partial(
            against_branchglm, make, criterion, threads, family
        )
        for name, (make, family) in _EXACT.items()
        for criterion in ("aic", "bic")
        for threads in sorted({default_threads(), *[1] * (name in ("p=40", "attrition"))})
    },
}

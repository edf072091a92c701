"""Seeded generalised linear problems, and statsmodels' fits of them."""

import warnings
from itertools import combinations

import numpy as np
import statsmodels.api as sm

from varsel.families import resolve_family
from varsel.model.glm.losses import LOSSES
from varsel.model.problem import make_problem
from varsel.sample import Sample
from varsel.terms import Terms

KINDS = list(LOSSES)


def response(rng, name, link, eta, trials=None):
    mean = resolve_family(name, link).mean(np.abs(eta + 4) + 0.1 if link == "inverse" else eta)
    if name == "binomial":
        return (
            rng.binomial(1, mean) * 1.0 if trials is None else rng.binomial(trials, mean) / trials
        )
    if name == "gamma":
        return rng.gamma(3, mean / 3)
    return 1.0 * rng.poisson(mean * (rng.gamma(2, 0.5, len(eta)) if name != "poisson" else 1))


def design(rng, n, count, factors=False, interaction=False):
    """Correlated columns in odd units. An interaction's parents are the first two terms."""
    z = rng.normal(size=(n, count)) + rng.uniform(0, 1.5) * rng.normal(size=(n, 1))
    blocks = [z[:, [t]] * 10.0 ** rng.integers(-2, 3) + rng.normal() for t in range(count)]
    if factors:
        for t in range(1, count, 3):
            levels = np.digitize(z[:, t], np.quantile(z[:, t], [0.3, 0.6, 0.8][: 2 + t % 2]))
            blocks[t] = np.eye(levels.max() + 1)[levels, 1:]
    spare = [np.zeros(block.shape[1], bool) for block in blocks]
    if interaction:
        every_level = np.column_stack([blocks[1], 1 - blocks[1].sum(axis=1)])
        blocks[-1] = blocks[0] * (every_level if factors else blocks[1])
        spare[-1] = (np.arange(blocks[-1].shape[1]) == blocks[1].shape[1]) & factors
    x, starts = np.hstack(blocks), np.cumsum([0] + [block.shape[1] for block in blocks])
    names, columns = (
        tuple(f"{c}{i:02}" for i in range(k)) for c, k in [("t", count), ("c", starts[-1])]
    )
    parents = {count - 1: (0, 1)} if interaction else {}
    return x, Terms(names, starts, columns, np.concatenate(spare), parents)


def random_problem(
    seed, name="binomial", link="logit", n=150, count=6, extras=False, theta=None, **shape
):
    """With `extras` it has weights, an offset and, if binomial, trials."""
    rng = np.random.default_rng(seed)
    x, terms = design(rng, n, count, **shape)
    effects = rng.normal(size=x.shape[1]) * (rng.random(x.shape[1]) < 0.5)
    eta = (x - x.mean(axis=0)) / x.std(axis=0) @ effects
    eta = eta / (eta.std() or 1) * rng.uniform(0.3, 1.3) - 0.3
    weights = rng.uniform(0.5, 2, n) if extras else None
    offset = rng.uniform(0, 0.4, n) if extras else None
    trials = rng.integers(1, 6, n) if extras and name == "binomial" else None
    y = response(rng, name, link, eta, trials)
    sample = Sample(x, y, weights, offset, None if trials is None else 1.0 * trials)
    return make_problem(sample, terms, resolve_family(name, link, theta=theta))


def problem_of(x, y, name="binomial", link=None, theta=None, **rows):
    x = np.asarray(x, float).reshape(len(y), -1)
    terms = Terms.numeric(f"x{j}" for j in range(x.shape[1]))
    sample = Sample(x, np.asarray(y, float), **rows)
    return make_problem(sample, terms, resolve_family(name, link, theta=theta))


def every_model(problem):
    """(subset, deviance, rank) of each model that keeps the forced terms and marginality."""
    count = len(problem.terms)
    subsets = (s for size in range(count + 1) for s in combinations(range(count), size))
    return [
        (subset, *problem.score(subset))
        for subset in subsets
        if problem.terms.with_parents(subset + problem.forced) == subset
    ]


def oracle(problem, subset):
    """statsmodels' fit of a model, without its spare columns, at the theta that varsel finds."""
    problem = problem.given(problem.estimate(subset))
    sample, family, links = problem.sample, problem.family, sm.families.links
    link = {
        "logit": links.Logit,
        "probit": links.Probit,
        "cloglog": links.CLogLog,
        "log": links.Log,
        "inverse": links.InversePower,
    }[family.link]()
    columns = problem.terms.columns(subset)
    x = sample.x[:, columns[~problem.terms.spare[columns]]]
    x = np.column_stack([np.ones(len(x)), x]) if sample.intercept else x
    y = sample.y
    if sample.trials is not None:
        y = np.column_stack([y, 1 - y]) * sample.trials[:, None]
    with warnings.catch_warnings(action="ignore"):
        if family.theta:
            theirs = sm.families.NegativeBinomial(link, alpha=1 / family.theta)
        else:
            theirs = getattr(sm.families, family.name.capitalize())(link)
        model = sm.GLM(y, x, theirs, offset=sample.offset, var_weights=sample.weights)
        return model.fit(tol=1e-13, tol_criterion="params", rtol=1e-12, maxiter=60)

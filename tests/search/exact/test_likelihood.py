from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from likelihood_problems import KINDS, every_model, problem_of, random_problem
from numpy.testing import assert_allclose

from varsel import ModelSpace
from varsel.criteria import resolve
from varsel.search.exact import BestSubset
from varsel.search.exact.likelihood.tree import LikelihoodTree
from varsel.search.exact.rules import FREE
from varsel.search.exact.tree import Task


def span_of(problem, subset):
    """A mark that models share if their columns have the same span."""
    x = np.column_stack([np.ones(problem.n), problem.sample.x[:, problem.terms.columns(subset)]])
    probe = np.sin(np.arange(problem.n) ** 2)
    return round(probe @ x @ np.linalg.lstsq(x, probe, rcond=1e-10)[0], 7)


def assert_top_models(problem, models, criterion, top=1, **options):
    loss = resolve(criterion, problem.baseline).loss
    distinct = models
    if not problem.triangle.independent:
        distinct = {span_of(problem, model[0]): model for model in models}.values()
    _, deviances, ranks = zip(*(m for m in distinct if m[2] < problem.n), strict=True)
    expected = np.sort(loss(deviances, ranks, problem.baseline))[:top]
    proof = BestSubset(criterion, top=top, threads=1, **options)(problem)
    found = [loss(model.deviance, model.rank, problem.baseline) for model in proof.models]
    assert_allclose(found, expected[expected < np.inf], rtol=1e-8)
    assert {model.subset for model in proof.models} <= {model[0] for model in models}
    assert proof.optimal


def assert_best_of_each_size(problem, models):
    proof = BestSubset(by_size=True, threads=1)(problem)
    sizes = sorted({len(subset) for subset, _, rank in models if rank < problem.n})
    expected = [min(d for s, d, r in models if len(s) == k and r < problem.n) for k in sizes]
    assert_allclose([model.deviance for model in proof.models], expected, rtol=1e-8, atol=1e-8)


def varied_problem(seed, kind, count):
    shape = {"factors": seed % 2, "interaction": seed % 3 == 0, "extras": seed % 5 == 0}
    problem = random_problem(seed, *kind, n=[40, 120, 500][seed % 7 % 3], count=count, **shape)
    return replace(problem, forced=(2,)) if seed % 4 == 3 else problem


@pytest.mark.parametrize("kind", KINDS, ids="-".join)
def test_matches_brute_force(kind):
    slow = kind[0] == "negative_binomial"
    for seed in range(6 if slow else 10):
        problem = varied_problem(seed, kind, 6 if slow else 12 if seed == 0 else 8)
        models = every_model(problem)
        for criterion, top in ("bic", 1), ("aic", 1), ("aicc", 7), (0.5, 2):
            assert_top_models(problem, models, criterion, top)
        assert_best_of_each_size(problem, models)


@pytest.mark.parametrize("by_size", [False, True])
@pytest.mark.parametrize("kind", KINDS, ids="-".join)
def test_every_open_node_bounds_all_of_its_models(kind, by_size, monkeypatch):
    """A wrong bound seldom changes the answer, so look at the bounds themselves."""
    tightest = np.inf
    for seed in range(6):
        problem = varied_problem(seed, kind, 8)
        problem = problem.given(problem.estimate(()))
        if seed >= 4:  # Outlying rows make the tree damp them.
            x = problem.sample.x * np.where(np.arange(problem.n) % 17, 1, 8)[:, None]
            problem = problem.of(replace(problem.sample, x=x), problem.terms, **problem.settings)
        models = every_model(problem)
        held = np.array([np.isin(range(8), subset) for subset, _, _ in models])
        deviances = np.array([deviance for _, deviance, _ in models])
        sizes = np.array([len(subset) if by_size else rank for subset, _, rank in models])
        incumbents = BestSubset("aic", by_size=by_size, top=12)._incumbents(problem)
        for subset, _, _ in models:
            incumbents.consider(subset)
        tree = LikelihoodTree(problem, incumbents.rules)
        waiting = [Task(np.isin(range(8), problem.forced).astype("i1"), 0 * incumbents.limits)]
        monkeypatch.setattr("varsel.search.exact.likelihood.base.EFFORT", 1.0)
        while waiting:
            for branch in tree.advance(waiting.pop(), incumbents)[0]:
                for task in branch.tasks():
                    inside = ((task.state == FREE) | (held == (task.state > 0))).all(axis=1)
                    inside &= np.isfinite(task.bounds[sizes])
                    slack = deviances[inside] - task.bounds[sizes[inside]]
                    tightest = slack.min(initial=tightest)
                    waiting.append(task)
    assert -1e-8 < tightest < 0.01


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_separation_dependence_and_too_few_rows(link):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        n = [7, 20, 60][seed % 3]
        x = rng.normal(size=(n, 7))
        x[:, 2], x[:, 4], x[:, 6] = x[:, 0] + x[:, 5], x[:, 4] > 1, x[:, 1]
        score = 2 * x[:, 2] + x[:, 4] * 9 + rng.logistic(size=n) * (seed % 4)
        problem = problem_of(x, score > np.median(score), link=link)
        models = [model for model in every_model(problem) if len(model[0]) < n - 1]
        assert_top_models(problem, models, "aic", 1 + seed % 2 * 4)
        assert_best_of_each_size(problem, models)


@pytest.mark.parametrize("seed", range(8))
def test_constraints(seed):
    problem = varied_problem(seed, KINDS[seed % 4], 8)
    models = every_model(problem)
    allowed = [
        model
        for model in models
        if 3 <= len(terms := set(model[0])) <= 5
        and len(terms & {3, 4, 5}) <= 1
        and (6 not in terms or 0 in terms)
    ]
    rules = {"exclusive": [["t03", "t04", "t05"]], "requires": {"t06": "t00"}}
    assert_top_models(problem, allowed, "aic", 3, min_size=3, max_size=5, **rules)
    positive = [m for m in models if 0 not in m[0] or problem.estimate(m[0]).slopes[0] >= 0]
    assert_top_models(problem, positive, "aic", 3, signs={"t00": 1})


def test_a_stopped_search_brackets_the_optimum_and_any_workers_reach_it(monkeypatch):
    problem = random_problem(3, n=300, count=30)
    proof = BestSubset("aic", top=3, threads=1)(problem)
    monkeypatch.setattr("varsel.search.exact.likelihood.base.EFFORT", 1.0)
    early = BestSubset("aic", threads=1, node_limit=3)(problem)
    assert not early.optimal
    assert (
        early.certificate.bound
        <= proof.certificate.bound
        <= early.certificate.bound + early.certificate.gap
    )
    monkeypatch.setattr("varsel.search.exact.schedule._HARD", 0.0)
    with ThreadPoolExecutor(2) as executor:
        for workers in {"threads": 3}, {"executor": executor}:
            shared = BestSubset("aic", top=3, **workers)(problem)
            assert shared.optimal
            assert [m.subset for m in shared.models] == [m.subset for m in proof.models]


def test_wide_data_gives_a_good_model_at_once_and_proves_small_sizes():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(80, 120))
    problem = problem_of(x, rng.poisson(np.exp(1 + x[:, [5, 40]].sum(axis=1) / 2)), "poisson")
    proof = BestSubset(time_limit=None)(problem)
    assert (proof.chosen, proof.optimal, proof.certificate.stopped) == (
        (5, 40),
        False,
        "too many models",
    )
    proof = BestSubset(max_size=2)(problem)
    assert (proof.chosen, proof.optimal) == ((5, 40), True)


@pytest.mark.parametrize("seed", [13, 43, 44, 54, 83, 116])
def test_separation_through_nearly_equal_columns(seed):
    """Huge coefficients cancel here, and a fit must not follow their rounding errors."""
    rng = np.random.RandomState(seed)
    n, link = rng.choice([12, 16, 30]), ["cloglog", "logit", "probit"][seed % 3]
    x = rng.normal(size=n)
    frame = pd.DataFrame({"x": x, "twin": x + 10.0 ** -rng.randint(2, 6) * rng.normal(size=n)})
    frame["g"] = rng.permutation(["a"] * 3 + ["b"] * (n - 3))
    frame["h"] = rng.permutation([*"abc", *rng.choice([*"bd"], n - 3)])
    frame["o"], frame["m"] = rng.normal(size=n) / 3, rng.randint(2, 40, n)
    frame["y"] = rng.binomial(frame.m, (frame.g == "b") / (1 + np.exp(2 + 2 * x)))
    options = {"link": link, "trials": "m", "offset": "o", "hierarchy": False}
    formula = "y ~ x + twin + g + h + x:g + twin:g"
    problem = ModelSpace(formula, frame, family="binomial", **options).problem
    models = every_model(problem)
    for subset, deviance, _ in models:
        at_coefficients = problem.deviance_of(problem.estimate(subset), problem.sample)
        assert at_coefficients == pytest.approx(deviance, abs=1e-6)
    assert_top_models(problem, models, "aic", 20)

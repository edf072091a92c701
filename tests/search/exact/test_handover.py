"""Subtrees of a generalised model that the Gaussian tree searches on a damped quadratic."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from likelihood_problems import KINDS, design, every_model, problem_of, response
from numpy.testing import assert_allclose

from varsel.criteria import resolve
from varsel.families import resolve_family
from varsel.model.glm.minorant import Box, enclose
from varsel.model.problem import make_problem
from varsel.sample import Sample
from varsel.search.exact import BestSubset
from varsel.search.exact.likelihood import handover


def weak_effects(seed, name, link, count=8):
    """Many models are close, and there are just enough rows for a useful minorant."""
    rng, n = np.random.default_rng(seed), [1200, 2500][seed % 2]
    x, terms = design(rng, n, count, factors=seed % 2, interaction=seed % 3 == 2)
    eta = (x - x.mean(axis=0)) / x.std(axis=0) @ rng.normal(size=x.shape[1]) * 1.5 / n**0.5
    weights, offset = rng.uniform([[0.5], [0]], [[2], [0.2]], (2, n)) if seed % 3 else (None, None)
    sample = Sample(x, response(rng, name, link, eta), weights, offset, intercept=True)
    theta = 2.0 if name == "negative_binomial" else None
    return make_problem(sample, terms, resolve_family(name, link, theta=theta))


@pytest.fixture
def handed(monkeypatch):
    """Every node that can be is handed over. The list has the rank that each one lost."""
    monkeypatch.setattr("varsel.search.exact.likelihood.tree.LEAST_HANDED", 0)
    monkeypatch.setattr("varsel.search.exact.likelihood.quadratic._FEW_TERMS", 0)
    started, start = [], handover.Handover.start
    monkeypatch.setattr(handover.Handover, "start", lambda h: started.append(h.lost) or start(h))
    return started


def assert_matches(problem, models, criterion, top, **options):
    loss = resolve(criterion, problem.baseline).loss
    expected = sorted(loss(*model[1:], problem.baseline) for model in models)[:top]
    proof = BestSubset(criterion, top=top, **{"threads": 1} | options)(problem)
    assert proof.optimal
    assert_allclose([loss(*m[1:], problem.baseline) for m in proof.models], expected, rtol=1e-10)


@pytest.mark.parametrize("kind", KINDS, ids="-".join)
def test_the_box_holds_every_model_within_the_limit_and_its_quadratics_bound_them(kind):
    for seed in range(2):
        problem = weak_effects(seed, *kind, count=5)
        full, slack = problem.solve(tuple(range(5))), 12.0
        columns = np.arange(len(problem.terms.spare))
        weights = problem.working(full.eta, problem.sample)[0]
        x = problem.data.x[:, : problem.n]
        root = np.linalg.inv(np.linalg.cholesky(x * weights @ x.T))
        box, first = enclose(Box.at(problem, full.eta), columns, root, full.deviance, slack)
        second = box.quadratic(0.6 * box.low + 0.4 * box.high)
        gaps = []
        for subset, deviance, _ in every_model(problem):
            if deviance <= full.deviance + slack:
                eta = problem.solve(subset).eta
                assert ((box.low <= eta) & (eta <= box.high)).all()
                held = problem.terms.columns(subset)
                gaps += [deviance - q.triangle.score(held)[0] - q.constant for q in (first, second)]
        assert 0 <= min(gaps) < 1e-3
        # The extreme points of the ellipsoid are where the minorant has least to spare.
        for row in np.argsort(box.low - box.high)[[0, 1, problem.n // 2]]:
            direction = x[:, row] @ root.T @ root @ x
            for edge in box.low, box.high:
                eta = full.eta + direction * (edge - full.eta)[row] / direction[row]
                assert problem.deviances(eta, problem.sample).sum() > full.deviance + slack


@pytest.mark.parametrize("kind", KINDS, ids="-".join)
def test_matches_brute_force(kind, handed, monkeypatch):
    for seed in range(3):
        monkeypatch.setattr(handover, "MOST_FINDS", [100, 2, 0][seed])
        problem = weak_effects(seed, *kind)
        problem = replace(problem, forced=(3,)) if seed == 1 else problem
        models = every_model(problem)
        for criterion, top in ("bic", 1), ("aic", 1), ("aic", 25):
            assert_matches(problem, models, criterion, top)
        found = BestSubset(by_size=True, threads=1)(problem).models
        expected = [min(m[1] for m in models if len(m[0]) == len(f.subset)) for f in found]
        assert_allclose([model.deviance for model in found], expected, rtol=1e-10)
        assert len(found) == len({len(model[0]) for model in models})
    assert len(handed) >= 6


@pytest.mark.parametrize("name", ["binomial", "poisson"])
def test_rare_levels_with_no_events(name, handed):
    rng = np.random.default_rng(0)
    x, row = rng.normal(size=(3000, 9)), np.arange(3000)
    y = response(rng, name, resolve_family(name).link, x @ rng.normal(size=9) * 0.03)
    x[:, 0], x[:, 1], x[:, 2], y[:9] = row < 2, (row >= 2) & (row < 9), row % 500 == 20, 0
    problem = problem_of(x, y, name)
    models = every_model(problem)
    for criterion, top in ("bic", 1), ("aic", 10):
        assert_matches(problem, models, criterion, top)
    assert max(handed) > 0
    for found in BestSubset(by_size=True, threads=1)(problem).models:
        least = min(m[1] for m in models if len(m[0]) == len(found.subset))
        assert found.deviance == pytest.approx(least, rel=1e-10)


def test_constraints_workers_and_a_free_theta(handed, monkeypatch):
    rough = weak_effects(0, "negative_binomial", "log", count=7)
    problem = make_problem(rough.sample, rough.terms, resolve_family("negative_binomial"))
    assert_matches(problem, every_model(problem), "aic", 4)
    problem = weak_effects(0, "poisson", "log")
    models = [m for m in every_model(problem) if len({1, 2} & {*m[0]}) < 2 and len(m[0]) > 2]
    models = [m for m in models if 0 not in m[0] or problem.estimate(m[0]).slopes[0] < 0]
    rules = {"exclusive": [["t01", "t02"]], "min_size": 3, "signs": {"t00": -1}}
    monkeypatch.setattr("varsel.search.exact.schedule._HARD", 0.0)
    with ThreadPoolExecutor(2) as executor:
        for workers in {"threads": 2}, {"executor": executor}:
            assert_matches(problem, models, "aic", 5, **rules, **workers)
    assert handed

"""The exact search of Cox, ordinal and multinomial models, beside fitting every subset."""

import numpy as np
import pytest
from logit_problems import KINDS, TWISTS, random_problem, subsets
from numpy.testing import assert_allclose
from scipy.special import xlog1py

from varsel.search.exact.best_subset import BestSubset
from varsel.search.exact.logits import quadratic, tree
from varsel.search.exact.rules import FREE, IN


def every_model(problem):
    models = [(subset, *problem.score(subset)) for subset in subsets(problem)]
    return [model for model in models if problem.baseline.residual_df(model[2]) > 0]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("twist", TWISTS)
def test_the_best_models_are_those_of_brute_force(kind, twist):
    for seed in range(100, 112):
        problem, penalty = random_problem(kind, seed, twist), [0.5, 2.0, 5.0][seed % 3]
        models, count = every_model(problem), problem.baseline.parameters
        top = 1 if twist == "redundant" or seed % 2 else 4  # models of one span count once
        found = BestSubset(penalty, top=top, threads=1)(problem)
        keys = [model.deviance + penalty * count(model.rank) for model in found.models]
        expected = sorted(deviance + penalty * count(rank) for _, deviance, rank in models)
        assert_allclose(keys, expected[:top], rtol=0, atol=1e-6)
        assert found.certificate.stopped is None or not problem.reliable(found.chosen)
        if seed % 4 == 0:
            for model in BestSubset(by_size=True, threads=1)(problem).models:
                rivals = [each[1] for each in models if len(each[0]) == len(model.subset)]
                assert model.deviance == pytest.approx(min(rivals), abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_constraints_hold(kind):
    rules = {"min_size": 2, "exclusive": [["t0", "t1"]], "requires": {"t2": "t5"}, "max_p": 0.6}
    for seed in range(5):
        problem = random_problem(kind, seed, "plain")

        def allowed(subset, problem=problem):
            if len(subset) < 2 or {0, 1} <= set(subset) or (2 in subset and 5 not in subset):
                return False
            estimate = problem.estimate(subset)
            return all(estimate.wald(np.array([term])).p <= 0.6 for term in subset)

        count = problem.baseline.parameters
        ranked = sorted(every_model(problem), key=lambda model: model[1] + 2 * count(model[2]))
        expected = next(model[0] for model in ranked if allowed(model[0]))
        assert BestSubset("aic", threads=1, **rules)(problem).chosen == expected


@pytest.mark.parametrize("kind", KINDS)
def test_a_search_that_is_stopped_has_a_true_bound(kind):
    problem = random_problem(kind, 4, "plain", terms=16)
    whole = BestSubset("aic", threads=2)(problem).certificate
    assert whole.stopped is None
    for nodes in 2, 20, 60:
        cut = BestSubset("aic", threads=1, node_limit=nodes)(problem).certificate
        assert cut.bound <= whole.bound + 1e-7


@pytest.mark.parametrize("kind", ["cox", "ordinal"])
def test_the_quadratic_lies_below_every_model_and_is_near_for_weak_terms(kind, monkeypatch):
    monkeypatch.setattr(quadratic, "LEAST_DAMPING", 0)
    shares = []
    for seed in range(28):
        problem = random_problem(kind, seed, rows=400)
        whole = problem.estimate(tuple(range(6)))
        tests = [whole.wald(problem.terms.columns([term])) for term in range(6)]
        state = np.array([IN if test and test.p < 0.01 else FREE for test in tests])
        solver, near = problem.solver(12), problem.null.coefficients
        below = quadratic.minorant(problem, solver, state, near, whole.deviance)
        for subset in subsets(problem) if below else ():
            if set(subset) >= set(np.flatnonzero(state == IN)):
                least = below.constant + below.fit(problem.terms.columns(subset))[1]
                deviance = problem.score(subset)[0]
                assert least <= deviance + 1e-7
                if (gain := below.centre.deviance - deviance) > 0.1:
                    shares.append(gain / (below.centre.deviance - least))
    assert len(shares) > 100
    assert np.median(shares) > 0.6


def test_a_damped_row_loses_no_more_than_its_quadratic():
    reach = np.geomspace(1e-3, 1e3, 2_000)
    share = quadratic.damping(reach)
    x = np.minimum(share * reach, 1)
    assert (share * reach <= 1 + 1e-15).all()
    assert (share * 2 * (xlog1py(1 - x, -x) + x) <= x**2 * (1 + 1e-9)).all()


@pytest.mark.parametrize("kind", ["cox", "ordinal"])
def test_subtrees_that_go_to_the_gaussian_tree_give_the_same_models(kind, monkeypatch):
    found, minorant = [], tree.minorant
    monkeypatch.setattr(tree, "minorant", lambda *a: found.append(minorant(*a)) or found[-1])
    for seed in range(14):
        problem = random_problem(kind, seed, terms=11, rows=500)
        options = [{}, {"top": 5}, {"by_size": True}, {"exclusive": [["t0", "t7"]]}][seed % 4]
        search, deviances = BestSubset(["aic", "bic"][seed % 2], threads=1, **options), []
        for gate in 0, np.inf:
            monkeypatch.setattr(tree, "LEAST_HANDED", gate)
            deviances.append([model.deviance for model in search(problem).models])
        assert_allclose(*deviances, rtol=0, atol=1e-6)
    assert sum(each is not None for each in found) > 10

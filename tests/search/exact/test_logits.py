"""The exact search of Cox, ordinal and multinomial models, beside fitting every subset."""

import numpy as np
import pytest
from logit_problems import KINDS, TWISTS, random_problem, subsets
from numpy.testing import assert_allclose

from varsel.search.exact.best_subset import BestSubset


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

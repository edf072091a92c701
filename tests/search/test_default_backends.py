"""A problem that has no back end of its own gives the answers of one that has."""

from functools import cached_property

import numpy as np
import pytest
from likelihood_problems import random_problem
from search_cases import mixed, path_of

from varsel.errors import InputError
from varsel.model.problem import Problem
from varsel.search.lasso import Lasso
from varsel.search.stepwise import Stepwise


class Plain(Problem):
    @cached_property
    def known(self):
        return self.family.problem_class().of(self.sample, self.terms, **self.settings)

    @property
    def baseline(self):
        return self.known.baseline

    def score(self, subset):
        return self.known.score(subset)

    def estimate(self, subset, firth=False):
        return self.known.estimate(subset)

    def deviances(self, eta, sample):
        return self.known.deviances(eta, sample)


def plain(problem):
    return Plain.of(problem.sample, problem.terms, **problem.settings)


@pytest.mark.parametrize(
    "options", [{}, {"direction": "backward"}, {"test": "wald"}, {"criterion": "cv", "folds": 3}]
)
def test_refits_take_the_same_steps(options):
    problem = random_problem(3, "binomial", "logit", n=200, count=5, factors=True)
    ours, theirs = Stepwise(**options)(plain(problem)), Stepwise(**options)(problem)
    assert path_of(ours) == path_of(theirs)
    assert ours.path.steps()["chi2"][1:] == pytest.approx(theirs.path.steps()["chi2"][1:])


def test_the_score_test_is_refused_by_name():
    with pytest.raises(InputError, match="no score test"):
        Stepwise(test="score")(plain(mixed(1)))


@pytest.mark.parametrize("options", [{}, {"criterion": "cv", "folds": 3}, {"l1_ratio": 0}])
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_the_quadratic_approximation_is_exact_for_least_squares(seed, options):
    problem, search = mixed(seed), Lasso(**options)
    ours, theirs = search(plain(problem)), search(problem)
    assert "quadratic approximation" in ours.method
    assert ours.penalised.deviance == pytest.approx(theirs.penalised.deviance)
    np.testing.assert_allclose(
        ours.penalised.at(problem.sample), theirs.penalised.at(problem.sample), atol=1e-5
    )

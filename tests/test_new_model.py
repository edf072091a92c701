"""A kind of model and a search from outside the source work with everything in it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import minimize

import varsel
from varsel.estimate import Estimate
from varsel.families import Family
from varsel.model.problem import Problem
from varsel.search.outcome import Outcome, Scored, Search


class Secant(Family):
    """Errors with the hyperbolic secant density, whose tails are heavier than the normal's."""

    def problem_class(self):
        return SecantProblem


class SecantProblem(Problem):
    @cached_property
    def baseline(self):
        return self.baseline_with(null_deviance=self.score(())[0])

    def score(self, subset):
        estimate = self.estimate(subset)
        return estimate.deviance, estimate.rank

    def deviances(self, eta, sample):
        return 2 * np.log(np.cosh(sample.y - eta))

    def working(self, eta, sample):
        return np.full(len(eta), 0.5), np.tanh(sample.y - eta) * 2**0.5

    def estimate(self, subset, firth=False):
        columns, sample = self.terms.columns(subset), self.sample
        centre = self.triangle.means[columns]
        x = np.column_stack([np.ones(self.n), sample.x[:, columns] - centre])
        found = minimize(
            lambda b: (self.deviances(x @ b, sample).sum(), 2 * np.tanh(x @ b - sample.y) @ x),
            np.linalg.lstsq(x, sample.y)[0],
            jac=True,
        )
        return Estimate(
            columns=columns,
            intercept=True,
            centre=centre,
            centred_coefficients=found.x,
            information_root=np.linalg.cholesky(np.linalg.inv(x.T @ x / 2)),
            deviance=found.fun,
        )


@dataclass(frozen=True)
class BestSingle(Search):
    def __call__(self, problem):
        models = [Scored((term,), *problem.score((term,))) for term in range(len(problem.terms))]
        best = min(models, key=lambda model: model.deviance)
        return Outcome(chosen=best.subset, models=models, method="the best single term")


TRUE = ["x0", "x3"]


@pytest.fixture(scope="module")
def space():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(150, 5))
    y = 2 * X[:, 0] - X[:, 3] + np.log(np.tan(np.pi / 2 * rng.random(150)))
    return varsel.ModelSpace.from_arrays(X, y, family=Secant("secant"))


def test_the_exact_search_agrees_with_brute_force(space):
    subsets = [list(s) for size in range(6) for s in combinations(space.terms, size)]
    ranked = sorted(subsets, key=lambda terms: space.fit(terms).criteria["aic"])
    choice = space.best("aic", top=5)
    assert choice.optimal
    assert choice.table["terms"].tolist() == ranked[:5]


@pytest.mark.parametrize("search", ["best", "forward", "backward", "stepwise", "lasso"])
def test_every_search_finds_the_true_terms(space, search):
    choice = space.select(search)
    assert choice.terms == TRUE or (search == "lasso" and set(choice.terms) > set(TRUE))
    assert "secant" in str(choice)


def test_tests_and_held_out_errors_can_choose(space):
    assert space.stepwise(p_enter=0.01, test="wald").terms == TRUE
    assert set(TRUE) <= set(space.forward("cv", folds=3).terms)
    assert set(TRUE) <= set(space.lasso("cv", folds=3).terms)


def test_every_check_works(space):
    assert (space.stability(repeats=10).inclusion[TRUE] == 1).all()
    assert space.validate(folds=3).honest_r2 > 0.4
    assert space.average().importance[TRUE].min() > 0.99
    table = space.infer().coefficients
    assert table.loc["x0", "lower"] < 2 < table.loc["x0", "upper"]
    assert "Left out" not in space.report(repeats=5, folds=3).html


def test_a_new_search_prints_and_can_be_checked(space):
    choice = space.select(BestSingle())
    assert str(choice).startswith("The best single term\n")
    assert (choice.terms, choice.optimal) == (["x0"], False)
    assert space.stability(choice, repeats=5).inclusion["x0"] == 1

"""The fits beside likelihoods that are written out plainly, and the bounds beside the fits."""

from dataclasses import replace

import numpy as np
import pytest
import scipy
from logit_problems import KINDS, log_likelihood, random_problem, subsets
from numpy.testing import assert_allclose

from varsel.model.cox.risk_sets import RiskSets
from varsel.model.logits.arrays import LEFT, RIGHT
from varsel.sample import Sample
from varsel.search.stepwise.logits import LogitScorer
from varsel.search.stepwise.scorer import RefitScorer, toggled

ALL = tuple(range(6))


def at(problem, estimate, coefficients):
    moved = replace(estimate, centred_coefficients=coefficients)
    return log_likelihood(problem, moved.at(problem.sample))


def gradient(function, point, scale):
    steps = 1e-4 * scale.T
    return np.array([function(point + step) - function(point - step) for step in steps]) / 2e-4


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("twist", ["plain", "redundant", "collinear", "outliers"])
def test_a_fit_is_the_maximum_and_its_root_gives_the_curvature(kind, twist):
    for seed in range(3):
        problem = random_problem(kind, seed, twist)
        estimate = problem.estimate(ALL)
        best, root = estimate.centred_coefficients, estimate.information_root
        peak = at(problem, estimate, best)
        assert estimate.trouble is None
        assert problem.baseline.loglik_constant - estimate.deviance / 2 == pytest.approx(peak)
        assert problem.deviance_of(estimate, problem.sample) == pytest.approx(estimate.deviance)
        for direction in np.linalg.qr(np.random.RandomState(0).randn(len(best), 3))[0].T @ root.T:
            ahead, behind = (at(problem, estimate, best + t * direction) for t in (0.02, -0.02))
            assert abs(ahead - behind) / 0.04 < 1e-3
            assert (2 * peak - ahead - behind) / 0.02**2 == pytest.approx(1, rel=5e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_the_rows_scores_and_slopes_are_derivatives(kind):
    for seed in range(4):
        problem = random_problem(kind, seed, "plain")
        fitted = problem.estimate((0, 2))
        estimate = replace(fitted, centred_coefficients=0.8 * fitted.centred_coefficients)
        point = estimate.centred_coefficients
        expected = gradient(lambda b: at(problem, estimate, b), point, np.eye(len(point)))  # noqa: B023
        assert_allclose(problem.scores(estimate).sum(axis=0), expected, atol=1e-4)

        each = fitted.per_column
        eta = fitted.linear_predictor(problem.sample.x).reshape(problem.n, -1).T[:each]
        deviance, slope, _ = problem.derivatives(eta)
        assert deviance == pytest.approx(fitted.deviance)
        move = np.random.RandomState(seed).normal(0, 1e-4, eta.shape)
        change = problem.derivatives(eta + move)[0] - problem.derivatives(eta - move)[0]
        assert change / 4 == pytest.approx(np.sum(slope * move), rel=1e-4)

        slopes = fitted.slopes.reshape(-1, each)
        again = problem.estimate_at(fitted.columns, fitted.coefficients[:each], slopes, deviance)
        assert_allclose(again.at(problem.sample), fitted.at(problem.sample), atol=1e-8)
        for name in again.arrays:
            assert_allclose(again.arrays[name], fitted.arrays[name], atol=1e-8)


@pytest.mark.parametrize("seed", range(30))
def test_the_merges_make_each_risk_set(seed):
    random = np.random.RandomState(seed)
    n = random.randint(2, 150)
    stop = random.randint(1, random.choice([4, 30, 1000]), n) * 1.0
    start = stop - random.geometric(random.choice([0.5, 0.01]), n)
    status, strata = np.append(1.0, random.rand(n - 1) < 0.7), random.choice([0, 2, 5], n)
    sample = Sample(np.zeros((n, 0)), stop, status=status, start=start, strata=strata)
    data = RiskSets.of(sample).likelihood(sample, efron=False)
    members = list(np.eye(n))
    for merge in data.merges:
        members.append(members[merge[LEFT]] + members[merge[RIGHT]])
    for row in np.flatnonzero(status):
        at_risk = (strata == strata[row]) & (start < stop[row]) & (stop >= stop[row])
        assert np.array_equal(members[data.y[row]], at_risk)


def test_late_entry_costs_a_few_merges_for_each_row():
    random, n = np.random.RandomState(0), 50_000
    stop = random.exponential(size=n)
    sample = Sample(np.zeros((n, 0)), stop, status=np.ones(n), start=stop * random.rand(n))
    assert len(RiskSets.of(sample).likelihood(sample, efron=True).merges) < 6 * n


@pytest.mark.parametrize("kind", KINDS)
def test_no_bound_on_a_move_is_above_its_fit_and_weak_moves_lose_little(kind):
    proved = []
    for seed in range(35):
        problem = random_problem(kind, seed)
        for subset in subsets(problem)[seed % 13 :: 13]:
            scorer = LogitScorer(problem, subset)
            trials = scorer.trials(np.ones(6, bool))
            for term in ALL:
                deviance, rank = problem.score(toggled(subset, term))
                assert trials.rank[term] == rank
                assert trials.deviance[term] <= deviance + 1e-7
                if seed % 7 == 0 and 0.01 < abs(change := deviance - scorer.deviance) < 2:
                    proved.append((trials.deviance[term] - scorer.deviance) / change)
    assert 0.95 < np.median(proved) < 1.05


@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_that_is_cut_short_has_a_true_bound(kind):
    cut_short = 0
    for seed in range(35):
        problem = random_problem(kind, seed)
        best = problem.score(ALL)[0]
        for margin in 0.01, 1, 10:
            fitted = problem.solver(12).fit(ALL, cutoff=best - margin)
            assert best - margin < fitted.lower <= best + 1e-7
            cut_short += not fitted.converged
    assert cut_short > 60


@pytest.mark.parametrize("kind", KINDS)
def test_wald_and_score_statistics(kind):
    problem, subset, allowed = random_problem(kind, 3, "plain"), (0, 1, 4), np.ones(6, bool)
    wald = LogitScorer(problem, subset, "wald").trials(allowed)
    assert_allclose(wald.deviance, RefitScorer(problem, subset, "wald").trials(allowed).deviance)

    scorer = LogitScorer(problem, subset, "score")
    statistics = np.abs(scorer.trials(allowed).deviance - scorer.deviance)
    for term in 1, 2:
        small = problem.estimate(tuple(sorted({*subset} - {term})))
        large = problem.estimate(tuple(sorted({*subset, term})))
        point, root = np.zeros(len(large.owners)), large.information_root
        point[large.owners != term] = small.centred_coefficients

        def slope(b, large=large, root=root):
            return gradient(lambda b: at(problem, large, b), b, 100 * root) / 100

        information = -gradient(slope, point, 100 * root) / 100
        expected = slope(point) @ np.linalg.solve(information, slope(point))
        assert statistics[term] == pytest.approx(expected, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_separation_is_named_and_firths_fit_maximises_the_penalised_likelihood(kind):
    problem = random_problem(kind, 1, "separation")
    assert "perfectly by 't0'." in problem.estimate((0, 2)).trouble
    assert not problem.reliable((0, 2))
    assert problem.reliable((2, 4))

    estimate = problem.estimate((0, 2), firth=True)
    root = estimate.information_root
    assert estimate.trouble is None
    assert "'t0'" in estimate.notes[0]

    def penalised(point):
        def slope(b):
            moved = replace(estimate, centred_coefficients=b)
            return problem.scores(moved).sum(axis=0) @ root

        information = -gradient(slope, point, root)
        return at(problem, estimate, point) + np.log(scipy.linalg.det(information)) / 2

    assert_allclose(
        gradient(penalised, estimate.centred_coefficients, 30 * root) / 30, 0, atol=1e-3
    )
